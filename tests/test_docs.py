"""Runs the Python blocks of each page, and of the main classes' docstrings, in a temporary folder.

A page's blocks run in order, in one namespace. A `text` block directly after one is what it must print.
"""

import ast
import asyncio
import contextlib
import inspect
import io
import pkgutil
import re
import sys
import textwrap
import types
from pathlib import Path

import pytest
import yaml

from .langchain.scripted import ScriptedModel
from .llamaindex.scripted import ScriptedLLM
from .models.mock_server import MockEmbeddings
from .sample_tools import TOOLS
from .test_public_api import public_modules

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
_NAV = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))["nav"]
GUIDES = [ROOT / name for section in _NAV for name in section.get("Guides", [])]
MAIN_CLASSES = [
    *(":Tool", ":Catalog", ":ToolSelector", ":ToolRegistry", ".providers:Conversation"),
    *(".langchain:ToolPickrMiddleware", ".llamaindex:ToolPickrObjectRetriever", ".mcp:UpstreamManager"),
    pytest.param(".postgres:PostgresCatalog", marks=pytest.mark.postgres),
]
MODELS = ["chat_model", "llm"]
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1``` *$", re.DOTALL | re.MULTILINE)
# What a block holds if it needs more than `make test` has.
SIGNS = {
    "postgres": r"DATABASE_URL",
    "torch": r"""["'](sentence.transformers/(?!all-MiniLM-L6-v2)|cross.encoder/)""",
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def programs(text):
    """Each Python block, padded so that a traceback names the text's own line, and its output or None."""
    fences = list(FENCE.finditer(text))
    for block, after in zip(fences, [*fences[1:], None], strict=False):
        if block[2] == "python":
            shows = after and after[2] == "text" and not text[block.end() : after.start()].strip()
            padding = "\n" * text.count("\n", 0, block.start(3))
            yield padding + textwrap.dedent(block[3]), after[3] if shows else None


def needs(text):
    code = "".join(source for source, _ in programs(text))
    return [marker for marker, sign in SIGNS.items() if re.search(sign, code)]


def lines(output):
    """Less the spaces around it and at the ends of lines, which a page does not show."""
    return [line.rstrip() for line in textwrap.dedent(output).strip("\n").splitlines()]


def run_blocks(text, name, namespace, later=None):
    """Names in `later` are there from the second block on.

    The loop runs only for a block that awaits, so another block may call `asyncio.run`.
    """
    with asyncio.Runner() as runner:
        for source, shown in programs(text):
            code = compile(source, name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                if inspect.iscoroutine(result := types.FunctionType(code, namespace)()):
                    runner.run(result)
            if shown is not None:
                where = f"{name}:{len(source.splitlines())} printed:\n{printed.getvalue()}"
                assert lines(printed.getvalue()) == lines(shown), where
            namespace.update((later or {}) | namespace)


@pytest.fixture
def run(tmp_path, monkeypatch, request):
    """`run(text, name, given)`. The first program gets only the names in `given`; later ones get all."""

    def run(text, name, given):
        # A real module, as dataclasses and pydantic look up a class's module to resolve its hints.
        module = types.ModuleType("documentation")
        names = {"tools": list(TOOLS), "chat_model": ScriptedModel(), "llm": ScriptedLLM()}
        vars(module).update({key: names[key] for key in given})
        monkeypatch.setitem(sys.modules, module.__name__, module)
        if "postgres" in needs(text):
            monkeypatch.setenv("DATABASE_URL", request.getfixturevalue("postgres").url)
        run_blocks(text, name, vars(module), later=names)

    monkeypatch.chdir(tmp_path)
    with MockEmbeddings() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("OPENAI_API_BASE", server.environment["OPENAI_BASE_URL"])
        yield run


def pages_with_programs():
    for page in PAGES:
        if any(programs(text := page.read_text(encoding="utf-8"))):
            yield pytest.param(page, id=page.name, marks=[getattr(pytest.mark, need) for need in needs(text)])


@pytest.mark.parametrize("page", list(pages_with_programs()))
def test_the_examples_run(page, run):
    run(page.read_text(encoding="utf-8"), str(page), given=[] if page in GUIDES else ["tools", *MODELS])


@pytest.mark.parametrize("name", MAIN_CLASSES)
def test_a_main_class_has_an_example_that_runs(name, run):
    text = inspect.getdoc(pkgutil.resolve_name(f"toolpickr_integrations{name}"))
    assert any(programs(text))
    run(text, name, given=MODELS)


def test_blocks_share_names_and_a_failure_names_its_line():
    text = (
        "```python\nimport asyncio\nx = await asyncio.sleep(0, 1)\n```\n"
        "```sh\nnot python\n```\n"
        "- An item:\n  ```python\n  x / 0\n  ```\n"
    )
    with pytest.raises(ZeroDivisionError) as caught:
        run_blocks(text, "page.md", {})
    assert caught.traceback[-1].lineno + 1 == 10


def test_a_text_block_is_the_output_only_directly_after_a_program():
    page = "```python\nprint(1)\n```\n{}\n```text\n{}\n```\n".format
    run_blocks(page("", 1) + page("Something else:", 2), "page.md", {})
    with pytest.raises(AssertionError, match=r"page\.md:2 printed:\s+1"):
        run_blocks(page("", 2), "page.md", {})


@pytest.mark.parametrize("name", ["tools", *MODELS])
def test_a_whole_program_must_make_what_it_uses(run, name):
    first, second = "```python\npass\n```\n", f"```python\nassert {name}\n```\n"
    run(first + second, "page.md", given=[])
    with pytest.raises(NameError, match=name):
        run(second, "page.md", given=[])


def test_the_api_reference_has_every_public_module():
    listed = re.findall(r"(?m)^::: (.*)", (ROOT / "docs/api.md").read_text(encoding="utf-8"))
    assert sorted(listed) == [module.__name__ for module in public_modules()]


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
