"""Scripted model providers on 127.0.0.1 that refuse what the real ones are documented to refuse."""

from .anthropic_messages import MockAnthropic
from .base import Fail, MockProvider, Use
from .gemini import MockGemini
from .openai_chat import MockOpenAIChat
from .openai_responses import MockOpenAIResponses

__all__ = [
    "Fail",
    "MockAnthropic",
    "MockGemini",
    "MockOpenAIChat",
    "MockOpenAIResponses",
    "MockProvider",
    "Use",
]
