"""Us and the peers on recorded agent runs: python -m benchmarks.runs EPISODES PADDING"""

import json
import sys
from pathlib import Path

from .recorded import argument_parser, read_sets
from .report import draw, tables
from .systems import measure, untuned_minilm


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--out", type=Path, default=Path("build"), help="the folder for agent-runs.json and .png"
    )
    options = parser.parse_args()
    sets, embed, results = read_sets(options.episodes), untuned_minilm(), {}
    options.out.mkdir(parents=True, exist_ok=True)
    for each in sets:
        print(f"Playing {each.name}", file=sys.stderr)
        tools = each.padded(options.padding)
        results[each.name] = dict(measure(tools, each.taught, each.measured[: options.runs], embed))
        (options.out / "agent-runs.json").write_text(json.dumps(results, indent=1), "utf-8")
    print(*tables(results), sep="\n")
    draw(results, options.out / "agent-runs.png")


if __name__ == "__main__":
    main()
