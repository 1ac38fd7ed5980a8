"""Measure time and memory beside the peers, save the timings and print the tables.

    python -m benchmarks.speed DATA [SECTION...] --peers-python .venv-peers/bin/python --out results.json

Each system runs in a process of its own, and only one works at a time. If FILE is from the same machine
and versions, its other sections are kept. `python -m benchmarks.speed.report FILE` prints it again.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers.sets import read_rows

from . import machine, results
from .bench import FULL, QUICK, SETS, Bench
from .report import markdown
from .sections import SECTIONS

_QUICK_TOOLS = 60


def main(argv: list[str] | None = None) -> None:
    args = _arguments(argv)
    earlier = results.read(args.out) if args.out.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            data=_cut_down(args.data, Path(scratch)) if args.quick else args.data.absolute(),
            scratch=Path(scratch),
            sizes=QUICK if args.quick else FULL,
            # Our embedder has no setting for this, so everything gets every core. Narrow that with taskset.
            threads=len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1,
            peers_python=args.peers_python and args.peers_python.absolute(),
            variants=args.variant,
        )
        setup = {"format": results.FORMAT, "quick": args.quick, "machine": machine.describe(bench)}
        same = all(earlier.get(key) == value for key, value in setup.items())
        found = {**setup, "sections": earlier["sections"] if same else {}}
        for name in args.sections or SECTIONS:
            began, found["sections"][name] = time.perf_counter(), {}
            for key, figures in SECTIONS[name](bench):
                found["sections"][name][key] = figures
                results.save(found, args.out)
                print(f"{name}: {key} ({time.perf_counter() - began:.0f} s)", file=sys.stderr, flush=True)
    print(markdown(found))


def _arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", metavar="DATA", type=Path, help=f"a folder with the sets {', '.join(SETS)}")
    parser.add_argument(
        "sections", metavar="SECTION", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all"
    )
    parser.add_argument("--out", metavar="FILE", type=Path, required=True)
    parser.add_argument("--peers-python", metavar="PATH", type=Path, help="without it, only we are measured")
    parser.add_argument("--quick", action="store_true", help=f"a smoke test on {_QUICK_TOOLS} tools a set")
    parser.add_argument(
        "--variant",
        metavar="JSON",
        type=json.loads,
        action="append",
        default=[],
        help="""options of ToolSelector for the scale section, such as '{"navigator": "beam"}'""",
    )
    args = parser.parse_intermixed_args(argv)
    if unknown := [name for name in args.sections if name not in SECTIONS]:
        parser.error(f"There is no section {unknown[0]!r}. Choose from: {', '.join(SECTIONS)}.")
    if missing := [name for name in SETS if not (args.data / name).is_dir()]:
        parser.error(f"{args.data} lacks these sets: {', '.join(missing)}.")
    if args.peers_python and not args.peers_python.is_file():
        parser.error(f"{args.peers_python} does not exist. Make it with: make .venv-peers/installed")
    if not all(isinstance(options, dict) and options for options in args.variant):
        parser.error("Each --variant must be a JSON object with at least one option.")
    return args


def _cut_down(data: Path, scratch: Path) -> Path:
    for name in SETS:
        (scratch / name).mkdir()
        for kind in ("tools", "queries"):
            rows = read_rows(data / name, kind)[:_QUICK_TOOLS]
            (scratch / name / f"{kind}.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return scratch


if __name__ == "__main__":
    main()
