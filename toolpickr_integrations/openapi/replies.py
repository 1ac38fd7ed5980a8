"""A server's reply as a result for the model: bounded, and without the credentials that it may echo."""

import base64
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus

from .._support.text import shorten
from ..errors import ToolCallError
from ..tools.openapi.inputs import bare, is_json

HIDDEN = "[hidden]"
# Read past the limit, so that a credential on the edge is seen whole. Servers refuse longer headers.
OVERLAP = 16_384
_CREDENTIAL_NAME = re.compile("auth|key|token|secret|pass|sess|sig|credential|jwt")
_PLAIN_NAME = re.compile(r"accept.*|content-.*|user-agent|host|origin|referer|cookie|.*(id|version)")
# Hiding shorter values would garble ordinary text. Under any other name, only a long one is taken for a key.
_SHORTEST, _SHORTEST_UNNAMED = 4, 20
_MAX_ERROR = 800  # Characters of an error's body. `calls.outcomes` cuts a whole message at 1,000.


def sent_secrets(request: Any, from_model: Collection[str], keys: Collection[str]) -> set[str]:
    """The credentials in a request as it was sent, in the spellings that an echo may have.

    Args:
        from_model: The values that the model gave, such as a page's token, which are no secret to it.
        keys: The lower-case names of the document's credentials.
    """
    cookies = (cookie.strip().partition("=")[::2] for cookie in request.headers.get("cookie", "").split(";"))
    found: set[str] = set()
    for name, value in (*request.headers.multi_items(), *request.url.params.multi_items(), *cookies):
        name = name.lower()
        is_named = name in keys or bool(_CREDENTIAL_NAME.search(name))
        if value not in from_model and (is_named or not _PLAIN_NAME.fullmatch(name)):
            least = _SHORTEST if is_named else _SHORTEST_UNNAMED
            found.update(part for part in _parts(value) if len(part) >= least)
    escaped = {json.dumps(secret)[1:-1] for secret in found}
    escaped |= {secret.replace("/", "\\/") for secret in escaped}
    return found | escaped | {write(secret) for secret in found for write in (quote, quote_plus)}


def _parts(value: str) -> Iterator[str]:
    scheme, _, token = value.partition(" ")
    yield from (value, token)
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            yield password or user  # Stripe and others take the key as the user.


def result(tool_id: str, response: Any, data: bytes, limit: int, secrets: Collection[str]) -> Any:
    """Parsed JSON, or text. Raises ToolCallError for any status but 2xx."""
    status = shorten(_hide(f"HTTP {response.status_code} {response.reason_phrase}".strip(), secrets), 60)
    kind = bare(response.headers.get("content-type", ""))
    is_cut = len(data) > limit
    try:
        text = data.decode(response.charset_encoding or "utf-8-sig", "replace")
    except (LookupError, UnicodeError):
        text = data.decode(errors="replace")
    is_text = (
        is_json(kind) or kind.startswith("text/") or not re.search("[\0\ufffd]", text[:1000].rstrip("\ufffd"))
    )
    if not is_text:
        size = f"over {limit:,}" if is_cut else f"{len(data):,}"
        text = f"The reply is {size} bytes of {shorten(kind, 60) or 'binary data'}, which cannot be shown."
    text = _hide(text, secrets, limit if is_cut and is_text else None)
    if not response.is_success:
        raise ToolCallError(f"Tool '{tool_id}' failed with {status}. {shorten(text, _MAX_ERROR)}".strip())
    if is_cut and is_text:
        return f"{text}\n\n[Cut: the reply is over {limit:,} bytes. Ask for less, with a filter or a page.]"
    if is_json(kind):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text or status


def _hide(text: str, secrets: Collection[str], limit: int | None = None) -> str:
    """The text without the secrets, and with a limit, only its first so many bytes."""
    end = len(text) if limit is None else len(text.encode(errors="replace")[:limit].decode(errors="ignore"))
    if not secrets:
        return text[:end]
    pattern = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))))
    end = next((found.start() for found in pattern.finditer(text) if found.start() < end < found.end()), end)
    return pattern.sub(HIDDEN, text[:end])
