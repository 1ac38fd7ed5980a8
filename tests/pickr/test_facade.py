import asyncio
import json
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolpickr_integrations import Catalog, Tool, ToolDefinition, ToolPickr, ToolRegistry, ToolSelector
from toolpickr_integrations.errors import ConfigurationError, InvalidToolError, ToolCallError

from ..models.mock_server import word_vector
from ..sample_tools import TOOLS

RICH = {
    "type": "object",
    "properties": {
        "unit": {"type": ["string", "null"], "enum": ["C", None], "default": None},
        "place": {"anyOf": [{"$ref": "#/$defs/Place"}, {"const": None}]},
        "nothing": {"const": None},
        "title": {"type": "object", "properties": {"text": {"type": "string"}}},
        "anything": True,
    },
    "required": ["place"],
    "$defs": {"Place": {"type": "string", "default": None}},
    "additionalProperties": False,
}


def make(tools=TOOLS, **options):
    pickr = ToolPickr(**{"semantic_weight": 0, "auto_execute": True, **options})
    pickr.register_tools(tools)
    return pickr


def search(pickr, queries, **options):
    return pickr.handle_tool_call({"action": "search", "queries": queries}, **options)


def call(name, arguments=None):
    return {"action": "execute", "tool_name": name, "tool_arguments": arguments}


def names(result):
    return [tool["name"] for tool in result.data["available_tools"]]


def test_equal_weights_rank_as_the_selector_does_and_others_shift_the_balance():
    query = "is it going to rain? check the forecast"
    default = [(match.tool.name, match.score) for match in ToolSelector(TOOLS).select(query)]
    assert [(r.tool_name, r.score) for r in make(semantic_weight=2, bm25_weight=2).retrieve(query)] == default
    usual, shifted, dense = (
        make(semantic_weight=weight, bm25_weight=1 - weight).selector.select(query)[0].signals
        for weight in (0.5, 0.8, 1)
    )
    assert shifted["dense"] / shifted["bm25"] == pytest.approx(4 * usual["dense"] / usual["bm25"], rel=1e-3)
    assert "bm25" not in dense


