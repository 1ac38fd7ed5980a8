"""Giving each operation's tool a handler that calls the user's server."""

import os
import re
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any
from urllib.parse import quote, urlsplit

from .._support.checks import check_count, check_timeout
from .._support.files.records import read_values
from .._support.text import shorten
from ..errors import ConfigurationError, InvalidToolError, invalid_arguments
from ..tools.handlers import ForeignHandler
from ..tools.openapi.document import is_openapi
from ..tools.openapi.operations import Api, Operation, read_api
from ..tools.tool import Tool
from .requests import HEADER_VALUE, request_parts
from .server import Server, new_client

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")  # RFC 9110's token.


class OperationHandler(ForeignHandler):
    """Runs one operation on the server."""

    original: Operation
    checks_arguments = True

    def __init__(self, original: Operation, tool_id: str, server: Server, slashes_in: frozenset[str]) -> None:
        super().__init__(original)
        self._tool_id, self._server, self._slashes_in = tool_id, server, slashes_in

    async def acall(self, /, **arguments: Any) -> Any:
        try:
            parts = request_parts(self.original, arguments, self._slashes_in)
        except ValueError as error:
            raise invalid_arguments(self._tool_id, shorten(str(error))) from None
        return await self._server.call(self._tool_id, parts)


def openapi_tools(
    document: str | os.PathLike[str] | Mapping[str, Any],
    base_url: str | None = None,
    *,
    client: Any = None,
    headers: Mapping[str, str] | None = None,
    namespace: str | None = None,
    timeout: float | None = 60.0,
    max_reply: int = 100_000,
    slashes_in: Collection[str] = (),
) -> list[Tool]:
    """A tool that runs for each operation of an OpenAPI 3 or Swagger 2 document.

    Args:
        document: The path of a JSON or YAML file, or the document as a dict.
        base_url: The only server that is called. The default is the client's own, never the document's.
        client: Your own `Client` or `AsyncClient` of httpx or httpx2, which you close. Without one, the
            `openapi` extra is needed.
        headers: Sent with every call. The model is not offered a parameter that these or the client set.
        namespace: Given to every tool.
        timeout: Seconds for a whole call. A client's own timeouts apply too.
        max_reply: Bytes of a reply that the model gets.
        slashes_in: The path parameters whose values may hold a slash, which is sent as %2F.
    """
    if client is not None and not hasattr(client, "build_request"):
        raise ConfigurationError(
            f"client must be a Client or AsyncClient of httpx or httpx2, not a {type(client).__name__}."
        )
    url = _checked_url(str(base_url or getattr(client, "base_url", "")))
    headers = _checked_headers(headers or {})
    limits = check_timeout(timeout), check_count("max_reply", max_reply)
    api = _read(document, _supplied(new_client() if client is None else client, headers))
    if not urlsplit(url).path:
        url += quote(api.base_path, "/%:@")
    server = Server(url, client, headers, *limits, {name for _, name in api.credentials})
    slashes = frozenset([slashes_in] if isinstance(slashes_in, str) else slashes_in)
    in_paths = {each.name for _, call in api.tools for each in call.inputs.values() if each.place == "path"}
    if unknown := slashes - in_paths:
        raise ConfigurationError(
            f"slashes_in has {min(unknown)!r}, which no path has. Use the name in its braces."
        )
    tools = [(tool.replace(namespace=namespace) if namespace else tool, call) for tool, call in api.tools]
    return [
        tool.model_copy(update={"handler": OperationHandler(call, tool.id, server, slashes)})
        for tool, call in tools
    ]


def _read(document: object, supplied: Collection[tuple[str, str]]) -> Api:
    problem = (
        "this is no OpenAPI document, as it has no 'openapi' or 'swagger' version. Pass one whole document."
    )
    if isinstance(document, Mapping) and is_openapi(document):
        return read_api(document, supplied)
    if not isinstance(document, str | os.PathLike):
        raise InvalidToolError(f"openapi_tools: {problem}")
    if re.match(r"\s*(https?://|\{)", os.fspath(document), re.IGNORECASE):
        raise ConfigurationError(
            "document is a file's path or a dict. Fetch or parse it first, and pass the dict."
        )
    records = list(islice(read_values(document), 2))
    if len(records) != 1 or not isinstance(records[0].value, dict) or not is_openapi(records[0].value):
        raise InvalidToolError(f"{document}: {problem}")
    try:
        return read_api(records[0].value, supplied)
    except InvalidToolError as error:
        raise records[0].error(str(error)) from None


def _checked_url(url: str) -> str:
    """No message quotes the URL, which may hold a key."""
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or re.search(r"[\s{}]", url):
        raise ConfigurationError(
            "Give base_url, such as 'https://api.example.com/v1', or a client that has one. "
            "A document's own servers are never called. To only rank the tools, use Catalog.from_file."
        )
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ConfigurationError(
            "base_url cannot have a user, a query or a fragment. Give those in headers= or the client."
        )
    return url.rstrip("/")


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (isinstance(name, str) and _HEADER_NAME.fullmatch(name)):
            raise ConfigurationError("A name in headers is not valid. Write them as {'X-Name': 'value'}.")
        if not (isinstance(value, str) and HEADER_VALUE.fullmatch(value.strip())):
            raise ConfigurationError(f"The header {name!r} must be one line of ASCII text. Check its value.")
    return {name: value.strip() for name, value in headers.items()}


def _supplied(client: Any, headers: Mapping[str, str]) -> set[tuple[str, str]]:
    """The place and lower-case name of each parameter that the user sets."""
    sent = [*client.headers.items(), *headers.items()]
    cookies = [cookie for name, value in sent if name.lower() == "cookie" for cookie in value.split(";")]
    names = {
        "header": [name for name, _ in sent],
        "query": list(client.params),
        "cookie": [*client.cookies, *(cookie.partition("=")[0].strip() for cookie in cookies)],
    }
    return {(place, name.lower()) for place, found in names.items() for name in found}
