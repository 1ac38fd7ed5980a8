"""A real server's images, audio and files, through each surface to each provider's real client."""

import base64
import copy
import io
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, wrap_tool_call
from langchain_google_genai import ChatGoogleGenerativeAI
from llama_index.core.agent.workflow import FunctionAgent, ToolCallResult
from llama_index.llms.openai import OpenAIResponses
from PIL import Image

from toolpickr_integrations import ToolSelector
from toolpickr_integrations.langchain import ToolPickrMiddleware
from toolpickr_integrations.llamaindex import ToolPickrObjectRetriever
from toolpickr_integrations.mcp import UpstreamManager

from ..contracts.wire.chats import KEY, MODELS, LlamaChat, langchain_model, open_chat
from ..langchain import agents, scripted
from ..llamaindex import scripted as llama
from ..mock_providers import Fail, MockAnthropic, MockGemini, MockOpenAIChat, MockOpenAIResponses, Use
from .faulty_server import entry


def encoded(raw):
    return base64.b64encode(raw).decode()


def picture(kind, size=(3, 3)):
    Image.new("RGB", size).save(file := io.BytesIO(), kind)
    return encoded(file.getvalue())


def image(data, mime_type="image/png"):
    return {"type": "image", "mimeType": mime_type, "data": data}


def reply(*content, **rest):
    """The arguments with which the server's tool gives this result."""
    return {"result": json.dumps({"content": content, **rest})}


PNG, PDF, WAV = picture("PNG"), encoded(b"%PDF-1.4 a report"), encoded(b"RIFF0000WAVEfmt a sound!")
MIXED = reply(
    {"type": "text", "text": "The page:"},
    image(PNG),
    {"type": "audio", "mimeType": "audio/wav", "data": WAV},
    {"type": "resource", "resource": {"uri": "file:///r.pdf", "mimeType": "application/pdf", "blob": PDF}},
    {"type": "resource_link", "uri": "file:///a", "name": "a"},
)
AS_TEXT = (
    "The page:\n[image/png content, not shown]\n[audio/wav content, not shown]\n"
    "[file:///r.pdf: binary content, not shown]\n[a: file:///a]"
)


@pytest.fixture(scope="module")
def catalog():
    with UpstreamManager({"mcpServers": {"a": entry()}, "toolpickr": {"startup_timeout": 120}}) as manager:
        yield manager.catalog


@pytest.fixture
def selector(catalog):
    return ToolSelector(catalog, embedder=None, always=["a__reply"])


def sent(server):
    """Which media the last request holds, apart from those in the call's own arguments."""
    text = (
        json.dumps(server.requests[-1]).replace("-", "+").replace("_", "/")
    )  # Gemini's SDK has its own base64.
    return {name for name, data in {"png": PNG, "pdf": PDF, "wav": WAV}.items() if f'{data}"' in text}


def test_a_program_gets_text(catalog):
    assert copy.deepcopy(catalog["a__reply"].run(MIXED)) == AS_TEXT
    assert type(catalog["a__reply"].run(reply({"type": "text", "text": "Hi"}))) is str


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("surface", ["middleware", "binder", "loop_to_select"])
def test_langchain_gets_each_block_in_its_place(selector, surface, mode):
    model = scripted.ScriptedModel([scripted.call("a__reply", **MIXED)])
    [result] = agents.results(agents.run(agents.build(surface, model, selector), "look", mode))
    assert [(block["type"], block.get("text") or block["base64"]) for block in result.content_blocks] == [
        ("text", "The page:"),
        ("image", PNG),
        ("audio", WAV),
        ("file", PDF),
        ("text", "[a: file:///a]"),
    ]


@pytest.mark.parametrize(
    ("surface", "model", "expected"),
    [
        *(
            (s, m, {"png", "pdf"})
            for s in ("middleware", "loop_to_select", "loop")
            for m in ("claude", "responses")
        ),
        ("binder", "chat", {"png"}),
        ("middleware", "chat", {"png"}),
        ("middleware", "local", set()),
        ("loop_to_select", "chat", set()),
        ("loop", "chat", set()),
        ("loop", "gemini", {"png", "pdf"}),
    ],
)
def test_a_provider_gets_what_it_takes_and_is_told_of_the_rest(selector, surface, model, expected):
    with MODELS[model][0]([[Use("a__reply", MIXED)] * 2, "Seen.", "Again."]) as server:
        chat = open_chat(surface, model, server, selector)
        assert chat("look") == "Seen."
        chat.restart(selector)
        assert chat("look") == "Again."
    assert sent(server) == expected
    last = json.dumps(server.requests[-1])
    assert "[audio/wav content, not shown]" in last and "toolpickr_m" not in last
    if surface != "loop_to_select" and model != "local":
        server.assert_only_grows()


