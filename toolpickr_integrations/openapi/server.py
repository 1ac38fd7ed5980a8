"""Sending requests to the one server that the user named, with a client of httpx or httpx2."""

import asyncio
import inspect
import threading
from collections.abc import Collection, Mapping
from contextlib import aclosing, closing
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

from .._support.loop import off_loop
from .._support.text import shorten
from ..errors import ToolCallError, needs_extra
from .replies import OVERLAP, result, sent_secrets
from .requests import Parts

MAX_REDIRECTS = 5  # On one server there is seldom more than one, as for a trailing slash.
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, repr=False, eq=False)
class Server:
    """The options of `openapi_tools`, checked. `keys` names the document's credentials, in lower case."""

    base_url: str
    client: Any
    headers: Mapping[str, str]
    timeout: float | None
    max_reply: int
    keys: Collection[str]

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy of a catalog calls through the same client.

    async def call(self, tool_id: str, parts: Parts) -> Any:
        """The result. Whatever goes wrong is a ToolCallError, which holds no credential."""
        try:
            async with asyncio.timeout(self.timeout):
                if self.client is not None:
                    return await self._call(self.client, tool_id, parts)
                async with new_client() as client:
                    return await self._call(client, tool_id, parts)
        except ToolCallError:
            raise
        except Exception as error:
            # Only the class is told, and nothing is chained: the text may quote a header or the URL's key.
            cause = type(error).__name__
            if status := getattr(getattr(error, "response", None), "status_code", None):
                problem = f"failed with HTTP {status}."  # From a hook that calls raise_for_status.
            elif cause.startswith("Connect"):
                problem = f"could not connect to its server ({cause})."
            else:
                what = "timed out" if "Timeout" in cause else f"failed ({cause})"
                problem = f"{what}. It may still have taken effect."
        raise ToolCallError(f"Tool '{tool_id}' {problem}")

    async def _call(self, client: Any, tool_id: str, parts: Parts) -> Any:
        request = self._request(client, parts)
        home, cookies = _origin(request.url), request.headers.get("cookie")
        secrets: set[str] = set()
        for _ in range(MAX_REDIRECTS + 1):
            response, data = await _send(client, request, self.max_reply + OVERLAP)
            secrets |= sent_secrets(response.request, parts.values(), self.keys)
            if (request := response.next_request) is None:
                return result(tool_id, response, data, self.max_reply, secrets)
            # httpx would send every header but Authorization, and the body, to the other host.
            if _origin(request.url) != home:
                other = shorten(f"{request.url.scheme}://{request.url.netloc.decode()}", 100)
                raise ToolCallError(
                    f"Tool '{tool_id}' got HTTP {response.status_code}, a redirect to another server "
                    f"({other}), which is not followed. It may still have taken effect."
                )
            if cookies:
                request.headers.setdefault("cookie", cookies)
        raise ToolCallError(f"Tool '{tool_id}' was redirected more than {MAX_REDIRECTS} times.")

    def _request(self, client: Any, parts: Parts) -> Any:
        headers = type(client.headers)(self.headers)
        headers.update(parts.headers)
        request = client.build_request(
            parts.method, self.base_url + parts.path, headers=headers, **parts.body
        )
        if request.headers.get("accept", "*/*") == "*/*":
            request.headers["accept"] = "application/json, */*;q=0.8"
        # These are added afterwards, as httpx would put the client's own in their place.
        if query := "&".join(filter(None, [request.url.query.decode(), *parts.query])):
            request.url = request.url.copy_with(query=query.encode())
        if cookies := "; ".join(filter(None, [request.headers.get("cookie"), *parts.cookies])):
            request.headers["cookie"] = cookies
        return request


def new_client() -> Any:
    """A client for one call. It needs no closing by the user, suits any loop, and shares no cookies."""
    with needs_extra("openapi"):
        import httpx2

    return httpx2.AsyncClient(verify=_certificates(), timeout=None)


@cache
def _certificates() -> Any:
    import httpx2

    return httpx2.create_ssl_context()  # Slow, so it is made once.


def _origin(url: Any) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port or _DEFAULT_PORTS.get(url.scheme)


async def _send(client: Any, request: Any, limit: int) -> tuple[Any, bytes]:
    """The response, closed, and the start of its body."""
    send = partial(client.send, request, stream=True, follow_redirects=False)
    data, given_up = bytearray(), threading.Event()

    def is_enough(chunk: bytes) -> bool:
        data.extend(chunk[: limit - len(data)])
        return len(data) >= limit or given_up.is_set()

    def send_and_read() -> Any:
        with closing(send()) as response:
            any(map(is_enough, response.iter_bytes()))
        return response

    if not inspect.iscoroutinefunction(client.send):
        try:
            return await off_loop(send_and_read), bytes(data)
        finally:
            given_up.set()  # After a timeout, the thread stops at the next chunk.
    async with aclosing(await send()) as response, aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            if is_enough(chunk):
                break
    return response, bytes(data)
