"""The messages that put a reply and its results into the history."""

import base64
import json
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from .._support.text import sendable, shorten, well_formed
from ..calls.json_arguments import read_arguments
from ..calls.outcomes import FoundTools, result_text
from ..errors import ConfigurationError, ToolCallError
from ..messages.fields import read_field
from ..messages.replies import Call, Reasoning, Text, read_reply
from ..schema.formats.layouts import canonical_format
from ..tools.media import PDF, Media, media_in, parts, taken_by

Message = dict[str, Any]
Answers = list[tuple[Call, Any]]


class _Parts(list[str | Media]):
    """A result with media that the model takes."""


def chat_format(name: str) -> str:
    """As `canonical_format`, for the formats that have messages."""
    if (api_format := canonical_format(name)) not in _BUILDERS:
        raise ConfigurationError(f"'{api_format}' has no chat messages. Use one of: {', '.join(_BUILDERS)}.")
    return api_format


def build_messages(
    reply: object, results: Mapping[str, Any], api_format: str, model: str = ""
) -> list[Message]:
    api_format = chat_format(api_format)
    items = read_reply(reply)
    calls = [item for item in items if isinstance(item, Call)]
    if missing := [call.key for call in calls if call.key not in results]:
        raise ConfigurationError(
            f"There is no result for {shorten(', '.join(missing))}, and providers refuse an unanswered call. "
            "Pass the same calls as to execute_tool_calls, and the dict that it returned."
        )
    # Reasoning and signatures mean nothing to another provider, which gets only the text.
    foreign = any(call.api_format not in (api_format, None) for call in calls)
    items = [
        _spoken(item) if isinstance(item, Text) or (foreign and not isinstance(item, Call)) else item
        for item in items
        if api_format == "openai-chat" or not isinstance(item, Reasoning)
    ]
    items = [item for item in items if item]
    takes = taken_by(api_format, model or str(read_field(reply, "model", "model_version", "modelVersion")))

    def shown(result: Any) -> object:
        found = parts(sendable(result), media, takes) if (media := media_in(result)) else []
        return _Parts(found) if found else result

    return _BUILDERS[api_format](items, [(call, shown(results[call.key])) for call in calls]) if items else []


def _openai_chat(items: list[Any], answers: Answers) -> list[Message]:
    def written(call: Call) -> Message:
        function = {"name": call.name, "arguments": _arguments_text(call)}
        # Gemini's OpenAI endpoint keeps its thought signature here.
        extra = read_field(call.source, "extra_content")
        return {"id": call.key, "type": "function", "function": function} | (
            {"extra_content": extra} if extra else {}
        )

    text = "".join(_spoken(item) for item in items if not isinstance(item, Call))
    calls = {"tool_calls": [written(call) for call, _ in answers]} if answers else {}
    reasoning: dict[str, Any] = next(
        (to_jsonable_python(item.fields) for item in items if isinstance(item, Reasoning)), {}
    )
    return [
        {"role": "assistant", "content": text or None, **reasoning, **calls},
        *({"role": "tool", "tool_call_id": c.key, "content": _flagged(c, result)} for c, result in answers),
    ]


def _openai_responses(items: list[Any], answers: Answers) -> list[Message]:
    def written(item: object) -> Message:
        if not isinstance(item, Call):
            return {"role": "assistant", "content": item} if isinstance(item, str) else plain(item)
        own = plain(item.source) if item.api_format == "openai-responses" else {}
        if item.is_search_item or (own and item.is_custom):
            return own | {"call_id": item.key}
        arguments = _arguments_text(item)
        return own | {"type": "function_call", "call_id": item.key, "name": item.name, "arguments": arguments}

    # Only a response may say who made an item. As input, that field is refused.
    replayed = ({key: value for key, value in written(item).items() if key != "created_by"} for item in items)
    return [*replayed, *(responses_output(call, result) for call, result in answers)]


def responses_output(call: Call, result: object) -> Message:
    if not call.is_search_item:
        kind = "custom_tool_call_output" if call.is_custom else "function_call_output"
        output = list(map(_responses_part, result)) if isinstance(result, _Parts) else _flagged(call, result)
        return {"type": kind, "call_id": call.key, "output": output}
    # This item has no place for an error, so a failed search finds nothing.
    tools = result.definitions if isinstance(result, FoundTools) else []
    done = {"execution": "client", "status": "completed"}
    return {"type": "tool_search_output", "call_id": call.key, **done, "tools": tools}