@pytest.mark.parametrize("options", [{"bm25_weight": 0}, {"bm25_weight": -1}, {"top_k": 0}, {"top_p": "3"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(ConfigurationError, match=next(iter(options))):
        make(**options)


def test_a_reranker_sees_top_p_matches():
    class Reverse:
        def rerank(self, query, matches):
            return range(len(matches))

    query = "refund the order, the weather forecast, a song"
    best = [hit.tool_name for hit in make().retrieve(query, 2)]
    assert [hit.tool_name for hit in make(reranker_model=Reverse(), top_p=2).retrieve(query)] == best[::-1]


def test_a_later_tool_is_found_by_its_category_and_embedded_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = []

    def embed(batch):
        texts.extend(batch)
        return [word_vector(text) for text in batch]

    pickr = make(embedding_model=embed, semantic_weight=0.5)
    pickr.build()
    texts.clear()
    pickr.register_tool(ToolDefinition(name="zap", description="Do it.", category="gardening"))
    assert pickr.retrieve("gardening")[0].tool_name == "zap"
    assert not any("weather" in text for text in texts)
    assert list(tmp_path.iterdir()) == []


def test_schemas_stay_whole():
    from google.genai import types

    definition = ToolDefinition(name="climate", description="Heat", parameters=RICH, category="science")
    assert (Catalog([definition])["climate"].parameters, Catalog([definition])["climate"].tags) == (
        RICH,
        ("science",),
    )
    pickr = make([definition, ToolDefinition(name="ping", description="Heat")])
    search(pickr, ["climate"]).data["available_tools"][0]["parameters"].clear()
    assert search(pickr, ["climate"]).data["available_tools"][0]["parameters"] == RICH
    assert pickr.execute_search_tool("ping")[0]["parameters"] == {"type": "object", "properties": {}}
    [group] = pickr.execute_search_tool(["climate", "ping"], format="gemini")
    rich, ping = types.Tool(**group).function_declarations
    assert rich.parameters_json_schema["properties"].keys() == RICH["properties"].keys()
    assert ping.parameters is None


@pytest.mark.parametrize("format", ["openai", "open-responses", "anthropic", "gemini", "mcp", "rosetta-ir"])
def test_the_meta_tool_reads_back_from_each_format(format):
    [tool] = Catalog([make().get_tool(format)])
    assert (tool.name, tool.parameters["required"]) == ("toolpickr", ["action"])
    assert make().get_tool(format) != make().get_tool()


def test_names_come_back_as_registered_and_ids_run_too():
    odd = Tool(name="PDF&URL tool", description="Read", handler=lambda: "odd")
    twins = [Tool(name="find", namespace=n, description="Read", handler=lambda n=n: n) for n in "ab"]
    pickr = make([odd, *twins])
    assert sorted(names(search(pickr, "read"))) == ["PDF&URL tool", "a.find", "b.find"]
    for name in (odd.name, odd.id):
        result = pickr.handle_tool_call(call(name))
        assert (result.tool_name, result.data) == (odd.name, {"result": "odd"})
    assert pickr.handle_tool_call(call("b.find")).data == {"result": "b"}
    assert "a__find, b__find" in pickr.handle_tool_call(call("find")).error


def test_a_name_registered_again_loses_its_handler():
    pickr = make([])
    pickr.register_tool(ToolDefinition(name="a", description="old"), lambda: "old")
    pickr.register_tools([ToolDefinition(name="a", description=text) for text in ("newer", "newest")])
    assert not pickr.handle_tool_call(call("a")).executed
    with pytest.raises(InvalidToolError):
        pickr.register_tools([ToolDefinition(name="a", description="lost"), 3])
    with pytest.raises(InvalidToolError, match="callable"):
        pickr.register_handler("a", "text")
    assert [tool.description for tool in pickr.selector.catalog] == ["newest"]


async def test_sync_and_async_calls_agree():
    def refuse():
        raise ToolCallError("x" * 10_000)

    pickr = make([*TOOLS, refuse])
    calls = [
        call("play_song", '{"title": "A"}'),
        call("refuse"),
        call("refund_order", {"order_id": "7"}),
        "{",
    ]
    results = [await pickr.ahandle_tool_call(args) for args in calls]
    assert results == [pickr.handle_tool_call(args) for args in calls]
    assert [result.data.get("result") for result in results] == ["Playing A", None, "Refunded order 7", None]
    assert results[1].executed and len(results[1].error) < 600


@pytest.mark.parametrize("auto_execute", [False, True])
@pytest.mark.parametrize("arguments", [{}, {"order_id": "seven"}, "{", [7], '{"order_id": NaN}', "[" * 9999])
def test_bad_arguments_are_neither_run_nor_handed_back(auto_execute, arguments):
    result = make(auto_execute=auto_execute).handle_tool_call(call("refund_order", arguments))
    assert (result.success, result.executed, result.data) == (False, False, {})
    assert result.error.startswith("Invalid arguments for tool 'refund_order'")


def test_queries_as_models_send_them():
    pickr = make()
    for queries in ("the forecast", '["the forecast"]', ["", "the forecast"] * 100):
        assert names(search(pickr, queries)) == ["get_weather"]
    assert "at most 25" in search(pickr, [f"query {n}" for n in range(100_000)]).error
    assert "array of strings" in search(pickr, [{"query": "forecast"}]).error
    assert names(search(make([]), "forecast")) == []


def test_allow_holds_for_search_execution_and_suggestions():
    pickr = make(allow=lambda tool, context: tool.name != "delete_file" or context == "admin")
    assert names(search(pickr, "delete")) == []
    assert "not allowed" in pickr.handle_tool_call(call("delete_file", {"path": "a"})).error
    assert "delete_file" not in pickr.handle_tool_call(call("delete_fil")).error
    assert names(search(pickr, "delete", context="admin")) == ["delete_file"]
    assert pickr.handle_tool_call(call("delete_file", {"path": "a"}), context="admin").executed
    assert "delete_file" in pickr.handle_tool_call(call("delete_fil"), context="admin").error


@pytest.mark.parametrize("debug", [False, True])
def test_debug_prints_steps_but_no_arguments(capsys, debug):
    make(debug=debug).handle_tool_call(call("get_weather", {"city": "Secret"}))
    printed = capsys.readouterr().out
    assert ("success=True" in printed, "Secret" in printed) == (debug, False)


TEXT = st.text() | st.sampled_from(["search", "execute", "get_weather", "x" * 100_000, "\ud800"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
CALLS = st.fixed_dictionaries(
    {"action": st.sampled_from(["search", "execute"]) | JSON},
    optional={"queries": JSON, "tool_name": st.just("get_weather") | JSON, "tool_arguments": JSON},
)


@given(CALLS | CALLS.map(json.dumps) | JSON, st.booleans())
def test_anything_gives_a_short_result(args, auto_execute):
    result = make(auto_execute=auto_execute).handle_tool_call(args)
    assert result.success != bool(result.error)
    assert len(f"{result.action}{result.tool_name}{result.error}") < 2_000
    assert len(repr(result)) < 10_000


@pytest.mark.parametrize("noise", ["\ud800", "\0", "word " * 200_000], ids=["surrogate", "null", "huge"])
def test_the_default_embedder_takes_any_query(noise, caplog):
    assert "get_weather" in names(search(make(semantic_weight=0.5), [f"weather forecast {noise}"]))
    assert not caplog.records


@pytest.mark.parametrize("handler", [lambda: sys.exit(2), lambda: next(iter([]))], ids=["exit", "stop"])
def test_a_handler_can_neither_end_nor_hang_the_loop(handler):
    pickr = make([Tool(name="job", handler=handler)])
    awaited = asyncio.run(asyncio.wait_for(pickr.ahandle_tool_call(call("job")), 20))
    for result in (pickr.handle_tool_call(call("job")), awaited):
        assert result.executed and result.error.startswith("Tool execution failed")


@pytest.mark.parametrize("auto_execute", [True, False])
def test_nulls_and_errors_are_the_same_whoever_runs_the_call(auto_execute):
    schema = {"type": "object", "properties": {"cc": {"type": "string"}}}
    pickr = make(
        [Tool(name="mail.send", parameters=schema, handler=lambda **given: given)], auto_execute=auto_execute
    )
    data = pickr.handle_tool_call(call("mail.send", {"cc": None})).data
    assert data["result" if auto_execute else "tool_arguments"] == {}
    error = pickr.handle_tool_call(call("mail.send", {"cc": 1})).error
    assert error.startswith("Invalid arguments for tool 'mail.send'")
    assert pickr.handle_tool_call(call("mail_send")).error.endswith("Did you mean: mail.send?")


@pytest.fixture(params=["sync", "async"])
def handle(request):
    if request.param == "sync":
        return ToolPickr.handle_tool_call
    return lambda *args, **options: asyncio.run(ToolPickr.ahandle_tool_call(*args, **options))


@pytest.mark.parametrize("arguments", ['{"a": 1e999}', {"a": float("nan")}, '{"a": NaN}', "[1]", "{"])
def test_arguments_are_refused_as_the_registry_refuses_them(arguments):
    job = Tool(name="job", handler=lambda a: "ran")
    refusal = ToolRegistry([job]).execute_tool_calls([{"id": "1", "name": "job", "args": arguments}])["1"]
    assert make([job]).handle_tool_call(call("job", arguments)).error == refusal


def test_a_handler_that_hangs_times_out(handle):
    released = threading.Event()

    async def sleeps():
        await asyncio.sleep(60)

    pickr = make([*TOOLS, sleeps, Tool(name="blocks", handler=lambda: released.wait(60))])
    for name in ("blocks", "sleeps"):
        result = handle(pickr, call(name), timeout=0.05)
        assert result.executed and result.error.startswith(f"Tool execution failed: Tool '{name}' timed out")
    released.set()
    assert handle(pickr, call("get_weather", {"city": "Oslo"}), timeout=30).data == {
        "result": "Sunny in Oslo"
    }
    with pytest.raises(ConfigurationError, match="timeout"):
        handle(pickr, call("sleeps"), timeout=0)


def test_without_a_timeout_a_handler_runs_on_the_callers_thread():
    pickr = make([Tool(name="job", handler=lambda: threading.get_ident())])
    assert pickr.handle_tool_call(call("job")).data == {"result": threading.get_ident()}


def test_calls_that_succeed_are_logged_by_id_and_learned_at_the_next_start(handle, tmp_path):
    tools = [*TOOLS, Tool(name="zap it", handler=lambda: "ok"), Tool(name="fails", handler=lambda: 1 / 0)]
    pickr = make(tools, usage_log=tmp_path / "usage.jsonl")
    assert pickr.retrieve("water my tulips") == []
    for name in ("zap it", "fails"):
        handle(pickr, call(name), history="water my tulips")
    assert list(pickr.selector.usage_log) == [("water my tulips", [tools[-2].id])]
    assert (
        make(tools, usage_log=tmp_path / "usage.jsonl").retrieve("water my tulips")[0].tool_name == "zap it"
    )
