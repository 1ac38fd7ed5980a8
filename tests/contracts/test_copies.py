"""Whatever holds a catalog can be deep-copied and pickled, and the copy goes its own way."""

import copy
import pickle
import threading

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool

from toolpickr_integrations import Catalog, Tool, ToolPickr, ToolRegistry, ToolSelector
from toolpickr_integrations.errors import ModelError
from toolpickr_integrations.langchain import (
    DynamicToolBinder,
    ToolExecutorNode,
    ToolPickrMiddleware,
    ToolPickrRetriever,
    ToolSearchRetriever,
    ToolSelectorNode,
)
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.providers import AnthropicToolSearch, Conversation, OpenAIToolSearch


def get_weather(city: str) -> str:
    """Get the weather forecast."""
    return city


def drop_table() -> None:
    """Delete a table."""


def feed_zebra() -> str:
    """Feed the zebra."""
    return "fed"


def harmless(tool, context):
    return tool.id != "drop_table"


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


def used_selector():
    registry = ToolRegistry([get_weather, drop_table], allow=harmless)
    selector = ToolSelector(registry, k=2, namespaces=[None], navigator="beam", cache_dir=None)
    selector.learn([("is it sunny", ["get_weather"])])
    selector.prepare()
    selector.select("umbrella?")
    selector.browse()
    return selector


HOLDERS = {
    "middleware": ToolPickrMiddleware,
    "binder": lambda selector: DynamicToolBinder(FakeListChatModel(responses=["hi"]), selector),
    "selector node": ToolSelectorNode,
    "executor": ToolExecutorNode,
    "retriever": ToolPickrRetriever,
    "search retriever": ToolSearchRetriever,
    "llamaindex": ToolPickrObjectRetriever,
    "conversation": lambda selector: Conversation(selector, "openai-chat"),
    "anthropic": AnthropicToolSearch,
    "openai": OpenAIToolSearch,
    "pickr": lambda selector: ToolPickr(catalog=selector.catalog, allow=harmless),
}
both = pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])


@both
@pytest.mark.parametrize("holder", HOLDERS)
def test_a_copy_keeps_its_rules_and_goes_its_own_way(holder, duplicate):
    original = HOLDERS[holder](used_selector())
    selector = duplicate(original).selector
    selector.catalog.add(feed_zebra)
    assert selector.select("my striped horse is hungry").ids[0] == "feed_zebra"
    assert "drop_table" not in selector.select("delete a table").ids
    assert "feed_zebra" in str(selector.browse())
    assert selector in selector.catalog._selectors
    assert "feed_zebra" not in original.selector.catalog


@both
def test_a_copy_of_an_executor_runs_its_own_catalog(duplicate):
    executor = duplicate(ToolExecutorNode(used_selector()))
    executor.selector.catalog.add(feed_zebra)
    call = AIMessage("", tool_calls=[{"name": "feed_zebra", "args": {}, "id": "1"}])
    assert executor.invoke({"messages": [call]})["messages"][0].content == "fed"


@both
def test_a_middleware_keeps_the_hooks_that_it_was_given(duplicate):
    tool = StructuredTool(name="a", description="A.", args_schema={}, func=feed_zebra, return_direct=True)
    middleware = ToolPickrMiddleware([tool], embedder=None)
    assert type(duplicate(middleware)) is type(middleware) is not ToolPickrMiddleware


class Client:
    def __init__(self, resource):
        self.resource = resource

    def ping(self) -> int:
        """Ping."""
        return id(self)


@pytest.mark.parametrize("wrap", [lambda method: method, StructuredTool.from_function])
def test_a_handler_is_shared_only_if_it_cannot_be_copied(wrap):
    for client, shared in ((Client(threading.Lock()), True), (Client([]), False)):
        middleware = ToolPickrMiddleware([wrap(client.ping)], embedder=None)
        assert (copy.deepcopy(middleware).selector.catalog["ping"].run({}) == id(client)) is shared


def test_a_copy_shares_the_model_and_embeds_nothing_again():
    sent = []
    selector = ToolSelector(
        [get_weather], embedder=lambda texts: sent.extend(texts) or [[1.0]] * len(texts), cache_dir=None
    )
    selector.prepare(progress=False)
    sent.clear()
    copy.deepcopy(selector).select("rain")
    assert sent == ["rain"]


def test_a_pickle_holds_no_key_from_the_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "very-secret")
    selector = ToolSelector(Catalog(), embedder="openai/text-embedding-3-small")
    assert b"very-secret" not in pickle.dumps(selector)
    pickled(selector)


def test_a_key_that_was_passed_is_never_pickled(monkeypatch):
    pickr = ToolPickr("openai/text-embedding-3-small", "very-secret")
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    copy.deepcopy(pickr)
    with pytest.raises(TypeError, match="Set OPENAI_API_KEY"):
        pickle.dumps(pickr)
    monkeypatch.setenv("OPENAI_API_KEY", "very-secret")
    assert b"very-secret" not in pickle.dumps(pickr)


API_KEY = "very-secret"


def embed_with_key(texts):
    raise ValueError(f"{API_KEY} has expired")


def test_a_functions_key_is_not_pickled_and_is_still_struck_from_errors():
    data = pickle.dumps(ToolSelector([get_weather], embedder=embed_with_key, cache_dir=None))
    assert b"very-secret" not in data
    with pytest.raises(ModelError, match=r"\*\*\* has expired"):
        pickle.loads(data).prepare(progress=False)


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_copy_goes_on_sharing_a_shared_catalog(open_replica, in_memory):
    catalog = open_replica(in_memory=in_memory)
    catalog.add_all([get_weather, Tool(name="pay")])
    middleware = ToolPickrMiddleware(ToolSelector(catalog, usage_log=catalog.usage_log))
    middleware.selector.select("umbrella?")
    selector = copy.deepcopy(middleware).selector
    catalog.add(feed_zebra)
    selector.learn([("xyzzy", ["pay"])])
    assert selector.select("feed the zebra").ids[0] == "feed_zebra"
    assert middleware.selector.select("xyzzy").ids[0] == "pay"
    with pytest.raises(TypeError, match="Open one in each process"):
        pickle.dumps(catalog)
