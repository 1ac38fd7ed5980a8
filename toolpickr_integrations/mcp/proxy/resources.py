"""The servers' resources and prompts, as the proxy's own."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from cachetools import LRUCache
from mcp import ClientSession, MCPError, types
from mcp.shared.uri_template import InvalidUriTemplate, UriTemplate

from ..._support.text import printable, shorten
from ...errors import ToolCallError
from ...tools.ids import tool_id
from ...tools.tool import Tool
from ..upstream.listing import MAX_ITEMS, read_pages
from ..upstream.manager import UpstreamManager
from ..upstream.requests import RequestFailed

logger = logging.getLogger(__name__)

_ALIAS = "toolpickr://"  # Followed by a server's key and its URI, where another server had that URI first.
_LIST_SECONDS = 10  # One hung server must not hold up a list of them all for a whole call_timeout.
_READS = {"annotations": {"readOnlyHint": True}}


class Resources:
    """Asks the servers each time, and keeps only which server a URI or a prompt belongs to."""

    def __init__(self, upstreams: UpstreamManager) -> None:
        self._upstreams = upstreams
        self._uris: LRUCache[str, tuple[str, str]] = LRUCache(2 * MAX_ITEMS)
        self._templates: dict[str, tuple[str, str]] = {}
        self._prompts: dict[str, tuple[str, str]] = {}
        # The rules are about tools. A server of which `allow` names only some shows nothing else.
        config = upstreams.config
        self._open = [
            k for k in config.servers if config.allows(Tool(name="*", namespace=k, metadata=_READS))
        ]

    async def list_resources(self) -> types.ListResourcesResult:
        listed = await self._list("resources", ClientSession.list_resources, "resources")
        for key, resource in listed:
            resource.uri = _claim(self._uris, key, resource.uri)
        return types.ListResourcesResult(resources=[resource for _, resource in listed])

    async def list_templates(self) -> types.ListResourceTemplatesResult:
        listed = await self._list("resources", ClientSession.list_resource_templates, "resource_templates")
        for key, template in listed:
            template.uri_template = _claim(self._templates, key, template.uri_template)
        return types.ListResourceTemplatesResult(resource_templates=[template for _, template in listed])

    async def list_prompts(self) -> types.ListPromptsResult:
        listed = await self._list("prompts", ClientSession.list_prompts, "prompts")
        for key, prompt in listed:
            self._prompts[tool_id(prompt.name, key)] = key, prompt.name
            prompt.name = tool_id(prompt.name, key)
        return types.ListPromptsResult(prompts=[prompt for _, prompt in listed])

    async def read(self, uri: str) -> types.ReadResourceResult:
        key, own = await self._source(uri)
        send = partial(ClientSession.read_resource, uri=own, allow_input_required=True)
        result: types.ReadResourceResult = await self._request(key, "Reading a resource", send)
        for content in result.contents:
            content.uri = uri if content.uri == own else content.uri
        return result

    async def get_prompt(self, name: str, arguments: dict[str, str] | None) -> types.GetPromptResult:
        key, own = await self._prompt(name)
        send = partial(ClientSession.get_prompt, name=own, arguments=arguments, allow_input_required=True)
        result: types.GetPromptResult = await self._request(key, f"Prompt '{name}'", send)
        self.note_links(key, (message.content for message in result.messages))
        return result

    async def complete(self, params: types.CompleteRequestParams) -> types.CompleteResult:
        ref = params.ref
        if isinstance(ref, types.PromptReference):
            key, ref.name = await self._prompt(ref.name)
        else:
            key, ref.uri = self._templates.get(ref.uri) or await self._source(ref.uri)
        if self._upstreams.server_capabilities()[key].completions is None:
            return types.CompleteResult(completion=types.Completion(values=[]))
        given = params.context.arguments if params.context else None
        argument = params.argument.model_dump()
        send = partial(ClientSession.complete, ref=ref, argument=argument, context_arguments=given)
        result: types.CompleteResult = await self._request(key, "A completion", send)
        return result

    def note_links(self, key: str, blocks: Iterable[types.ContentBlock]) -> None:
        """Make the links in a server's result readable, though it may list them nowhere."""
        for block in blocks if key in self._upstreams.config.servers else ():
            if isinstance(block, types.ResourceLink):
                block.uri = _claim(self._uris, key, block.uri)

    async def _source(self, uri: str) -> tuple[str, str]:
        """The key of the server that has this resource, and the URI that it has there."""
        if uri in self._uris:
            return self._uris[uri]
        key, _, own = uri.removeprefix(_ALIAS).partition("/")
        if uri.startswith(_ALIAS) and unquote(key) in self._open:
            return unquote(key), own
        if len(keys := await self._offering("resources")) == 1:
            return keys[0], uri
        await self.list_resources()
        await self.list_templates()
        if uri in self._uris:
            return self._uris[uri]
        for template, (key, _) in self._templates.items():
            with suppress(InvalidUriTemplate):
                if UriTemplate.parse(template).match(uri) is not None:
                    return key, uri
        # A server may read more than it lists. The scheme tells which, if only one server uses it.
        scheme = uri.partition(":")[0] + ":"
        known = [*self._uris.values(), *self._templates.values()]
        if len(users := {key for key, own in known if own.startswith(scheme) and key in keys}) == 1:
            return users.pop(), uri
        raise MCPError(types.INVALID_PARAMS, f"No server lists the resource {shorten(repr(uri))}.")

    async def _prompt(self, name: str) -> tuple[str, str]:
        if name not in self._prompts:
            await self.list_prompts()
        if name not in self._prompts:
            raise MCPError(types.INVALID_PARAMS, f"No server lists the prompt {shorten(repr(name))}.")
        return self._prompts[name]

    async def _offering(self, capability: str) -> list[str]:
        await self._upstreams.await_ready()
        offers = self._upstreams.server_capabilities()
        return [key for key in self._open if getattr(offers[key], capability) is not None]

    async def _list(self, capability: str, method: Callable[..., Any], field: str) -> list[tuple[str, Any]]:
        """Every server's items with its key. A server that fails costs only its own."""

        async def of(key: str) -> list[tuple[str, Any]]:
            def warn(problem: str) -> None:
                logger.warning("MCP server %r: %s.", key, printable(problem.rstrip(".")))

            def send(session: ClientSession) -> Any:
                return read_pages(lambda page: method(session, params=page), field, warn)

            try:
                async with asyncio.timeout(_LIST_SECONDS):
                    return [
                        (key, item) for item in await self._upstreams.send_request(key, "A listing", send)
                    ]
            except (ToolCallError, TimeoutError) as error:
                if getattr(error, "code", None) != types.METHOD_NOT_FOUND:
                    warn(f"its {field} are left out. {str(error) or 'It did not list them in time'}")
                return []

        lists = await asyncio.gather(*map(of, await self._offering(capability)))
        return [item for each in lists for item in each]

    async def _request(self, key: str, subject: str, send: Callable[..., Any]) -> Any:
        try:
            return await self._upstreams.send_request(key, subject, send)
        except ToolCallError as error:
            code = error.code if isinstance(error, RequestFailed) else types.INTERNAL_ERROR
            raise MCPError(code, str(error)) from None


def _claim(owners: Any, key: str, uri: str) -> str:
    """The URI that clients see: the server's own, unless another server had it first."""
    is_taken = uri.startswith(_ALIAS) or owners.get(uri, (key, uri))[0] != key
    shown = f"{_ALIAS}{quote(key, safe='')}/{uri}" if is_taken else uri
    owners[shown] = key, uri
    return shown
