"""The results file: raw timings by section, from which every table is computed."""

import json
from pathlib import Path
from typing import Any

FORMAT = "speed-1"
Results = dict[str, Any]


def read(path: Path) -> Results:
    try:
        results = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SystemExit(f"{path} cannot be read as results of the speed benchmark: {error}") from error
    if not isinstance(results, dict) or results.get("format") != FORMAT:
        raise SystemExit(
            f"{path} does not hold results of the speed benchmark ({FORMAT}). Name another file."
        )
    return results


def save(results: Results, path: Path) -> None:
    """Replaces the file whole, so that an interrupted run never leaves half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".part")
    draft.write_text(json.dumps(results) + "\n", encoding="utf-8")
    draft.replace(path)
