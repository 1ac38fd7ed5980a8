from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))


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


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
@pytest.mark.slow
def test_a_notebook_runs(path):
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, timeout=240, resources={"metadata": {"path": FOLDER}}).execute()
    if path.name == "quickstart.ipynb":
        printed = "".join(output.get("text", "") for output in outputs(notebook))
        assert printed.count("answer  Order 1043 (1 x kettle) is in transit.") == 2
        assert sum("<table" in o.get("data", {}).get("text/html", "") for o in outputs(notebook)) >= 2
    if path.name == "learning.ipynb":
        shown = [output.get("data", {}).get("text/plain", "") for output in outputs(notebook)]
        missed, learned = (text for text in shown if text.startswith("<Selection"))
        assert "get_balance" not in missed
        assert learned.startswith("<Selection get_balance")
        (log,) = (text for text in shown if "Am I broke?" in text)
        assert "lock_door, set_light_brightness" in log
        assert "9999" not in log
