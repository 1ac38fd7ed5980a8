"""Keeping a config's secrets out of errors and logs, those of the SDK and its HTTP client included."""

import base64
import json
import logging
import re
import threading
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote, unquote_plus

from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS
from pydantic import ValidationError

from ..._support.text import printable
from ...models.redaction import redact
from .._compat import LOGGERS, STDIO_LOGGER
from ..config.servers import ServerConfig

_MIN_LENGTH = 4  # Hiding a value such as DEBUG=1 would garble every message.
_MIN_PATH_KEY = 16  # Some hosts put the key in the path.
_PLAIN_VARIABLES = {*DEFAULT_INHERITED_ENV_VARS, "PWD", "OLDPWD", "LANG", "TMPDIR", "_"}
_SECRET_OPTION = re.compile("key|token|secret|passw|auth|header|credential", re.IGNORECASE)
_URL = re.compile(r"://(?:([^/?#]*)@)?[^/?#]*([^?#]*)\??([^#]*)")
_thread = threading.local()


class Secrets:
    """Finds the values in these servers' settings that may be secrets, and strikes them out of text."""

    def __init__(self, servers: Iterable[ServerConfig]) -> None:
        self._forms: tuple[str, ...] = ()
        self.add(value for server in servers for value in _values(server))

    def add(self, values: Iterable[str]) -> None:
        """Hide these too, such as a token that was just issued."""
        forms = {form for value in values if len(value) >= _MIN_LENGTH for form in _spellings(value)}
        self._forms = tuple({*self._forms, *forms})

    def hide(self, text: str) -> str:
        return redact(text, self._forms)

    def guard_thread(self) -> None:
        """Clean what the libraries log from this thread. The rest of the program logs as before."""
        _thread.secrets = self
        for name in LOGGERS:
            logging.getLogger(name).addFilter(_clean)


def _clean(record: logging.LogRecord) -> bool:
    secrets: Secrets | None = getattr(_thread, "secrets", None)
    if secrets is None:
        return True
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, ValidationError) and record.name == STDIO_LOGGER:
        return False  # One for each line of junk. The transport warns once.
    # A traceback can quote part of a value, which no search for the whole would find.
    record.msg = printable(secrets.hide(record.getMessage())) + (
        f" ({type(error).__name__})" if error else ""
    )
    record.args = record.exc_info = record.exc_text = None
    return True


def _spellings(value: str) -> set[str]:
    return {value, quote(value), quote(value, safe=""), repr(value)[1:-1], json.dumps(value)[1:-1]}


def _values(server: ServerConfig) -> Iterator[str]:
    arguments = list(server.args)
    values = [value for name, value in server.env.items() if name not in _PLAIN_VARIABLES]
    values += [*server.headers.values(), server.oauth.client_secret or ""]
    for before, argument in zip(["", *arguments], arguments, strict=False):
        option, _, value = argument.partition("=")
        if value and _SECRET_OPTION.search(option):
            values.append(value)
        if before.startswith("-") and _SECRET_OPTION.search(before):
            values.append(argument)
    for value in values:
        yield value
        yield from value.splitlines()  # A server's log is read line by line.
        yield from value.split()[-1:]  # The token in "Bearer TOKEN".
    for text in (server.url or "", *arguments, *values):
        if url := _URL.search(text):
            yield from _url_values(*url.groups(""))


def _url_values(login: str, path: str, query: str) -> Iterator[str]:
    parts = [login, *login.split(":", 1), query, *(pair.split("=", 1)[-1] for pair in query.split("&"))]
    parts += [segment for segment in path.split("/") if len(segment) >= _MIN_PATH_KEY]
    for part in parts:
        yield from (part, unquote(part), unquote_plus(part))
    yield base64.b64encode(unquote(login).encode()).decode()  # As it is sent.
