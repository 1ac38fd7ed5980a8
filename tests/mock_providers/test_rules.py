"""Each rule of the mock providers can fail, and good requests pass, through the providers' own SDKs."""

import json

import anthropic
import openai
import pytest
from google import genai

from . import Fail, MockAnthropic, MockGemini, MockOpenAIChat, MockOpenAIResponses, Use
from .anthropic_messages import INLINE_TOOLS

OBJECT = {"type": "object", "properties": {}}
HELLO = {"role": "user", "content": "Hello"}
ANSWER = {"role": "assistant", "content": "Hi"}
DEFINITION = '{"name":"get_time","description":"Tell the time."}'
ERRORS = (anthropic.APIStatusError, openai.APIStatusError, genai.errors.APIError)


class Client:
    """Drives one provider through its SDK. `send` returns the history items that replay the reply."""

    hello = HELLO

    def __init__(self, server):
        self.server = server

    def refused(self, reason, history, tools=None, **options):
        accepted = len(self.server.requests)
        with pytest.raises(ERRORS, match=reason) as caught:
            self.send(history, tools, **options)
        assert "400" in str(caught.value)
        assert reason in self.server.refusals[-1]
        assert len(self.server.requests) == accepted

    def run(self, tools, *, result="ok", stream=False):
        """Run a tool loop to its end. Return the history, and the name and arguments of each call."""
        history, made = [self.hello], []
        while True:
            history += (reply := self.send(history, tools, stream=stream))
            if not (calls := self.calls(reply)):
                return history, made
            made += [call[1:] for call in calls]
            history += self.results(calls, result)


class Claude(Client):
    mock = MockAnthropic

    def tool(self, name, schema=OBJECT):
        return {"name": name, "input_schema": schema}

    def addition(self, *tools):
        tools = [{"type": "tool_definition", "definition": tool} for tool in tools]
        return {"role": "system", "content": [{"type": "tool_addition", "tool": tool} for tool in tools]}

    def send(self, history, tools=None, stream=False, model="claude-opus-5-6", betas=(INLINE_TOOLS,), **more):
        more |= {"model": model, "max_tokens": 9, "messages": history, "tools": tools or anthropic.omit}
        with anthropic.Anthropic(base_url=self.server.url, api_key="x", max_retries=0) as sdk:
            if stream:
                with sdk.beta.messages.stream(betas=list(betas), **more) as events:
                    reply = events.get_final_message()
            else:
                reply = sdk.beta.messages.create(betas=list(betas), **more)
        return [
            {"role": "assistant", "content": [block.to_dict(exclude_none=True) for block in reply.content]}
        ]

    def calls(self, reply):
        return [(b["id"], b["name"], b["input"]) for b in reply[0]["content"] if b["type"] == "tool_use"]

    def results(self, calls, text):
        content = [{"type": "tool_result", "tool_use_id": call[0], "content": text} for call in calls]
        return [{"role": "user", "content": content}]


class Chat(Client):
    mock = MockOpenAIChat

    def tool(self, name, schema=OBJECT, **more):
        return {"type": "function", "function": {"name": name, "parameters": schema, **more}}

    def send(self, history, tools=None, stream=False, **more):
        more |= {"model": "gpt-5.5", "messages": history, "tools": openai.omit if tools is None else tools}
        with openai.OpenAI(base_url=self.server.url, api_key="x", max_retries=0) as sdk:
            if stream:
                with sdk.chat.completions.stream(**more) as events:
                    reply = events.get_final_completion()
            else:
                reply = sdk.chat.completions.create(**more)
        return [reply.choices[0].message.to_dict(exclude_none=True)]

    def calls(self, reply):
        calls = reply[0].get("tool_calls", [])
        return [(c["id"], c["function"]["name"], json.loads(c["function"]["arguments"])) for c in calls]

    def results(self, calls, text):
        return [{"role": "tool", "tool_call_id": call[0], "content": text} for call in calls]


class Responses(Client):
    mock = MockOpenAIResponses

    def tool(self, name, schema=OBJECT, **more):
        return {"type": "function", "name": name, "parameters": schema, **more}

    def addition(self, *tools):
        return {"type": "additional_tools", "role": "developer", "tools": list(tools)}

    def send(self, history, tools=None, stream=False, model="gpt-5.5", **more):
        more |= {"model": model, "input": history, "tools": openai.omit if tools is None else tools}
        with openai.OpenAI(base_url=self.server.url, api_key="x", max_retries=0) as sdk:
            if stream:
                with sdk.responses.stream(**more) as events:
                    reply = events.get_final_response()
            else:
                reply = sdk.responses.create(**more)
        return [item.to_dict(exclude_none=True, warnings=False) for item in reply.output]

    def calls(self, reply):
        return [(c["call_id"], c["name"], json.loads(c["arguments"])) for c in reply if "call_id" in c]

    def results(self, calls, text):
        return [{"type": "function_call_output", "call_id": call[0], "output": text} for call in calls]


