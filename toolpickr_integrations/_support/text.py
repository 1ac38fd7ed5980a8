"""Text that is safe to quote, send and print."""

import re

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


def well_formed(text: str) -> str:
    """Tokenizers and HTTP clients refuse half an emoji, which a cut in UTF-16 leaves behind."""
    return text.encode(errors="replace").decode()


def summarise(error: ValidationError) -> str:
    """The first few problems that pydantic found, on one line and without the values given."""
    problems = (
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors()[:5]
    )
    return "; ".join(shorten(problem, 300) for problem in problems)


def sendable(text: str) -> str:
    """A lone surrogate, as in a file's name or half an emoji, would fail the whole next request."""
    return text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """Text that cannot steer a terminal: control characters are spelt out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
