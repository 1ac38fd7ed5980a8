"""Conversations, results and native tool search for your own loop on a provider's SDK."""

from ..formats.nulls import drop_null_optionals
from .conversation import Conversation
from .native_search import AnthropicToolSearch, OpenAIToolSearch
from .results import ToolFailure

__all__ = ["AnthropicToolSearch", "Conversation", "OpenAIToolSearch", "ToolFailure", "drop_null_optionals"]