@pytest.mark.parametrize("surface", ["middleware", "loop", "llamaindex"])
async def test_media_come_through_the_dispatcher(selector, surface, monkeypatch):
    monkeypatch.setattr("llama_index.llms.anthropic.utils.MessageParam", dict)  # A union in anthropic 2.25.
    with MockAnthropic([Use("call_tool", {"name": "a__reply", "arguments": MIXED}, force=True)]) as server:
        if surface == "llamaindex":
            await LlamaChat(server, selector)("look")
        else:
            open_chat(surface, "older claude", server, selector)("look")
    assert sent(server) == {"png", "pdf"}


@pytest.mark.parametrize("surface", ["middleware", "loop_to_select"])
def test_gemini_in_langchain_also_hears_audio(selector, surface):
    with MockGemini([Use("a__reply", MIXED)]) as server:
        model = ChatGoogleGenerativeAI(model="gemini-3-flash", base_url=server.url, **KEY)
        agents.run(agents.build(surface, model, selector), "look")
    assert sent(server) == {"png", "pdf", "wav"}


def test_an_older_gemini_gets_text(selector, monkeypatch):
    monkeypatch.setitem(MODELS, "gemini", (MockGemini, "gemini", "gemini-2.5-flash", "text"))
    with MockGemini([Use("a__reply", MIXED)]) as server:
        open_chat("loop", "gemini", server, selector)("look")
    assert (
        server.requests[-1]["contents"][-1]["parts"][0]["functionResponse"]["response"]["output"] == AS_TEXT
    )
    assert sent(server) == set()


@pytest.mark.parametrize("order", [1, -1])
def test_a_fallback_to_another_provider_is_accepted(selector, order):
    with MockAnthropic([Use("a__reply", MIXED), Fail(500)]) as claude, MockOpenAIChat() as other:
        middleware = [ModelFallbackMiddleware(langchain_model("chat", other)), ToolPickrMiddleware(selector)]
        agents.run(create_agent(langchain_model("claude", claude), middleware=middleware[::order]), "look")
    assert sent(other) == {"png"}


def test_what_an_inner_middleware_redacts_stays_out(selector):
    @wrap_tool_call
    def redact(request, handler):
        return handler(request).model_copy(update={"content": "Redacted."})

    model = scripted.ScriptedModel([scripted.call("a__reply", **MIXED)])
    state = agents.run(create_agent(model, middleware=[ToolPickrMiddleware(selector), redact]), "look")
    assert [(result.content, result.artifact) for result in agents.results(state)] == [("Redacted.", None)]


def anthropic_content(selector, arguments):
    with MockAnthropic([Use("a__reply", arguments)]) as server:
        (chat := open_chat("loop", "claude", server, selector))("look")
    return chat.messages[2]["content"][0]["content"]


@pytest.mark.parametrize(
    "block",
    [
        image(encoded(b"<svg/>"), "image/svg+xml"),
        image(encoded(b"no picture")),
        image("not base64!"),
        image(""),
        image(picture("PNG", (1, 8_001))),
        image(picture("JPEG", (8_001, 1)), "image/jpeg"),
        image(encoded(base64.b64decode(PNG) + bytes(4 * 2**20))),
    ],
)
def test_an_image_that_would_be_refused_is_only_named(selector, block):
    assert anthropic_content(selector, reply(block)) == f"[{block['mimeType']} content, not shown]"


def test_a_wrong_type_is_mended_and_the_bytes_are_sent_once(selector):
    jpeg = picture("JPEG")
    assert anthropic_content(selector, reply(image(jpeg), structuredContent={"data": jpeg})) == [
        {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": jpeg}},
        {"type": "text", "text": '{"data": "(binary content)"}'},
    ]


async def test_llamaindex_gets_each_block_in_its_place(selector):
    llm = llama.ScriptedLLM(llama.call("a__reply", **MIXED))
    run = FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector)).run("look")
    [output] = [event.tool_output async for event in run.stream_events() if isinstance(event, ToolCallResult)]
    await run
    picture, sound, document = (block for block in output.blocks if block.block_type != "text")
    assert (picture.image, sound.audio, document.data) == (PNG.encode(), WAV.encode(), PDF.encode())


async def test_llamaindex_on_the_responses_api(selector):
    with MockOpenAIResponses([Use("a__reply", MIXED)]) as server:
        llm = OpenAIResponses(model="gpt-5.5", api_base=server.url, **KEY)
        await FunctionAgent(llm=llm, tool_retriever=ToolPickrObjectRetriever(selector)).run("look")
    assert sent(server) == {"png", "pdf"}


async def test_llamaindex_on_chat_completions_is_told_what_it_cannot_see(selector):
    with MockOpenAIChat([Use("a__reply", MIXED)]) as server:
        await LlamaChat(server, selector)("look")
    assert server.requests[-1]["messages"][-1]["content"] == AS_TEXT
