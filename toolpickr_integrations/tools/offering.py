"""Leaving out a tool whose schema would fail a whole request, and saying so once."""

import logging
from collections.abc import Iterable
from typing import Any

from ..errors import InvalidToolError
from ..schema.formats.layouts import check_well_formed
from .tool import Tool

logger = logging.getLogger(__name__)


def can_offer(tool: Tool, api_format: str | None = None, *, strict: bool = False) -> bool:
    """Whether the schema is well formed once repaired and, given a format, can be written in that."""
    if api_format and not can_offer(tool):
        return False
    # Kept on the tool, since every request asks. `model_copy` may bring it along to another schema.
    schema, verdicts = vars(tool).get("_verdicts", (None, {}))
    if schema is not tool.parameters:
        _, verdicts = vars(tool)["_verdicts"] = tool.parameters, {}
    if (key := (api_format, strict)) not in verdicts:
        try:
            if api_format:
                tool.get_json_schema(api_format, strict=strict)
            else:
                check_well_formed(tool.id, tool.parameters)
            verdicts[key] = True
        except InvalidToolError as error:
            verdicts[key] = False
            logger.warning("%s Until then it is left out.", error)
    return bool(verdicts[key])


def definitions(tools: Iterable[Tool], api_format: str, *, strict: bool = False) -> list[dict[str, Any]]:
    """The definitions of those tools that can be offered in this format."""
    offered = (tool for tool in tools if can_offer(tool, api_format, strict=strict))
    return [tool.get_json_schema(api_format, strict=strict) for tool in offered]
