"""Each program runs against toolpickr 1.0.0 and against this package, embedding through one mock API."""

import dataclasses
import inspect

import pytest

import toolpickr_integrations
from toolpickr_integrations.models.loading import DEFAULT_EMBEDDER, UNTUNED_EMBEDDER

from ..models.mock_server import MockEmbeddings

pytestmark = pytest.mark.torch  # toolpickr requires it, so each test imports toolpickr for itself.

MODEL = "openai/text-embedding-3-small"


@pytest.fixture
def both(tmp_path, monkeypatch):
    import toolpickr
    from toolpickr.embeddings.openai import OpenAIEmbeddings

    monkeypatch.chdir(tmp_path)  # toolpickr writes its cache here.
    monkeypatch.delenv("OPENAI_API_BASE", raising=False)
    monkeypatch.setitem(OpenAIEmbeddings._DIMENSIONS, "text-embedding-3-small", 256)  # The mock's width.
    with MockEmbeddings() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield lambda program: (program(toolpickr), program(toolpickr_integrations))


def fail():
    raise OSError("no paper")


def built(package, **options):
    pickr = package.ToolPickr(MODEL, top_k=1, **options)
    email = package.Parameters(
        properties={"to": package.Property(type="array", description="Who", items={"type": "string"})},
        required=["to"],
    )
    city = {"properties": {"city": {"type": "string"}}}
    pickr.register_tools(
        [
            package.ToolDefinition(name="mail.send", description="Send an email", parameters=email),
            package.ToolDefinition(name="weather", description="Rain forecast", parameters=city, other=1),
        ]
    )
    pickr.register_tool(package.ToolDefinition(name="print", description="Print a page", category="x"), fail)
    pickr.register_handler("mail.send", lambda to: len(to))
    pickr.build()
    return pickr


def shape(value):
    """The same data without its prose."""
    if isinstance(value, dict):
        return {key: bool(item) if key == "description" else shape(item) for key, item in value.items()}
    return [shape(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("auto_execute", [False, True])
def test_calls_give_the_same_results(both, auto_execute):
    calls = [
        {"action": "search", "queries": ["send an email", "print a page", "an email", "rain forecast"]},
        {"action": "search", "queries": []},
        {"action": "execute", "tool_name": "mail.send", "tool_arguments": {"to": ["a", "b"]}},
        {"action": "execute", "tool_name": "weather", "tool_arguments": {"city": "Oslo"}},
        {"action": "execute", "tool_name": "print"},
        {"action": "execute", "tool_name": "nothing"},
        {"action": "execute"},
        {"action": "dance"},
        {},
    ]

    def program(package):
        pickr = built(package, auto_execute=auto_execute)
        results = [dataclasses.asdict(pickr.handle_tool_call(call, format="gemini")) for call in calls]
        return [{**result, "error": result["error"] and result["error"].split(".")[0]} for result in results]

    theirs, ours = both(program)
    assert ours == theirs
    assert len(ours[0]["data"]["available_tools"]) == 3


def test_definitions_and_searches_have_the_same_shapes(both):
    def program(package):
        pickr = built(package)
        return [
            [shape(pickr.get_tool(format)) for format in ("base", "gemini", "other")],
            pickr.execute_search_tool(["send an email", "rain forecast"]),
            pickr.execute_search_tool(["send an email", "print a page"], format="gemini"),
            [(hit.tool_name, type(hit.score)) for hit in pickr.retrieve("rain forecast", top_k=0)],
            len(pickr.retrieve("rain forecast", top_k=3)),
            pickr.get_system_prompt("Be brief.") == "Be brief.\n\n" + pickr.get_system_prompt(),
            [pickr.top_k, pickr.top_p, pickr.semantic_weight, pickr.bm25_weight, pickr.auto_execute],
            package.ToolDefinition(name="a", description="b", parameters={}, category="c").model_dump(),
        ]

    theirs, ours = both(program)
    assert ours == theirs


@pytest.mark.parametrize(
    ("program", "error"),
    [
        (lambda package: package.ToolPickr("no-slash"), ValueError),
        (lambda package: package.ToolPickr("unknown/model"), ValueError),
        (lambda package: package.ToolPickr(MODEL), ValueError),
        (lambda package: package.ToolPickr("cohere/embed"), NotImplementedError),
        (lambda package: package.ToolPickr(MODEL, "key", "unknown/model"), ValueError),
        (lambda package: package.ToolPickr(MODEL, "key").build(), ValueError),
        (lambda package: package.ToolPickr(MODEL, "key").register_handler("a", print), ValueError),
        (lambda package: package.ToolDefinition(name="a"), ValueError),
    ],
)
def test_the_same_mistakes_raise(both, monkeypatch, program, error):
    monkeypatch.delenv("OPENAI_API_KEY")

    def expect(package):
        with pytest.raises(error):
            program(package)

    both(expect)


def test_every_method_takes_the_same_arguments():
    def positional(function):
        parameters = inspect.signature(function).parameters.values()
        # The one default that differs: ours is the same model, tuned.
        return [
            (p.name, UNTUNED_EMBEDDER if p.default == DEFAULT_EMBEDDER else p.default)
            for p in parameters
            if p.kind is not p.KEYWORD_ONLY
        ]

    import toolpickr

    for name in ["__init__", *(name for name in vars(toolpickr.ToolPickr) if not name.startswith("_"))]:
        ours, theirs = getattr(toolpickr_integrations.ToolPickr, name), getattr(toolpickr.ToolPickr, name)
        assert positional(ours) == positional(theirs)