class Gemini(Client):
    mock = MockGemini
    hello = genai.types.UserContent("Hello")

    def tool(self, name, schema=OBJECT):
        return {"function_declarations": [{"name": name, "parameters_json_schema": schema}]}

    def send(self, history, tools=None, stream=False):
        request = {"model": "gemini-3-flash", "contents": history, "config": {"tools": tools}}
        with genai.Client(api_key="x", vertexai=False, http_options={"base_url": self.server.url}) as sdk:
            models = sdk.models
            [reply] = (
                models.generate_content_stream(**request) if stream else [models.generate_content(**request)]
            )
        return [reply.candidates[0].content]

    def calls(self, reply):
        return [(c.id, c.name, c.args) for part in reply[0].parts if (c := part.function_call)]

    def results(self, calls, text):
        parts = [{"function_response": {"name": call[1], "response": {"output": text}}} for call in calls]
        return [{"role": "user", "parts": parts}]


@pytest.fixture
def api(request):
    with request.param.mock() as server:
        yield request.param(server)


def on(*clients):
    return pytest.mark.parametrize("api", clients or [Claude, Chat, Responses, Gemini], indirect=True)


def with_property(key, schema):
    return {"type": "object", "properties": {key: schema}}


@on()
@pytest.mark.parametrize("stream", [False, True])
def test_a_good_loop_passes(api, stream):
    api.server.script += [[Use("a", {"x": 1}), Use("b")], Use("unknown", force=True), "All is well."]
    history, calls = api.run([api.tool("a"), api.tool("b")], stream=stream)
    assert calls == [("a", {"x": 1}), ("b", {}), ("unknown", {})]
    assert "All is well." in str(history[-1])
    assert api.server.declared(api.server.requests[-1]) == ["a", "b"]
    api.server.assert_only_grows()


@on()
@pytest.mark.parametrize(("kind", "arguments"), [("object", {"x": 1}), ("string", '{"x": 1}')])
def test_a_hidden_tool_is_searched_for_and_dispatched(api, kind, arguments):
    api.server.script += [Use("get_time", {"x": 1})]
    tools = [api.tool("search_tools"), api.tool("call_tool", with_property("arguments", {"type": kind}))]
    _, calls = api.run(tools, result=DEFINITION)
    assert calls == [
        ("search_tools", {"query": "get time"}),
        ("call_tool", {"name": "get_time", "arguments": arguments}),
    ]
    assert api.server.in_text(api.server.requests[1]) == ["get_time"]


@on()
@pytest.mark.parametrize(("tool", "searches"), [("search_tools", 1), ("call_tool", 0)])
def test_the_model_gives_up(api, tool, searches):
    api.server.script += [Use("get_time")]
    history, _ = api.run([api.tool(tool)])
    assert "I cannot reach get_time" in str(history[-1])
    assert (api.server.searches, api.server.script) == (searches, [])


@on()
def test_a_scripted_failure_is_no_refusal(api):
    api.server.script += [Fail(503)]
    with pytest.raises(ERRORS, match="503"):
        api.send([api.hello])
    assert "Done." in str(api.send([api.hello]))
    assert not api.server.refusals


@on()
def test_names_and_unanswered_calls(api):
    api.refused("does not match", [api.hello], [api.tool("a b")])
    api.refused("declared twice", [api.hello], [api.tool("a"), api.tool("a")])
    api.server.script += [[Use("a", force=True), Use("b", force=True)]]
    reply = api.send([api.hello])
    reason = {Claude: "without tool_result", Gemini: "do not match"}.get(type(api), "no tool output")
    for rest in ([], [api.hello], api.results(api.calls(reply)[:1], "ok")):
        api.refused(reason, [api.hello, *reply, *rest])


@on()
def test_only_grows_notices_a_change(api):
    other = (
        {"role": "user", "parts": [{"text": "Hey"}]}
        if isinstance(api, Gemini)
        else {**HELLO, "content": "Hey"}
    )
    for message, tool, part in [(api.hello, "b", "tools"), (other, "a", "messages")]:
        api.server.requests.clear()
        api.send([api.hello], [api.tool("a")])
        api.send([message], [api.tool(tool)])
        with pytest.raises(AssertionError, match=rf"requests\[1\] changed the {part}"):
            api.server.assert_only_grows()


