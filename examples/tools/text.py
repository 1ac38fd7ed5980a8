"""Working with text, as LlamaIndex FunctionTools."""

import base64
import difflib
import hashlib
import json
import re
from collections import Counter

from llama_index.core.tools import FunctionTool


def count_words(text: str) -> int:
    """Count the words in a text."""
    return len(text.split())


def most_common_words(text: str, limit: int = 3) -> dict[str, int]:
    """Find the most frequent words in a text."""
    return dict(Counter(re.findall(r"\w+", text.lower())).most_common(limit))


def make_url_slug(title: str) -> str:
    """Turn a title into a lower-case slug for a web address."""
    return "-".join(re.findall(r"\w+", title.lower()))


def extract_links(text: str) -> list[str]:
    """Pull the URLs out of a text."""
    return [link.rstrip(".,;)") for link in re.findall(r"https?://\S+", text)]


def replace_text(text: str, old: str, new: str) -> str:
    """Replace every occurrence of a phrase."""
    return text.replace(old, new)


def compare_texts(before: str, after: str) -> list[str]:
    """Show the lines that differ between two versions of a text."""
    return [line for line in difflib.ndiff(before.splitlines(), after.splitlines()) if line[0] in "+-"]


def sha256_checksum(text: str) -> str:
    """Compute the SHA-256 hash of a text."""
    return hashlib.sha256(text.encode()).hexdigest()


def encode_base64(text: str) -> str:
    """Encode a text as Base64."""
    return base64.b64encode(text.encode()).decode()


def decode_base64(data: str) -> str:
    """Decode Base64 back into readable text."""
    return base64.b64decode(data).decode()


def format_json(document: str) -> str:
    """Check a JSON document and pretty-print it."""
    return json.dumps(json.loads(document), indent=2, ensure_ascii=False)


def tools() -> list[FunctionTool]:
    functions = [
        *(count_words, most_common_words, make_url_slug, extract_links, replace_text, compare_texts),
        *(sha256_checksum, encode_base64, decode_base64, format_json),
    ]
    return [FunctionTool.from_defaults(function) for function in functions]
