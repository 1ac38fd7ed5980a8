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

_OUTAGE_STATUSES = (401, 402, 404, 408, 502, 503, 504)
_OUTAGE_CLASSES = re.compile("Timeout|Connect")
_QUOTA = re.compile(r"quota|rate.?limit|resource.?exhausted|too many requests", re.IGNORECASE)


class Outage(ModelError):
    """A failure that is not about the texts, so other texts would fare no better."""


class OverQuota(Outage):
    """Fewer texts, or the same ones later, may be accepted."""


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
        kind = _kind(error)
    # Raised outside the handler, so that an exception that quotes a key is not kept as the context.
    raise kind(f"{problem} ({shorten(reason, 300)}). {fix}".strip()) from cause


def _kind(error: BaseException) -> type[ModelError]:
    """Told by status and by name, as each SDK has exceptions of its own."""
    holders = error, getattr(error, "response", None), error.__cause__
    statuses = [getattr(holder, name, None) for holder in holders for name in ("status_code", "code")]
    classes = " ".join(cls.__name__ for cls in type(error).__mro__)
    if any(status in (400, 413, 422) for status in statuses):  # Its message may quote a text.
        return ModelError
    if 429 in statuses or _QUOTA.search(f"{classes} {error}"):
        return OverQuota
    is_outage = _OUTAGE_CLASSES.search(classes) or any(status in _OUTAGE_STATUSES for status in statuses)
    return Outage if is_outage else ModelError
