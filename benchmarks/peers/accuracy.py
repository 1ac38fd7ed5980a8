"""Measure each peer's recall at 5 on the sets in DATA, and write it as JSON.

    python -m benchmarks.peers.accuracy DATA --out FILE

A peer is given the latest turn of each request. FILE is saved after each set, and a later run measures
only the sets that are new or have changed, or all of them if the peers have.
"""

import argparse
import hashlib
import json
import statistics
import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from . import retrievers
from .retrievers import MODEL, PEERS, Embed, Peer, Row
from .sets import SETS, fingerprint, read_rows

FORMAT = 1
K = 5
PACKAGES = ("toolpickr", "langchain", "llama-index-core", "sentence-transformers", "torch")


def recall(peer: Peer, queries: Iterable[Row]) -> float:
    """The share of a request's tools that are among the first K, averaged over requests."""
    return statistics.fmean(
        len(set(row["relevant"]) & set(peer.search(row["query"], K))) / len(set(row["relevant"]))
        for row in queries
    )


def measure(folder: Path, embed: Embed) -> dict[str, float]:
    tools, queries = read_rows(folder, "tools"), read_rows(folder, "queries")
    embed([row["query"] for row in queries])  # In batches now, which is quicker than one by one later.
    figures = {}
    for name, make in PEERS.items():
        peer = make(embed)
        peer.build(tools)
        figures[name] = recall(peer, queries)
        print(f"{folder.name}: {name} {figures[name]:.3f}", file=sys.stderr, flush=True)
    return figures


def run(folders: Iterable[Path], out: Path, versions: dict[str, str], embed: Embed) -> None:
    """Bring `out` up to date for these sets."""
    wrappers = hashlib.sha256(Path(retrievers.__file__).read_bytes()).hexdigest()
    setup = {"format": FORMAT, "model": MODEL, "versions": versions, "wrappers": wrappers}
    data = {folder: fingerprint(folder) for folder in folders}
    results: dict[str, Any] = {**setup, "data": {f.name: digest for f, digest in data.items()}, "recall": {}}
    earlier = _read_results(out)
    if all(earlier.get(key) == value for key, value in setup.items()):
        results["recall"] = {
            name: figures
            for name, figures in earlier["recall"].items()
            if earlier["data"][name] == results["data"].get(name)
        }
    out.parent.mkdir(parents=True, exist_ok=True)
    for folder in data:
        if folder.name not in results["recall"]:
            results["recall"][folder.name] = measure(folder, embed)
        # Replaced whole, so that an interrupted run never leaves half a file.
        draft = out.with_name(out.name + ".part")
        draft.write_text(json.dumps(results, indent=2) + "\n", encoding="utf-8")
        draft.replace(out)


def _read_results(out: Path) -> dict[str, Any]:
    try:
        results = json.loads(out.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        results = None
    if not isinstance(results, dict) or "recall" not in results:
        raise SystemExit(
            f"{out} exists and does not hold the peers' results. Delete it or name another file."
        )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path, help="a folder with one folder for each set")
    parser.add_argument("--out", metavar="FILE", type=Path, required=True)
    args = parser.parse_args()
    folders = [args.data / name for name in SETS if (args.data / name).is_dir()]
    if not folders:
        parser.error(f"{args.data} holds none of the sets: {', '.join(SETS)}.")

    from .stored_vectors import StoredVectors

    run(folders, args.out, {package: version(package) for package in PACKAGES}, StoredVectors())


if __name__ == "__main__":
    main()
