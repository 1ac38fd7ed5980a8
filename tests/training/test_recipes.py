"""Both recipes, from their commands, on a few rows."""

import json
import lzma

import numpy as np
import pytest

from toolpickr_integrations.models import minilm
from toolpickr_integrations.ranking.foresight.chances import WEIGHTS
from training import sets

NAMES = [f"{verb}_{thing}" for thing in ("invoice", "song", "ticket", "photo") for verb in ("find", "delete")]


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def data(tmp_path, monkeypatch):
    tools = [
        {"name": name, "namespace": name.split("_")[1], "description": "", "parameters": {}} for name in NAMES
    ]
    ids = [f"{tool['namespace']}.{tool['name']}" for tool in tools]
    for source in sets.PUBLIC_SETS:
        own = [
            tool | {"name": f"x{key}", "original_name": f"x{tool['name']}"}
            for key, tool in zip(ids, tools, strict=True)
        ]
        write(tmp_path / source / "tools.jsonl", own)
        write(tmp_path / source / "queries.jsonl", [{"query": "Where is it?", "tools": [f"x{ids[0]}"]}])
    tasks = [
        {
            "request": f"Get rid of the {find.split('.')[0]} from May",
            "steps": [[find, "Looking.", "look up"], [delete]],
        }
        for find, delete in zip(ids[::2], ids[1::2], strict=True)
    ]
    write(tmp_path / "written/tools.jsonl", tools)
    write(tmp_path / "written/tasks.jsonl", tasks * 3)
    monkeypatch.setattr(sets, "WRITTEN", tmp_path / "written")
    return tmp_path


@pytest.mark.torch
def test_the_encoder_is_trained_to_the_same_change_each_time(data, monkeypatch):
    from training.encoder import __main__ as recipe

    monkeypatch.setattr("training.encoder.batches._TOOLS", 6)
    monkeypatch.setattr(recipe, "MAX_BYTES", 30_000_000)
    changes = []
    for name in "ab":
        options = [
            data,
            "--steps",
            1,
            "--rate",
            0.003,
            "--out",
            data / name,
            "--shares",
            '{"written": 1, "remarks": 1}',
        ]
        monkeypatch.setattr("sys.argv", ["", *map(str, options)])
        monkeypatch.setattr(recipe, "packed_change", recipe.packed_change if name == "a" else lambda a, b: b)
        recipe.main()
        changes.append((data / name).read_bytes())
    base = np.frombuffer(minilm.hub_file(minilm.WEIGHTS).read_bytes(), np.uint8)
    change = np.frombuffer(lzma.decompress(changes[0]), np.uint8)
    assert change.any()
    assert (base + change).tobytes() == changes[1]


@pytest.mark.torch
def test_neither_a_trial_nor_too_large_a_change_replaces_the_shipped_one(data, monkeypatch):
    from training.encoder import __main__ as recipe

    monkeypatch.setattr("training.encoder.batches._TOOLS", 6)
    monkeypatch.setattr(recipe, "CHANGE", data / "shipped.xz")
    monkeypatch.setattr(recipe, "packed_change", lambda base, tuned: tuned)  # Unpacked, it is 23 MB.
    command = ["", str(data), "--steps", "1", "--shares", '{"written": 1}']
    monkeypatch.setattr("sys.argv", [*command, "--layers", "4", "--weights", str(data / "trial.npz")])
    recipe.main()
    assert (data / "trial.npz").exists()
    monkeypatch.setattr("sys.argv", command)
    with pytest.raises(SystemExit, match="Lower --kept"):
        recipe.main()
    assert not (data / "shipped.xz").exists()


@pytest.mark.slow
def test_foresight_is_fitted_with_the_features_that_are_shipped(data, monkeypatch):
    from training.foresight import __main__ as recipe

    monkeypatch.setattr(recipe, "WEIGHTS", data / "weights.json")
    monkeypatch.setattr("sys.argv", ["", str(data), str(data / "none"), str(data / "none")])
    recipe.main()
    fitted, shipped = (json.loads(path.read_text()) for path in (data / "weights.json", WEIGHTS))
    assert {kind: own.keys() for kind, own in fitted.items()} == {
        kind: own.keys() for kind, own in shipped.items()
    }
    assert fitted["tools"]["searches"] > 0  # Every task here begins with one.


def test_each_written_task_uses_tools_that_are_defined_or_public():
    written = {f"{row['namespace']}.{row['name']}" for row in sets._rows(sets.WRITTEN, "tools")}
    toolkits = {name.split(".")[0] for name in written}
    used = {step[0] for row in sets._rows(sets.WRITTEN, "tasks") for step in row["steps"]}
    assert {name for name in used if name.split(".")[0] in toolkits} <= written
