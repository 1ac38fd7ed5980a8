"""Every surface gives a search its prerequisites, checks arguments alike, and outlives its usage log.

A driver makes one search and then one call, as a model would, and returns the text of the two results.
"""

import asyncio
import json
from typing import Annotated

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from mcp import Client
from pydantic import BaseModel, Field

from tests.langchain import agents, scripted
from tests.llamaindex.scripted import ScriptedLLM, call
from tests.sample_tools import TOOLS
from toolpickr_integrations import Catalog, Tool, ToolPickr, ToolRegistry, ToolSelector, UsageLog
from toolpickr_integrations.errors import DatabaseError, FileFormatError
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.mcp import create_server
from toolpickr_integrations.providers import AnthropicToolSearch, Conversation, OpenAIToolSearch

REQUEST = "settle the basket"
HISTORY = [{"role": "user", "content": REQUEST}]
SEARCH = {"type": "tool_use", "id": "s", "name": "search_tools", "input": {"query": REQUEST}}


class Order(BaseModel):
    id: int


class Shop:
    """`check_out` needs `log_in`, which shares no word with the request."""

    def __init__(self, usage_log=None, edited=False):
        self.ran, self.usage_log = [], usage_log

        def check_out(order: Order, amount: Annotated[int, Field(le=100)] = 1):
            """Settle the basket."""
            self.ran.append((order, amount))
            return "paid"

        tool = Tool(name="check_out", handler=check_out, depends_on=["log_in"])
        if edited:
            properties = tool.parameters["properties"]
            amount = {**properties["amount"], "description": "In euros.", "maximum": 10}
            tool = tool.replace(
                parameters={**tool.parameters, "properties": {**properties, "amount": amount}}
            )
        self.catalog = Catalog([tool, Tool(name="log_in", description="Authenticate."), *TOOLS])

    def selector(self):
        return ToolSelector(self.catalog, k=1, embedder=None, usage_log=self.usage_log)

    def pickr(self, **options):
        return ToolPickr(None, top_k=1, catalog=self.catalog, usage_log=self.usage_log, **options)


def use(arguments):
    return {"type": "tool_use", "id": "c", "name": "check_out", "input": arguments}


def langgraph(surface):
    def drive(shop, arguments):
        script = [scripted.call("search_tools", query=REQUEST), scripted.call("check_out", **arguments)]
        agent = agents.build(surface, scripted.ScriptedModel(script), shop.selector())
        return agents.texts(agents.run(agent, REQUEST))

    return drive


def llamaindex(shop, arguments):
    async def run():
        await FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(shop.selector())).run(REQUEST)

    llm = ScriptedLLM(call("search_tools", query=REQUEST), call("check_out", **arguments))
    asyncio.run(run())
    return llm.results


def own_loop(search):
    def drive(shop, arguments):
        options = {"selector": search(shop.selector()), "history": HISTORY}
        results = ToolRegistry(shop.catalog).execute_tool_calls([SEARCH, use(arguments)], **options)
        return list(map(str, results.values()))

    return drive


def conversation(shop, arguments):
    held, messages, results = Conversation(shop.selector(), "anthropic"), list(HISTORY), []
    for block in (SEARCH, use(arguments)):
        held.prepare(messages)
        messages += held.answer([block])
        results.append(json.dumps(messages[-1]))
    return results


def meta_tool(shop, arguments):
    pickr = shop.pickr(auto_execute=True)
    calls = [
        {"action": "search", "queries": [REQUEST]},
        {"action": "execute", "tool_name": "check_out", "tool_arguments": arguments},
    ]
    results = [pickr.handle_tool_call(each, history=HISTORY) for each in calls]
    return [result.error or json.dumps(result.data) for result in results]


def through_proxy(shop, *calls):
    async def run():
        async with Client(create_server(shop.selector())) as client:
            return [(await client.call_tool(*each)).content[0].text for each in calls]

    return asyncio.run(run())


def proxy(shop, arguments):
    execute = {"tool_id": "check_out", "arguments": arguments}
    return through_proxy(shop, ("tool_search", {"queries": [REQUEST]}), ("tool_execute", execute))


