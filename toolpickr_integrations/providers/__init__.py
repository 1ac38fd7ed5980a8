"""Conversations, results and native tool search for your own loop on a provider's SDK."""

from ..calls.outcomes import ToolFailure
from ..schema.formats.nulls import drop_null_optionals
from .conversation import Conversation
from .native_search import AnthropicToolSearch, OpenAIToolSearch

__all__ = ["AnthropicToolSearch", "Conversation", "OpenAIToolSearch", "ToolFailure", "drop_null_optionals"]
