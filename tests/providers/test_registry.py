import asyncio
import copy
import json

import pytest

from tests.sample_tools import TOOLS, get_weather
from toolpickr_integrations import Catalog, Tool, ToolRegistry, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, DuplicateToolError, ToolCallError
from toolpickr_integrations.evaluation import evaluate
from toolpickr_integrations.selection.selector import as_selector

REFUND = {"id": "a", "name": "refund_order", "args": {"order_id": 1}}


async def test_a_registered_function_stays_itself_and_runs_every_way():
    registry = ToolRegistry()

    @registry.register
    def add(a: float, b: float) -> float:
        """Add two numbers."""
        return a + b

    assert registry.get_available_tools() == ["add"]
    assert registry.get_callable("add") is add and registry["add"](4, 5) == 9
    assert repr(registry.get_tool("add").run({"a": 7, "b": 8})) == "15.0"
    assert await registry.get_tool("add").arun({"a": "7", "b": 8}) == 15
    assert registry.get_schemas()[0]["function"]["description"] == "Add two numbers."
    assert registry.get_schemas("add", "anthropic") == [registry.get_tool("add").describe("anthropic")]


def test_register_takes_options():
    registry = ToolRegistry()
    assert registry.register(name="now", namespace="sky", tags=["rain"])(get_weather) is get_weather
    assert registry.get_tool("sky__now").tags == ("rain",)
    with pytest.raises(DuplicateToolError):
        registry.register(lambda: 1, name="now", namespace="sky")
    registry.register(lambda: 1, name="now", namespace="sky", replace=True)
    assert (len(registry), registry["sky.now"]()) == (1, 1)


def test_a_selector_follows_the_registry_and_both_rules_hold():
    registry = ToolRegistry(allow=lambda tool, role: role == "admin" or tool.id != "refund_order")
    selector = ToolSelector(registry, embedder=None, allow=lambda tool, _: tool.id != "get_weather")
    registry.catalog.add_all(TOOLS)
    assert selector.catalog is registry.catalog
    assert selector.select("refund, weather").ids == []
    assert selector.select("refund, weather", context="admin").ids == ["refund_order"]
    with pytest.raises(ToolCallError, match="not allowed"):
        as_selector(registry).resolve("refund_order")
    assert "refund_order" not in [
        *registry.get_available_tools(),
        *(s["name"] for s in registry.get_schemas(None, "mcp")),
    ]
    assert "not allowed" in registry.execute_tool_calls([REFUND])["a"]
    assert registry.execute_tool_calls([REFUND], context="admin") == {"a": "Refunded order 1"}
    weather = {"id": "a", "name": "get_weather", "args": {"city": "Oslo"}}
    assert "not allowed" in registry.execute_tool_calls([weather], selector=selector)["a"]


def test_a_registry_stands_for_a_catalog():
    catalog = Catalog(TOOLS)
    registry = ToolRegistry(catalog)
    assert registry.catalog is catalog and list(Catalog(registry)) == list(catalog)
    cases = [{"query": "refund", "relevant": ["refund_order"]}]
    assert "bm25" in str(evaluate(registry, cases, retrievers=["bm25"]))


def test_calls_that_succeed_are_logged(tmp_path):
    registry = ToolRegistry(TOOLS)
    selector = ToolSelector(registry, embedder=None, usage_log=tmp_path / "usage.jsonl")
    registry.execute_tool_calls([REFUND, {"name": "get_weather"}], selector=selector, history="money back")
    assert list(selector.usage_log) == [("money back", ["refund_order"])]


@pytest.mark.parametrize("options", [{"execution_mode": "fiber"}, {"timeout": 0}, {"calls": "refund_order"}])
def test_a_programs_own_mistakes_raise(options):
    with pytest.raises(ConfigurationError):
        ToolRegistry(TOOLS).execute_tool_calls(**{"calls": [REFUND], **options})


@pytest.mark.parametrize("api_format", ["openai-chat", "openai-responses", "anthropic", "gemini"])
def test_whatever_the_model_sent_can_be_sent_back(api_format):
    registry = ToolRegistry()
    registry.register(lambda a: "ran", name="job")
    sent = [("job", '{"a": 1e999}'), ("job", {"a": float("inf")}), ("job", '{"a": "\ud83d"}'), ("\ud83d", {})]
    calls = [{"id": str(at), "name": name, "arguments": given} for at, (name, given) in enumerate(sent)]
    results = registry.execute_tool_calls(calls)
    assert results["0"] == results["1"] == "Invalid arguments for tool 'job': a number is out of range"
    messages = registry.build_tool_call_messages(calls, results, api_format)
    assert json.loads(json.dumps(messages, ensure_ascii=False, allow_nan=False).encode()) == messages


def test_calls_are_found_in_a_list_of_anthropic_messages():
    registry = ToolRegistry()
    registry.register(lambda: "ran", name="job")
    message = {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "job", "input": {}}]}
    assert registry.execute_tool_calls([message]) == {"t": "ran"}


def test_namespaces_hold_for_listing_selection_and_execution():
    registry = ToolRegistry(namespaces=lambda team: [team], allow=lambda tool, _: tool.name != "delete_file")
    for team in ("red", "blue"):
        registry.catalog.add_all(TOOLS, namespace=team)
    listed = registry.get_available_tools(context="red")
    assert listed == [f"red__{tool.__name__}" for tool in TOOLS if tool.__name__ != "delete_file"]
    assert [schema["name"] for schema in registry.get_schemas(None, "mcp", context="red")] == listed
    assert registry.get_available_tools() == []
    assert ToolSelector(registry, embedder=None).select("refund", context="blue").ids == [
        "blue__refund_order"
    ]
    calls = [{**REFUND, "id": team, "name": f"{team}__refund_order"} for team in ("red", "blue")]
    assert registry.execute_tool_calls(calls, context="red") == {
        "red": "Refunded order 1",
        "blue": "Tool 'blue__refund_order' is not allowed here.",
    }


async def test_a_coroutine_from_a_sync_handler_runs_on_the_callers_loop_and_a_panic_costs_no_other_call():
    class Panic(BaseException):
        pass

    async def running_loop():
        return asyncio.get_running_loop()

    async def panics():
        raise Panic

    registry = ToolRegistry([panics])
    registry.register(lambda: running_loop(), name="wrapped")
    results = await registry.aexecute_tool_calls(
        [{"id": name, "name": name} for name in ("wrapped", "panics")]
    )
    assert results == {"wrapped": asyncio.get_running_loop(), "panics": "Tool 'panics' failed: Panic"}


def test_a_selector_searches_only_a_registrys_namespaces():
    registry = ToolRegistry([Tool(name="x", namespace="a")], namespaces=["a"])
    assert ToolSelector(registry, embedder=None)._access.view(None).scope == {"a"}


@pytest.mark.parametrize("name", ["allow", "always", "catalog", "policy"])
def test_a_selectors_rules_cannot_be_swapped(name):
    with pytest.raises(AttributeError):
        setattr(ToolSelector([], embedder=None), name, None)


def test_a_failure_can_be_copied_whatever_was_raised():
    class Odd(Exception):
        def __init__(self, *, code):
            super().__init__("half an emoji: \ud83d")

    def fail():
        raise Odd(code=1)

    results = ToolRegistry([fail]).execute_tool_calls([{"id": "1", "name": "fail", "args": {}}])
    assert copy.deepcopy(results) == {"1": "Tool 'fail' failed: Odd: half an emoji: ?"}
    assert isinstance(results["1"].exception, Odd)
