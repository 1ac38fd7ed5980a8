"""Schemas that providers refuse. The rules are those of the exports, in `schema/formats`."""

from collections.abc import Iterable, Iterator, Sequence

from ...errors import InvalidToolError
from ...schema.formats import dialects
from ...schema.formats.drafts import Refusal
from ...schema.formats.layouts import check_well_formed
from ...schema.formats.portable import known_refusal
from ...schema.formats.repairs import repaired
from ...schema.json_data import copy_json
from ...tools.tool import Tool
from .findings import Finding

_LEFT_OUT = "Correct each error: until then, the tool is left out of requests."
_MENDED = "What is refused only as written is mended on export. Correct it for the sake of other clients."


def refused_schemas(tools: Iterable[Tool], formats: Sequence[str], strict: bool) -> Iterator[Finding]:
    for tool in tools:
        if refusals := _refusals(tool, formats, strict):
            yield from (Finding("schema", "error", [tool.id], refusal, _LEFT_OUT) for refusal in refusals)
        elif slip := _slip(tool):
            yield Finding("schema", "warning", [tool.id], f"As written, {slip}.", _MENDED)


def _refusals(tool: Tool, formats: Sequence[str], strict: bool) -> list[str]:
    def reason(error: InvalidToolError) -> str:
        return str(error).replace(f"Tool '{tool.id}'", "It", 1)

    try:
        check_well_formed(tool.id, tool.parameters)
    except InvalidToolError as error:
        return [reason(error)]
    refusals = []
    for api_format in formats:
        try:
            tool.get_json_schema(api_format, strict=strict)
        except InvalidToolError as error:
            refusals.append(reason(error))
    return refusals


def _slip(tool: Tool) -> str | None:
    """What would be refused if the schema were sent as it is."""
    try:
        dialects.check(dialects.standard(copy_json(tool.parameters)))
    except (Refusal, ValueError) as error:
        return str(error)
    return known_refusal(repaired(tool.parameters))
