"""A server's tools as `Tool`s in a catalog, and their results as a framework's agent needs them."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from mcp_types import CallToolResult, ContentBlock, TextResourceContents
from mcp_types import Tool as McpTool

from ...errors import InvalidToolError, ToolCallError, UnknownToolError
from ...tools.catalog import Catalog
from ...tools.handlers import ForeignHandler
from ...tools.ids import tool_id
from ...tools.media import Media, with_media
from ...tools.tool import Tool
from .instructions import is_instructions
from .listing import Warn

Call = Callable[[str, dict[str, Any]], Awaitable[CallToolResult]]

_RACES = 5  # Retries of an update that another replica got to first.


class UpstreamHandler(ForeignHandler):
    """Runs a tool on its MCP server."""

    original: McpTool
    checks_arguments = True
    depends_on: tuple[str, ...] = ()

    def __init__(self, original: McpTool, key: str, call: Call) -> None:
        super().__init__(original)
        self.key, self.call = key, call
        self.tool_id = tool_id(original.name, key)
        self.server_schema = original.input_schema

    async def acall(self, /, **arguments: Any) -> Any:
        result = await self.call(self.tool_id, arguments)
        value = _value(result)
        if result.is_error:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            raise ToolCallError(text or f"Tool '{self.tool_id}' failed.")
        media = filter(None, map(_media, result.content))
        return with_media(value, media) if isinstance(value, str) else value


def update_catalog(
    catalog: Catalog, key: str, listed: list[McpTool], call: Call, allows: Callable[[Tool], bool], warn: Warn
) -> list[Tool]:
    """Make the server's tools in the catalog match `listed`, in one step. Returns those that are denied."""
    if not listed and catalog.is_shared:  # Such as after losing its credentials. Other replicas may be fine.
        warn("it lists no tools, so any that it had stay in the shared catalog")
        return []
    for _ in range(_RACES):
        with suppress(UnknownToolError):  # Another replica heard of a removal too, and was quicker.
            return _update(catalog, key, listed, call, allows, warn)
    return _update(catalog, key, listed, call, allows, warn)


def _update(
    catalog: Catalog, key: str, listed: list[McpTool], call: Call, allows: Callable[[Tool], bool], warn: Warn
) -> list[Tool]:
    snapshot, shared = catalog.snapshot(), catalog.is_shared
    held = {tool.id: tool for tool in snapshot.in_namespaces([key])}
    # By key, so that a new manager takes over the tools that a closed one left.
    ours = {
        tool.id: tool.handler
        for tool in held.values()
        if isinstance(tool.handler, UpstreamHandler) and tool.handler.key == key
    }
    # Other replicas' tools get a handler here, but only those that this one has served are ever removed.
    free = ours.keys() | {tool.id for tool in held.values() if shared and tool.handler is None}
    kept: set[str] = set()
    changed: list[Tool] = []
    denied: list[Tool] = []
    instructions = tuple(tool_id(each.name, key) for each in listed if is_instructions(each))
    for definition in listed:
        try:
            handler = UpstreamHandler(definition, key, call)
            old = ours.get(handler.tool_id)
            if handler.tool_id in kept or (handler.tool_id not in free and handler.tool_id in snapshot.tools):
                warn(f"a tool {definition.name!r} is left out, as another has the id {handler.tool_id!r}")
                continue
            if is_instructions(definition) and not kept:  # They come last, and no tool is left to use.
                continue
            handler.depends_on = () if is_instructions(definition) else instructions
            if not old or (old.original, old.call, old.depends_on) != (definition, call, handler.depends_on):
                if not allows(tool := _tool(handler)) and not is_instructions(definition):
                    denied.append(tool.model_copy(update={"handler": None}))
                    if not (shared and old):
                        continue
                    tool = denied[-1]  # This config is not the other replicas', so only the handler goes.
                changed.append(tool)
            kept.add(handler.tool_id)
        except InvalidToolError as error:
            warn(f"its tool {definition.name!r} is left out: {str(error).rstrip('.')}")
    catalog.add_all(changed, replace=True, remove=ours.keys() - kept)
    return denied


def _tool(handler: UpstreamHandler) -> Tool:
    definition = handler.original
    rest = definition.model_dump(
        mode="json", by_alias=True, exclude_none=True, exclude={"name", "description", "input_schema"}
    )
    return Tool(
        name=definition.name,
        namespace=handler.key,
        description=definition.description or "",
        parameters=definition.input_schema,
        depends_on=handler.depends_on,
        metadata=rest,
        handler=handler,
    )


def _value(result: CallToolResult) -> Any:
    """The text, with the structured content if the text does not repeat it; without text, that content."""
    text = "\n".join(map(_text, result.content))
    data = result.structured_content
    if data is None:
        return text
    if not text:
        return data
    if any(_repeats(_text(block), data) for block in result.content):
        return text
    return f"{text}\n{json.dumps(data, ensure_ascii=False)}"


def _repeats(text: str, data: Any) -> bool:
    # The SDKs wrap a value that is not an object as {"result": value}, and a list's items are a block each.
    inner = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    candidates = [data, inner, *(inner if isinstance(inner, list) else ())]
    try:
        return text in candidates or json.loads(text) in candidates
    except (ValueError, RecursionError):
        return False


def _media(block: ContentBlock) -> Media | None:
    """A link is not media: a provider would have to fetch it, and refuses what it cannot reach."""
    if block.type == "image" or block.type == "audio":
        return Media.read(block.mime_type, block.data, _text(block))
    if block.type == "resource" and not isinstance(block.resource, TextResourceContents):
        return Media.read(block.resource.mime_type, block.resource.blob, _text(block))
    return None


def _text(block: ContentBlock) -> str:
    """A block as text. Binary content is only named, as base64 would fill the model's context."""
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"[{block.name}: {block.uri}]"
    if block.type != "resource":
        return f"[{block.mime_type} content, not shown]"
    if isinstance(block.resource, TextResourceContents):
        return block.resource.text
    return f"[{block.resource.uri}: binary content, not shown]"
