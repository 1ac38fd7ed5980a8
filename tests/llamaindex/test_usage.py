import asyncio

import pytest
from llama_index.core.memory import Memory
from llama_index.core.tools import BaseTool, FunctionTool, ToolMetadata, ToolOutput
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from tests.llamaindex.scripted import ScriptedLLM, call
from tests.sample_tools import TOOLS
from toolpickr_integrations import BindingPolicy, ToolSelector

pytestmark = pytest.mark.filterwarnings("ignore:Skipping serialization")


def broken() -> str:
    raise RuntimeError("Down")


async def confirm(ctx: Context) -> str:
    asking = InputRequiredEvent(prefix="Sure?")
    return (await ctx.wait_for_event(HumanResponseEvent, waiter_id="sure", waiter_event=asking)).response


class Counter(BaseTool):
    metadata = ToolMetadata(name="count", description="Counts its calls.")
    calls = 0

    def __call__(self, input):
        self.calls += 1
        return ToolOutput("count", str(self.calls), raw_input={}, raw_output=self.calls)


@pytest.fixture
def selector(tmp_path):
    sign_off = FunctionTool.from_defaults(lambda: "Bye", name="sign_off", return_direct=True)
    return ToolSelector(
        [*TOOLS, broken, confirm, sign_off, Counter()],
        embedder=None,
        allow=lambda tool, _: tool.id != "book_flight",
        policy=BindingPolicy(search_tool=True),
        usage_log=tmp_path / "usage.jsonl",
    )


async def test_only_catalog_tools_that_ran_are_recorded(build, selector):
    def own() -> str:
        return "ok"

    llm = ScriptedLLM(
        call("search_tools", query="weather"),
        call("book_flight", origin="a", destination="b"),
        call("unknown"),
        call("refund_order"),
        call("broken"),
        call("own"),
        call("count", input="a"),
        call("count", input="a"),
        call("sign_off"),
    )
    assert str(await build(llm, selector, tools=[own]).run("count twice")) == "Bye"
    assert llm.results[-2:] == ["1", "2"]
    assert list(selector.usage_log) == [("count twice", ["count", "sign_off"])]


async def test_each_turn_of_a_conversation_is_a_pair(build, selector):
    weather = [call("get_weather", city="Oslo"), "Sunny."]
    agent = build(ScriptedLLM(*weather, *weather, "Which?", call("refund_order", order_id=7)), selector)
    context, memory = Context(agent), Memory.from_defaults()
    for request in ("weather", "weather", "refund it", "number 7"):
        await agent.run(request, ctx=context, memory=memory)
    expected = [*[("weather", ["get_weather"])] * 2, ("refund it\nnumber 7", ["refund_order"])]
    assert list(selector.usage_log) == expected


async def test_concurrent_runs_with_the_same_text_stay_apart(build, selector):
    scripts = [
        [call("get_weather", city="Oslo"), call("send_email", to="Sam")],
        [call("read_ticket", number=1), call("play_song", title="Help")],
    ]
    await asyncio.gather(*(build(ScriptedLLM(*script), selector).run("the usual") for script in scripts))
    assert sorted(selector.usage_log) == [
        ("the usual", ["get_weather", "send_email"]),
        ("the usual", ["read_ticket", "play_song"]),
    ]


async def test_a_turn_that_is_saved_and_resumed_is_one_pair(build, selector):
    handler = build(ScriptedLLM(call("get_weather", city="Oslo"), call("confirm")), selector).run("go")
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            break
    saved, memory = handler.ctx.to_dict(), await handler.ctx.store.get("memory")
    await handler.cancel_run()
    assert list(selector.usage_log) == [("go", ["get_weather"])]
    agent = build(ScriptedLLM(), selector)
    handler = agent.run(ctx=Context.from_dict(agent, saved))
    await handler.ctx.store.set("memory", memory)
    handler.ctx.send_event(HumanResponseEvent(response="yes"))
    await handler
    assert list(selector.usage_log) == [("go", ["get_weather", "confirm"])]


async def test_a_failing_write_is_a_warning(build, selector, caplog):
    selector.usage_log.path.mkdir()
    llm = ScriptedLLM(call("get_weather", city="Oslo"))
    await build(llm, selector).run("weather")
    assert llm.results == ["Sunny in Oslo"]
    assert "usage.jsonl: cannot be written" in caplog.text
