"""Runs the Python blocks of each page in order, in one namespace, in a temporary folder."""

import ast
import asyncio
import inspect
import re
import sys
import textwrap
import types
from pathlib import Path

import pytest

from .langchain.scripted import ScriptedModel
from .llamaindex.scripted import ScriptedLLM
from .models.mock_server import MockEmbeddings
from .sample_tools import TOOLS

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
BLOCK = re.compile(r"^( *)```python *\n(.*?)^\1```", re.DOTALL | re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_blocks(page, namespace):
    """The loop runs only for a block that awaits, so another block may call `asyncio.run`."""
    text = page.read_text(encoding="utf-8")
    with asyncio.Runner() as runner:
        for block in BLOCK.finditer(text):
            # The padding makes a traceback name the page's own line.
            source = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
            code = compile(source, str(page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(result := types.FunctionType(code, namespace)()):
                runner.run(result)


@each_page
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    # A real module, as dataclasses and pydantic look up a class's module to resolve its hints.
    module = types.ModuleType("documentation")
    vars(module).update(tools=list(TOOLS), chat_model=ScriptedModel(), llm=ScriptedLLM())
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    if 'os.environ["DATABASE_URL"]' in page.read_text(encoding="utf-8"):
        monkeypatch.setenv("DATABASE_URL", request.getfixturevalue("postgres").url)
    with MockEmbeddings() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("OPENAI_API_BASE", server.environment["OPENAI_BASE_URL"])
        run_blocks(page, vars(module))


def test_blocks_share_names_and_a_failure_names_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nimport asyncio\nx = await asyncio.sleep(0, 1)\n```\n"
        "```sh\nnot python\n```\n"
        "- An item:\n  ```python\n  x / 0\n  ```\n"
    )
    with pytest.raises(ZeroDivisionError) as caught:
        run_blocks(page, {})
    assert caught.traceback[-1].lineno + 1 == 10


@each_page
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], name


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []
