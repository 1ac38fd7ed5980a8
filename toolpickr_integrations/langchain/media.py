"""A result's images, audio and files as LangChain's blocks, and only those that the model takes.

A tool gives its text as the content and its media as the artifact, which is safe in any graph. Our tool
nodes make blocks of them. Each block keeps its mention, to be put back for a model that would refuse it.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable

from ..messages.fields import read_field
from ..tools.media import PDF, Media, Takes, everything, media_in, nothing, parts, portable_images, taken_by
from .models import describe

_MEDIA, _MENTION = "toolpickr_media", "toolpickr_mention"
_CAPTION = "Attached media from tool result:"


class Intake(NamedTuple):
    """What a model takes in a tool's result, and what only in a user message after it."""

    in_result: Takes = nothing
    after_result: Takes = nothing


def content_and_artifact(result: object) -> tuple[object, object]:
    media = media_in(result)
    return (str(result), {_MEDIA: list(map(asdict, media))}) if media else (result, None)


def has_media(result: object) -> bool:
    artifact = result.artifact if isinstance(result, ToolMessage) else None
    return isinstance(artifact, dict) and _MEDIA in artifact


def with_blocks(result: Any, takes: Takes = everything) -> Any:
    """A tool's message, with the media of its artifact in its content. Any other result stays as it is."""
    if not has_media(result) or not isinstance(result.content, str):
        return result
    found = parts(result.content, (Media(**item) for item in result.artifact[_MEDIA]), takes)
    return result.model_copy(update={"content": list(map(_block, found)) or result.content, "artifact": None})


def taken_by_author(reply: AIMessage | None) -> Takes:
    """For a graph that calls its model itself, where only the reply tells which model that is."""
    metadata = reply.response_metadata if reply else {}
    provider, name = metadata.get("model_provider"), str(read_field(metadata, "model_name", "model") or "")
    if provider is None and not name:
        return everything
    if provider == "openai" and metadata.get("object") == "response":
        return taken_by("openai-responses", name)
    if provider in ("google_genai", "google_vertexai"):
        return _for_gemini
    return taken_by(provider, name)


def intake(model: Any, may_change: bool) -> Intake:
    while isinstance(model, RunnableBindingBase):
        model = model.bound
    if isinstance(model, RunnableWithFallbacks | DynamicRunnable):
        return intake(model.runnable if isinstance(model, RunnableWithFallbacks) else model.default, True)
    described, profile = describe(model), vars(model).get("profile") or {}
    packages = {cls.__module__.partition(".")[0] for cls in type(model).__mro__} - {"langchain_core"}
    if not profile and not any(package.startswith("langchain_") for package in packages):
        return Intake(everything)  # A class of the user's own.
    sees = profile.get("image_inputs")
    if sees is False:
        return Intake()
    if may_change or described.api_format == "openai-chat":
        return Intake(after_result=portable_images if sees else nothing)
    if described.api_format:
        return Intake(taken_by(described.api_format, described.name))
    if any(package.startswith("langchain_google") for package in packages):
        return Intake(_for_gemini)

    def by_profile(item: Media) -> bool:
        key = "pdf_tool_message" if item.mime_type == PDF else "image_tool_message"
        return bool(profile.get(key)) and item.is_portable

    return Intake(by_profile, portable_images if sees else nothing)


def fitted(messages: Sequence[BaseMessage], takes: Intake) -> list[Any]:
    """The messages to send. Blocks that the user's own LangChain tools made are left alone."""
    sent: list[BaseMessage] = []
    moved: list[Any] = []
    for message, following in zip(messages, [*messages[1:], None], strict=False):
        sent.append(_fitted(with_blocks(message), takes, moved))
        if moved and not isinstance(following, ToolMessage):  # Nothing may come between a reply's results.
            sent.append(HumanMessage([_block(_CAPTION), *moved]))
            moved = []
    return sent


def _fitted(message: BaseMessage, takes: Intake, moved: list[Any]) -> BaseMessage:
    if not isinstance(message, ToolMessage) or isinstance(message.content, str):
        return message
    if not any(map(_media_of, message.content)):
        return message
    content: list[Any] = []
    for block in message.content:
        if (item := _media_of(block)) is None or takes.in_result(item):
            content.append(block)
        elif takes.after_result(item):
            content.append(_block(f"[{item.mime_type} content, attached below]"))
            moved.append(block)
        else:
            content.append(_block(item.mention))
    is_text = all(read_field(block, "type") == "text" for block in content)
    return message.model_copy(
        update={"content": "\n".join(block["text"] for block in content) if is_text else content}
    )


def _for_gemini(item: Media) -> bool:
    """LangChain sends these beside the function's response, where Gemini also takes audio."""
    is_audio = item.mime_type in ("audio/wav", "audio/mp3", "audio/mpeg", "audio/ogg", "audio/flac")
    return item.is_small if is_audio else item.is_portable and item.mime_type != "image/gif"


def _block(part: str | Media) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    # OpenAI refuses a file without a name.
    extras = {_MENTION: part.mention} | ({"filename": "result.pdf"} if part.mime_type == PDF else {})
    return {"type": part.kind, "base64": part.data, "mime_type": part.mime_type, "extras": extras}


def _media_of(block: Any) -> Media | None:
    mention = block.get("extras", {}).get(_MENTION) if isinstance(block, dict) and "base64" in block else None
    return Media(block["mime_type"], block["base64"], mention) if mention else None