SURFACES = {
    **{surface: langgraph(surface) for surface in agents.SURFACES},
    **{surface.__name__: surface for surface in (llamaindex, conversation, meta_tool, proxy)},
    "registry": own_loop(lambda selector: selector),
    "anthropic_search": own_loop(AnthropicToolSearch),
    "openai_search": own_loop(OpenAIToolSearch),
}
every_surface = pytest.mark.parametrize("drive", SURFACES.values(), ids=list(SURFACES))
either_schema = pytest.mark.parametrize("edited", [False, True], ids=["own_schema", "edited_schema"])
ACCEPTED = [({"order": {"id": "3"}, "amount": "7"}, 7), ({"order": {"id": 3}, "amount": None}, 1)]
REFUSED = [{"order": {"id": 3}, "amount": "seven"}, {"order": {"id": 3}, "amount": "101"}, {"amount": 7}]


@every_surface
def test_a_search_gives_the_prerequisites(drive):
    found, _ = drive(Shop(), {"order": {"id": 3}})
    assert found.index("check_out") < found.index("log_in")


def test_toolpickr_gives_the_prerequisites_as_cards_and_as_definitions():
    pickr = Shop().pickr(cards=True)
    cards = pickr.handle_tool_call({"action": "search", "queries": REQUEST}).data["available_tools"]
    assert [card["id"] for card in cards] == ["check_out", "log_in"]
    assert [tool["name"] for tool in pickr.execute_search_tool(REQUEST)] == ["check_out", "log_in"]


def test_queries_sent_as_json_text_are_a_list():
    shop, queries = Shop(), json.dumps([REQUEST, "weather"])
    (found,) = through_proxy(shop, ("tool_search", {"queries": queries}))
    assert [each["tools"][0]["id"] for each in json.loads(found)["results"]] == ["check_out", "get_weather"]
    listed = shop.pickr().handle_tool_call({"action": "search", "queries": queries}).data["available_tools"]
    assert [tool["name"] for tool in listed] == ["check_out", "get_weather", "log_in"]


@every_surface
@either_schema
@pytest.mark.parametrize(("arguments", "amount"), ACCEPTED)
def test_nulls_are_dropped_and_type_hints_convert(drive, edited, arguments, amount):
    shop = Shop(edited=edited)
    assert "paid" in drive(shop, arguments)[1]
    assert shop.ran == [(Order(id=3), amount)]


@every_surface
@pytest.mark.parametrize(
    ("edited", "arguments"),
    [*((False, each) for each in REFUSED), (True, {"order": {"id": 3}, "amount": "11"})],
)
def test_wrong_arguments_are_refused_before_the_handler_runs(drive, edited, arguments):
    shop = Shop(edited=edited)
    assert "Invalid arguments for tool 'check_out'" in drive(shop, arguments)[1]
    assert shop.ran == []


@either_schema
def test_a_call_that_toolpickr_hands_back_gets_the_same_checks(edited):
    def handed_back(arguments):
        call = {"action": "execute", "tool_name": "check_out", "tool_arguments": arguments}
        return shop.pickr().handle_tool_call(call).data.get("tool_arguments")

    shop = Shop(edited=edited)
    expected = [{"order": {"id": 3}, "amount": 7}, {"order": {"id": 3}}]
    assert [handed_back(arguments) for arguments, _ in ACCEPTED] == expected
    assert (list(map(handed_back, REFUSED)), shop.ran) == ([None] * 3, [])


@every_surface
@pytest.mark.parametrize("error", [DatabaseError, FileFormatError, RuntimeError])
def test_a_failing_usage_log_does_not_fail_a_call_that_ran(drive, error, tmp_path):
    tried = []

    class FailingLog(UsageLog):
        def record(self, messages, tool_id, *, turn=None):
            tried.append(tool_id)
            raise error("the log is down")

    shop = Shop(FailingLog(tmp_path / "usage.jsonl"))
    _, result = drive(shop, {"order": {"id": 3}})
    assert "paid" in result and "down" not in result
    assert (len(shop.ran), set(tried)) == (1, {"check_out"})  # The binder records too; a log counts it once.
