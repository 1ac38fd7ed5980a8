"""Telling whether a reply was cut off or refused. Its calls may then lack arguments, and must not run."""

from .._support.text import shorten
from ..errors import ToolCallError
from .fields import read_field

_FIELDS = ("stop_reason", "stopReason", "finish_reason", "finishReason", "done_reason", "status")
_METADATA = ("response_metadata", "additional_kwargs")  # Where LangChain and LlamaIndex keep those.
# From the SDKs' types, in lower case.
_UNFINISHED = frozenset(
    {"max_tokens", "refusal", "model_context_window_exceeded", "schema_enforcement_failed"}  # Anthropic
    | {"length", "content_filter", "incomplete", "failed", "cancelled", "model_length"}  # OpenAI and its like
    | {"guardrail_intervened", "content_filtered", "malformed_tool_use", "malformed_model_output"}  # Bedrock
    | {"safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "other"}  # Gemini
    | {"malformed_function_call", "malformed_response", "unexpected_tool_call", "too_many_tool_calls"}
    | {"model_armor", "budget_exceeded", "image_safety", "image_prohibited_content", "image_recitation"}
    | {"error", "abort", "insufficient_system_resource"}  # OpenRouter and Mistral; vLLM; DeepSeek
)


def unfinished(reply: object) -> str | None:
    """The provider's reason, if a response, a message or one call says that it did not end normally."""
    choices = read_field(reply, "choices", "candidates")
    holders = (reply, choices[0] if choices else None, *(read_field(reply, key) for key in _METADATA))
    for value in (read_field(holder, field) for holder in holders for field in _FIELDS):
        text = str(getattr(value, "value", value)).lower()
        # LangChain joins a stream's chunks, so a reason that two of them give reads "lengthlength".
        if (reason := text[: (text * 2).find(text, 1)]) in _UNFINISHED:
            return reason
    return None


def not_run(name: str, reason: str) -> ToolCallError:
    return ToolCallError(
        f"Tool '{shorten(name, 80)}' was not run: the reply did not end normally ({reason}), so the call "
        "may be incomplete. Send it again, with fewer or shorter calls."
    )
