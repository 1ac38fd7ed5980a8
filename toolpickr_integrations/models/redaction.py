"""Reporting a model's failure without the keys that its messages may quote."""

import re
import traceback
from collections.abc import Callable, Sequence
from typing import TypeVar

from .._support.text import shorten
from ..errors import ModelError

T = TypeVar("T")

# Local servers take any key. A shorter one, such as "x", is struck out only as a whole word.
_SHORTEST_KEY = 4
# A user's function may hold a key that we were never shown.
_LOOKS_LIKE_KEY = re.compile(r"\b(?:sk-|AIza|hf_)[\w*-]{20,}|(?<=Bearer )[\w.-]{8,}|(?<=://)[^/\s@]+(?=@)")


def redact(text: str, secrets: Sequence[str] = ()) -> str:
    """The text with these secrets, and whatever looks like a key, struck out."""
    for secret in sorted(secrets, key=len, reverse=True):  # One secret may be a part of another.
        if len(secret) >= _SHORTEST_KEY:
            text = text.replace(secret, "***")
        elif secret:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return _LOOKS_LIKE_KEY.sub("***", text)


def guarded(step: Callable[[], T], problem: str, fix: str = "", secrets: Sequence[str] = ()) -> T:
    """Run a step, and turn whatever it raises into a `ModelError`."""
    try:
        return step()
    except Exception as error:
        reason = " ".join(redact(f"{type(error).__name__}: {error}", secrets).split())
        trace = "".join(traceback.format_exception(error))
        cause = error if redact(trace, secrets) == trace else None
    # Raised outside the handler, so that an exception that quotes a key is not kept as the context.
    raise ModelError(f"{problem} ({shorten(reason, 300)}). {fix}".strip()) from cause
