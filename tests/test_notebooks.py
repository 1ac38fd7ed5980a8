import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
# What the text of each says that its cells show. `learning` asserts its own conclusions.
SHOWN = {
    "quickstart": [
        "Sent 'Re: Broken lamp' to sam@example.com.",
        "searched: refund_order",
        "refund_order is not offered",
        "Offered now: True",
    ],
    "learning": ["Missed tools", "after learning"],
    "evaluation": ["2 errors, 1 warning", "Misses of selector", "hybrid@10"],
}


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_a_notebook_is_saved_with_clean_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "Restart the kernel, run all cells and save."
    assert outputs(notebook)
    # Warnings and tracebacks quote paths of the machine that ran them.
    assert not [o for o in outputs(notebook) if o.output_type == "error" or o.get("name") == "stderr"]
    assert not re.search(r"/(tmp|home|root|Users)/|site-packages", path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_a_notebook_runs(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": FOLDER}}).execute()
    shown = "".join(o.get("text", "") + o.get("data", {}).get("text/html", "") for o in outputs(notebook))
    for part in SHOWN[path.stem]:
        assert part in shown
