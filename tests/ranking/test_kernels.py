import subprocess
import sys

import numpy as np
import pytest

from toolpickr_integrations.ranking.scorers import kernels

SELECT = """
import sys
from toolpickr_integrations import Tool, ToolSelector, tokens
from toolpickr_integrations.ranking.scorers import kernels
selector = ToolSelector([Tool(name="get_weather"), Tool(name="pay")], cache_dir=None)
{}
print(selector.select("umbrella?").ids[0], bool(sys.modules.get("faiss")), tokens.count_tokens("a") > 0)
"""


@pytest.mark.parametrize(
    "setup",
    [
        "sys.modules.update(faiss=None, tiktoken=None)",
        "real, sys.platform = sys.platform, 'darwin'; kernels._faiss(); sys.platform = real",
        pytest.param(
            "real, sys.platform = sys.platform, 'win32'; kernels._faiss(); sys.platform = real",
            marks=pytest.mark.torch,
        ),
    ],
)
def test_selection_needs_neither_faiss_nor_tiktoken(setup):
    done = subprocess.run([sys.executable, "-c", SELECT.format(setup)], capture_output=True, text=True)
    assert done.stdout.split() == ["get_weather", "False", "True"], done.stderr


@pytest.mark.parametrize("width", [3, 100, 384])
def test_numpy_scores_as_faiss_does_and_keeps_ties_exact(monkeypatch, width):
    matrix = np.random.default_rng(0).normal(size=(2503, width)).astype(np.float32) / width**0.5
    matrix[::7] = matrix[0]

    def both():
        return kernels.inner_products(matrix[1:3], matrix), kernels.Sketch(matrix).inner_products(matrix[1:3])

    expected = both()
    monkeypatch.setattr(kernels, "_faiss", lambda: None)
    np.testing.assert_allclose(found := both(), expected, atol=1e-4)
    assert len(set(found[0][0, ::7])) == 1
