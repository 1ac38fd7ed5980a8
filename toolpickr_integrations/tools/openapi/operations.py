"""A tool for each operation of a document, with what is needed to call it."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

from ..._support.files.storage import MAX_VALUES
from ..._support.text import shorten
from ...errors import InvalidToolError
from ...schema.formats.drafts import Node
from ..tool import MAX_NAME, Tool
from .document import Document
from .inputs import PLACEHOLDER, Body, Input, InputReader
from .schemas import Schemas

MAX_OPERATIONS = 100_000  # Microsoft Graph, the largest known, has about a fifth of that.
# The first three are those that OpenAPI says to ignore. The others are credentials, or frame the request.
_CLIENT_HEADERS = frozenset(
    {"accept", "content-type", "authorization", "proxy-authorization", "cookie"}
    | {"host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "expect"}
)
_NOT_IN_ARGUMENT = re.compile(r"[^A-Za-z0-9_.-]+")  # Anthropic refuses these, and over 64 characters.
_READING = ("GET", "HEAD", "OPTIONS", "QUERY")


@dataclass(frozen=True)
class Operation:
    """How a tool's arguments become a request.

    Attributes:
        inputs: By the argument's name.
        reserved: The place and lower-case name of each parameter that a model may not set.
    """

    method: str
    path: str
    inputs: Mapping[str, Input]
    body: Body | None
    reserved: frozenset[tuple[str, str]]


@dataclass(frozen=True)
class Api:
    """A document, read. `credentials` and `base_path` are as in `Document`."""

    tools: list[tuple[Tool, Operation]]
    credentials: Collection[tuple[str, str]]
    base_path: str


def read_api(root: Mapping[str, Any], supplied: Collection[tuple[str, str]] = ()) -> Api:
    """Every operation or, with an InvalidToolError, none. What a tool lacks is logged as a warning.

    Args:
        supplied: The place and lower-case name of the parameters that the user's client sets.
    """
    with _reading("This OpenAPI document"):
        document = Document(root)
        found = []
        for entry in document.operations():
            found.append(entry)
            if len(found) > MAX_OPERATIONS:
                raise ValueError(f"it has more than {MAX_OPERATIONS:,} operations. Split it")
        if not found:
            raise ValueError("it has no operations under 'paths'. Webhooks and components cannot be called")
    reserved = frozenset({*supplied, *document.credentials, *(("header", name) for name in _CLIENT_HEADERS)})
    schemas = Schemas(document)
    reader = InputReader(document, schemas)
    tools, room = [], MAX_VALUES
    for name, (method, path, operation, item) in zip(_tool_names(found), found, strict=True):
        label = shorten(repr(f"{method} {path}"), 100)
        with _reading(f"The OpenAPI operation {label}"):
            inputs, body = reader.read(path, operation, item, label)
            hidden = [each for each in inputs if each.key in reserved]
            shown = [each for each in inputs if each.key not in reserved]
            call = Operation(method, path, _by_argument(shown), body, reserved)
            parameters = schemas.with_definitions(_parameters(call.inputs), label)
            tools.append((_tool(name, call, parameters, item | operation, hidden), call))
        # References let a small document stand for a huge one, so it is held to a file's limit once expanded.
        text = json.dumps(parameters)
        if (room := room - text.count(",") - text.count("{") - len(text) // 100) < 0:
            raise InvalidToolError(
                f"This OpenAPI document's references expand to more than {MAX_VALUES:,} values. "
                "Keep only the paths that you need."
            )
    document.report_losses()
    return Api(tools, document.credentials, document.base_path())


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidToolError(f"{what} cannot be read: {str(error).removesuffix('.')}.") from None


def _tool(name: str, call: Operation, parameters: Node, operation: Node, hidden: list[Input]) -> Tool:
    summary, details = (str(operation.get(key) or "").strip() for key in ("summary", "description"))
    text = details if details.startswith(summary) else f"{summary}\n\n{details}".strip()
    text = text or f"{call.method} {call.path}"
    tags = operation.get("tags") or []
    metadata = {
        "method": call.method,
        "path": call.path,
        "annotations": {"readOnlyHint": call.method in _READING},
    }
    return Tool(
        name=name,
        description=f"Deprecated. {text}" if operation.get("deprecated") is True else text,
        parameters=parameters,
        tags=tuple(map(str, tags if isinstance(tags, list) else [tags])),
        metadata=metadata | ({"left_to_client": [each.name for each in hidden]} if hidden else {}),
    )


def _parameters(inputs: Mapping[str, Input]) -> Node:
    properties = {name: each.schema for name, each in inputs.items()}
    required = [name for name, each in inputs.items() if each.required]
    for schema in properties.values():
        if isinstance(schema.get("required"), bool):  # It would be read as the tool's own.
            del schema["required"]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return {key: value for key, value in schema.items() if value != []}


def _tool_names(found: list[tuple[str, str, Node, Node]]) -> list[str]:
    """The operationIds. A missing one is made of the method and path, and repeated ones all gain those."""
    given = [str(operation.get("operationId") or "").strip()[: MAX_NAME // 2] for _, _, operation, _ in found]
    counts = Counter(given)
    taken = {name for name in given if counts[name] == 1}
    names: list[str] = []
    for name, (method, path, _, _) in zip(given, found, strict=True):
        if not name or counts[name] > 1:
            words = re.findall(r"[^\W_]+", PLACEHOLDER.sub(r"by_\2", path))
            stem = "_".join(filter(None, [name, method.lower(), *words]))[: MAX_NAME - 20]
            name = _free(stem, taken, len(names))
            taken.add(name)
        names.append(name)
    return names


def _by_argument(inputs: list[Input]) -> dict[str, Input]:
    """Each input under a name that every provider takes. Of two with one name, the later gains its place."""
    names: dict[int, str] = {}
    taken: set[str] = set()
    for position, each in enumerate(inputs):  # A name that is fine as it is never goes to another input.
        if 0 < len(each.name) <= 64 and not _NOT_IN_ARGUMENT.search(each.name) and each.name not in taken:
            names[position] = each.name
            taken.add(each.name)
    for position, each in enumerate(inputs):
        if position not in names:
            stem = _NOT_IN_ARGUMENT.sub("_", each.name).strip("_")[-48:]
            place = "body" if each.place == "field" else each.place
            if not stem or stem in taken:
                stem = _free(f"{place}_{stem}".rstrip("_"), taken, position)
            names[position] = stem
            taken.add(stem)
            if (
                each.name not in stem
            ):  # Such as a name in another script, which was all the model had to go by.
                each.schema.setdefault("title", each.name)
    return {names[position]: each for position, each in enumerate(inputs)}


def _free(stem: str, taken: Collection[str], position: int) -> str:
    """The stem, or that with a number. After the first few it counts from `position`, to stay linear."""
    numbered = (f"{stem}_{number}" for number in chain(range(2, 10), count(position + 10)))
    return next(name for name in chain([stem], numbered) if name not in taken)
