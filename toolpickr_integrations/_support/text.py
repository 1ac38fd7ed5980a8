"""Text that is safe to quote, send and print."""

import re
from collections.abc import Iterable

from pydantic import ValidationError

_UNPRINTABLE = re.compile(
    "["
    "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029"  # Control characters, but for tabs and line feeds.
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # The marks that change the direction of text.
    "\U000e0000-\U000e007f"  # Tag characters, which a model reads and a person cannot see.
    "\ud800-\udfff"  # Halves of surrogate pairs.
    "]"
)


def shorten(text: str, limit: int = 200) -> str:
    """Cut text that is quoted in a message."""
    return text if len(text) <= limit else text[: limit - 3] + "..."


def keep_ends(text: str, limit: int, gap: str = "\n\n") -> str:
    """About `limit` characters: the start and the end, since people ask before or after what they paste."""
    if len(text) > limit:
        text = text[: limit // 2] + gap + text[-(limit // 2) :]
    return well_formed(text)


def nearest_name(name: str, known: Iterable[str], likeness: float = 85) -> str | None:
    """The known name that `name` may be a misspelling of. The default likeness, of 100, allows a slip."""
    from rapidfuzz import fuzz, process  # Slow to load, and most names are spelt correctly.

    found = process.extractOne(name.lower(), list(known), scorer=fuzz.ratio, score_cutoff=likeness)
    return found[0] if found else None


def well_formed(text: str) -> str:
    """The text with "?" for each lone surrogate (half an emoji), which tokenizers and clients refuse."""
    return text.encode(errors="replace").decode()


def summarise(error: ValidationError) -> str:
    """The first few problems that pydantic found, on one line and without the values given."""
    problems = (
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors()[:5]
    )
    return "; ".join(shorten(problem, 300) for problem in problems)


def sendable(text: str) -> str:
    """The text with lone surrogates escaped. One in a file's name, say, would fail the whole request."""
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """Text that cannot steer a terminal: control characters are spelt out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
