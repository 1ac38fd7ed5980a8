"""Build the benchmarks' data from its public sources: python -m benchmarks.data OUT

OUT gets a folder for each labelled set, catalogs/mcp_servers.jsonl, and the recorded runs under episodes/.
A set that is already there is left as it is.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from . import aws, bfcl, episodes, labelled
from .layout import Files
from .sources import SourceError, Sources

BUILDERS: dict[str, Callable[[Sources], Files]] = {
    "bfcl": bfcl.bfcl,
    "bfcl_live": bfcl.bfcl_live,
    "bfcl_multiturn": bfcl.bfcl_multiturn,
    "metatool_single": labelled.metatool_single,
    "metatool_multi": labelled.metatool_multi,
    "toollinkos": labelled.toollinkos,
    "sealtools": labelled.sealtools,
    "aws": aws.aws,
    "catalogs": labelled.mcp_servers,
    "episodes/tau_airline": episodes.tau_airline,
    "episodes/tooltalk": episodes.tooltalk,
    "episodes/workbench": episodes.workbench,
    "episodes/workplace": episodes.workplace,
}


def write(files: Files, folder: Path) -> None:
    """The folder appears whole or not at all, so an interrupted build is never taken for a set."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (draft := Path(scratch, folder.name)).mkdir()
        for kind, rows in files.items():
            lines = (json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in rows)
            (draft / f"{kind}.jsonl").write_bytes("".join(lines).encode())
        draft.rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", metavar="OUT", type=Path, help="the folder to write the sets into")
    parser.add_argument(
        "--sets", nargs="+", choices=BUILDERS, default=BUILDERS, metavar="SET", help="build only these"
    )
    parser.add_argument(
        "--clones", type=Path, help="a folder of clones or mirrors, to use in place of GitHub"
    )
    parser.add_argument(
        "--downloads", type=Path, default=Path("build/sources"), help="where downloads are kept"
    )
    options = parser.parse_args()
    sources, failed = Sources(options.downloads, options.clones), []
    for name in (name for name in options.sets if not (options.out / name).exists()):
        try:
            write(files := BUILDERS[name](sources), options.out / name)
        except (SourceError, OSError) as error:
            failed.append(f"{name} was not built. {error}")
        else:
            print(
                f"{options.out / name}: " + ", ".join(f"{len(rows):,} {kind}" for kind, rows in files.items())
            )
    sys.exit("\n".join(failed) or None)


if __name__ == "__main__":
    main()