@on(Claude)
def test_only_grows_minds_key_order_but_not_spelling(api):
    api.send([HELLO])
    api.send(
        [
            {
                "role": "user",
                "content": [{"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}],
            }
        ]
    )
    api.server.assert_only_grows()
    api.send([{"content": "Hello", "role": "user"}])
    with pytest.raises(AssertionError):
        api.server.assert_only_grows()


@on(Claude, Chat, Responses)
def test_root_unions_foreign_blocks_and_tool_choice(api):
    for union in ("anyOf", "oneOf", "allOf"):
        api.refused(f"{union} at the top level", [HELLO], [api.tool("a", {**OBJECT, union: [OBJECT]})])
    for kind in ("additional_tools", "tool_addition"):
        api.refused(kind, [{"role": "user", "content": [{"type": kind}]}])
    choice = {"type": "tool", "name": "b"} if isinstance(api, Claude) else api.tool("b")
    api.refused("not declared", [HELLO], [api.tool("a")], tool_choice=choice)


@on(Claude, Responses)
def test_additions(api):
    api.server.script += [Use("b")]
    addition = api.addition(api.tool("b"))
    assert api.calls(api.send([HELLO, addition], [api.tool("a")]))[0][1] == "b"
    assert api.server.added(api.server.requests[0]) == ["b"]
    api.refused("top level", [HELLO, api.addition(api.tool("b", {"anyOf": [OBJECT]}))])
    api.refused("does not match", [HELLO, api.addition(api.tool("a b"))])
    api.refused("declared twice", [HELLO, api.addition(api.tool("b"), api.tool("b"))])
    for model in (
        ["claude-sonnet-5", "claude-opus-4-20250514"] if isinstance(api, Claude) else ["gpt-4o", "gpt-5"]
    ):
        api.refused("not supported", [HELLO, addition], model=model)


@on(Claude)
def test_anthropic_content_and_system_messages(api):
    addition, bad = api.addition(api.tool("b")), api.tool("b", with_property("a[]", {}))
    api.send([HELLO, addition, ANSWER, HELLO, addition])
    api.refused("beta header", [HELLO, addition], betas=["another"])
    api.refused("follow a user turn", [HELLO, ANSWER, addition])
    api.refused("precede an assistant turn", [HELLO, addition, HELLO])
    api.refused("property key", [HELLO], [bad])
    api.refused("property key", [HELLO, api.addition(bad)])
    api.refused("non-empty content", [{"role": "user", "content": []}])
    api.refused("must be non-empty", [{"role": "user", "content": [{"type": "text", "text": ""}]}])


@on(Claude)
def test_thinking_is_bound_to_its_prefix(api):
    tools, history = [api.tool("a")], [HELLO]
    for _ in range(3):
        history += [*api.send(history, tools), HELLO]

    def without_thinking(*places):
        return [{**m, "content": m["content"][1:]} if i in places else m for i, m in enumerate(history)]

    marked = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}
    api.send([{"role": "user", "content": [marked]}, *history[1:]], tools)
    api.send(history, [*tools, {**api.tool("b"), "defer_loading": True}])
    api.send(without_thinking(1), tools)
    api.send(without_thinking(1, 3, 5), [api.tool("b")])
    api.refused("left out", without_thinking(3), tools)
    api.refused("changed", history, [*tools, api.tool("b")])
    api.refused("changed", history, tools, system="Be brief.")
    api.refused("changed", [{"role": "user", "content": "Hey"}, *history[1:]], tools)


def test_thinking_can_be_off():
    with MockAnthropic(thinking=False) as server:
        assert Claude(server).send([HELLO])[0]["content"] == [{"type": "text", "text": "Done."}]


@on(Chat, Responses)
def test_openai_tool_lists_and_schemas(api):
    many = [api.tool(f"t{number}") for number in range(129)]
    closed = {**with_property("x", {"type": "string"}), "additionalProperties": False}
    api.send([HELLO], many[:128])
    api.send([HELLO], [api.tool("a", {**closed, "required": ["x"]}, strict=True)])
    api.refused("at most 128", [HELLO], many)
    api.refused("empty array", [HELLO], [])
    api.refused("missing items", [HELLO], [api.tool("a", with_property("x", {"type": ["array", "null"]}))])
    api.refused("must be false", [HELLO], [api.tool("a", strict=True)])
    api.refused("every property", [HELLO], [api.tool("a", closed, strict=True)])


@on(Chat)
def test_chat_has_no_additions(api):
    api.refused(
        "no additional_tools", [HELLO, {"type": "additional_tools", "role": "developer", "tools": []}]
    )


@on(Responses)
def test_responses_additions_keep_their_place_and_names(api):
    api.server.script += [Use("a")]
    tools, addition = [api.tool("a")], api.addition(api.tool("b"))
    call = api.send([HELLO], tools)
    output = api.results(api.calls(call), "ok")
    api.send([HELLO, *call, *output, addition], tools, model="gpt-4.1")
    api.refused("between a call and its output", [HELLO, *call, addition, *output], tools)
    api.refused("declared twice", [HELLO, api.addition(*tools)], tools)
    api.refused("declared twice", [HELLO, addition, ANSWER, HELLO, addition], tools)
    api.refused("needs role", [HELLO, {**addition, "role": "user"}], tools)


@on(Gemini)
def test_gemini_wants_order_and_signatures(api):
    api.server.script += [[Use("a", force=True), Use("b", force=True)]]
    reply = api.send([api.hello])
    calls = api.calls(reply)
    api.refused("do not match", [api.hello, *reply, *api.results(calls[::-1], "ok")])
    reply[0].parts[1].thought_signature = None
    api.refused("thought_signature", [api.hello, *reply, *api.results(calls, "ok")])
