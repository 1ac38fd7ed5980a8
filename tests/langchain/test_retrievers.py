import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolSearchMiddleware
from langchain.tools import tool
from langchain_tests.integration_tests import RetrieversIntegrationTests
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from tests.langchain.agents import results, run
from tests.langchain.scripted import ScriptedModel, call
from tests.sample_tools import TOOLS
from toolpickr_integrations import ToolSelector
from toolpickr_integrations.errors import ConfigurationError
from toolpickr_integrations.langchain import ToolPickrRetriever, ToolSearchRetriever

ORIGINALS = [tool(function) for function in TOOLS]


class TestStandardSuite(RetrieversIntegrationTests):
    retriever_constructor = ToolPickrRetriever
    retriever_query_example = "refund an order"

    @property
    def retriever_constructor_params(self):
        return {"selector": ToolSelector(TOOLS)}


def test_documents_are_plain_data_and_lead_back_to_the_original_tools():
    retriever = ToolPickrRetriever.from_tools(ORIGINALS, k=2, tags=["tools"], cache_dir=None)
    documents = retriever.invoke("refund an order")
    assert documents[0].id == "refund_order"
    assert json.loads(json.dumps(documents[0].metadata))["score"] > documents[1].metadata["score"]
    stored = JsonPlusSerializer().loads_typed(JsonPlusSerializer().dumps_typed(documents))
    assert retriever.to_tools(stored)[0] is ORIGINALS[2]
    retriever.selector.catalog.remove("refund_order")
    assert [each.name for each in retriever.to_tools(documents)] == [documents[1].id]


async def test_the_context_comes_from_the_config():
    retriever = ToolPickrRetriever.from_tools(TOOLS, allow=lambda tool, context: tool.id == context)
    config = {"configurable": {"context": "send_email"}}
    for documents in (retriever.invoke("refund", config), await retriever.ainvoke("refund", config, k=1)):
        assert [document.id for document in documents] == ["send_email"]
    assert retriever.invoke("refund") == []


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        (lambda: ToolPickrRetriever(selector=TOOLS, top_k=1), "top_k"),
        (lambda: ToolPickrRetriever(selector=TOOLS, k=0), "at least 1"),
        (lambda: ToolPickrRetriever.from_tools(TOOLS, embeder=None), "embeder"),
        (lambda: ToolPickrRetriever(selector=TOOLS).invoke("refund", top_k=1), "top_k"),
        (lambda: ToolPickrRetriever(selector=TOOLS).invoke("refund", k=0), "at least 1"),
        (lambda: ToolSearchRetriever(top_k=1), "top_k"),
        (lambda: ToolSearchRetriever(ToolSelector(TOOLS), embedder=None), "embedder"),
    ],
)
def test_a_mistake_raises(mistake, named):
    with pytest.raises((ConfigurationError, TypeError), match=named):
        mistake()


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainBetaWarning")
def test_it_ranks_inside_langchains_tool_search(mode):
    model = ScriptedModel(
        [call("tool_search", query="give the money back"), call("refund_order", order_id=1)]
    )
    search = ToolSearchMiddleware(retriever=ToolSearchRetriever(k=1), searchable_tools=ORIGINALS)
    state = run(create_agent(model, ORIGINALS, middleware=[search]), "help", mode)
    assert model.bound[1] == ["tool_search", "refund_order"]
    assert results(state)[1].text == "Refunded order 1"


def test_tool_search_follows_the_tools_that_each_call_offers():
    def named(name, description):
        return tool(name, description=description)(lambda: "")

    retriever = ToolSearchRetriever(k=1, embedder=None)
    mail, post = named("a.send", "Send mail"), named("b", "Отправить письмо")
    assert retriever.retrieve("mails", [mail, post], None)[0].tool is mail
    assert retriever.retrieve("письмо", [mail, post], None)[0].tool is post
    changed = named("b", "Send mail")
    assert [hit.tool for hit in retriever.retrieve("mails", [changed], None)] == [changed]
    assert retriever.retrieve("письмо", [changed], None) == []
    assert len(retriever.selector.catalog) == 2  # An absent tool stays indexed, but is not found.


def test_tool_search_with_a_selector_finds_only_what_is_offered_and_warns_of_the_rest(caplog):
    stranger = tool("stranger", description="Refund.")(lambda: "")
    hits = ToolSearchRetriever(ToolSelector(TOOLS)).retrieve("refund", [ORIGINALS[0], stranger], None)
    assert [hit.tool.name for hit in hits] == ["get_weather"]
    assert "stranger" in caplog.text