def _responses_part(part: str | Media) -> Message:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    url = f"data:{part.mime_type};base64,{part.data}"
    if part.mime_type == PDF:
        return {"type": "input_file", "filename": "result.pdf", "file_data": url}
    return {"type": "input_image", "image_url": url}


def _anthropic(items: list[Any], answers: Answers) -> list[Message]:
    def written(item: object) -> Message:
        if not isinstance(item, Call):
            return {"type": "text", "text": item} if isinstance(item, str) else plain(item)
        own = plain(item.source) if item.api_format == "anthropic" else {}
        return own | {"type": "tool_use", "id": item.key, "name": item.name, "input": _arguments_object(item)}

    results = [anthropic_result(call, result) for call, result in answers]
    return [
        {"role": "assistant", "content": [written(item) for item in items]},
        *([{"role": "user", "content": results}] if results else []),
    ]


def anthropic_result(call: Call, result: object) -> Message:
    block = {"type": "tool_result", "tool_use_id": call.key}
    if isinstance(result, FoundTools):
        references = [{"type": "tool_reference", "tool_name": tool["name"]} for tool in result.definitions]
        return {**block, "content": references or "No tools were found. Try other words."}
    if isinstance(result, _Parts):
        return {**block, "content": list(map(_anthropic_part, result))}
    text, failed = result_text(call.name, result)
    return {**block, "content": text, **({"is_error": True} if failed else {})}


def _anthropic_part(part: str | Media) -> Message:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": part.mime_type, "data": part.data}
    return {"type": "document" if part.mime_type == PDF else "image", "source": source}


def _gemini(items: list[Any], answers: Answers) -> list[Message]:
    def named(call: Call) -> Message:
        # Gemini pairs by position where it gave no id, and must not be sent one that it never gave.
        return {"id": call.id, "name": call.name} if call.id else {"name": call.name}

    def written(item: object) -> Message:
        if isinstance(item, str):
            return {"text": item}
        if not isinstance(item, Call):
            part, source = plain(item), item
        else:
            part, source = {"functionCall": {**named(item), "args": _arguments_object(item)}}, item.source
        part.pop("thought_signature", None)
        if signature := read_field(source, "thought_signature", "thoughtSignature"):
            # As on the wire, so that the history can be stored as JSON.
            is_raw = isinstance(signature, bytes)
            part["thoughtSignature"] = base64.b64encode(signature).decode() if is_raw else signature
        return part

    def answer(call: Call, result: object) -> Message:
        if isinstance(result, _Parts):
            text = "\n".join(p if isinstance(p, str) else f"[{p.mime_type} content]" for p in result)
            media = [
                {"inlineData": {"mimeType": p.mime_type, "data": p.data}}
                for p in result
                if isinstance(p, Media)
            ]
            return {"functionResponse": {**named(call), "response": {"output": text}, "parts": media}}
        text, failed = result_text(call.name, result)
        value = text if failed or isinstance(result, str) else json.loads(text)
        return {"functionResponse": {**named(call), "response": {"error" if failed else "output": value}}}

    results = [answer(call, result) for call, result in answers]
    return [
        {"role": "model", "parts": [written(item) for item in items]},
        *([{"role": "user", "parts": results}] if results else []),
    ]


_BUILDERS: dict[str, Callable[[list[Any], Answers], list[Message]]] = {
    "openai-chat": _openai_chat,
    "openai-responses": _openai_responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}


def plain(item: Any) -> Message:
    if isinstance(item, BaseModel):
        local = getattr(item, "__api_exclude__", None)  # What an SDK added and its API would refuse.
        return item.model_dump(by_alias=True, exclude_none=True, exclude=local, warnings=False)
    return dict(item if isinstance(item, Mapping) else vars(item))


def _spoken(item: object) -> str:
    if read_field(item, "type") in ("message", "model_output"):
        return "".join(map(_spoken, read_field(item, "content") or ()))
    text = item if isinstance(item, str) else read_field(item, "text")
    return text if isinstance(text, str) and not read_field(item, "thought") else ""


def _arguments_object(call: Call) -> dict[str, Any]:
    try:
        text = json.dumps(read_arguments(call.arguments, call.name), ensure_ascii=False)
        return dict(json.loads(well_formed(text)))
    except ToolCallError:  # The call's result says what was wrong.
        return {}


def _arguments_text(call: Call) -> str:
    return (
        sendable(call.arguments) if isinstance(call.arguments, str) else json.dumps(_arguments_object(call))
    )


def _flagged(call: Call, result: object) -> str:
    """OpenAI has no field for failure."""
    text, failed = result_text(call.name, result)
    return f"Error: {text}" if failed else text
