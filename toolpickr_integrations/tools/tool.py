"""The one description of a tool that every other part works with."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from .._support.copying import copy_or_share
from .._support.text import shorten, summarise
from ..errors import InvalidToolError
from ..schema.formats import layouts
from ..schema.json_data import copy_json
from ..schema.signatures import Signature, foreign_context, injecting_framework, read_signature
from ..schema.validate import check_object_schema
from . import handlers
from .arguments import bind_arguments
from .ids import tool_id

# Limits on one tool, far above real ones. They keep a faulty server or file from exhausting memory.
MAX_NAME = 1_000
MAX_TEXT = 1_000_000
MAX_ITEMS = 10_000
_LISTS = ("tags", "examples", "depends_on", "provides", "requires")


class Tool(BaseModel):
    """A tool's definition and, optionally, the callable that runs it. Only `name` is required.

    Attributes:
        name: The name as given. The model sees and calls `id`.
        parameters: The JSON Schema of the arguments, untouched. Left out, it is read from the
            handler's signature, and then a missing description is read from its docstring.
        namespace: Where the tool comes from, such as an MCP server. It keeps equal names apart.
        tags: More words to find the tool by.
        examples: Requests that the tool serves.
        depends_on: Tools that are bound along with this one.
        provides: Capabilities, which other tools name in `requires`.
        requires: Capabilities whose providers are bound along with this tool.
        metadata: Your own data. It is not searched, and not sent, except that the "mcp" format takes
            its `title`, `annotations` and `outputSchema`.
        handler: A sync or async callable, which gets the arguments as keywords.

    Examples:
        ```python
        from toolpickr_integrations import Tool

        def get_weather(city: str) -> str:
            "Get the weather forecast for a city."
            return f"Rain in {city}"

        tool = Tool(name="forecast", namespace="weather", handler=get_weather, tags=["rain"])
        print(tool.id, tool.run({"city": "Oslo"}), sep=": ")
        ```

        ```text
        weather__forecast: Rain in Oslo
        ```
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(max_length=MAX_NAME)
    description: str = Field("", max_length=MAX_TEXT)
    parameters: dict[str, Any] = Field(default_factory=lambda: {"type": "object", "properties": {}})
    namespace: str | None = Field(None, max_length=MAX_NAME)
    tags: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    provides: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    metadata: dict[str, Any] = Field(default_factory=dict, repr=False)
    handler: Callable[..., Any] | None = Field(None, exclude=True, repr=False)

    if not TYPE_CHECKING:  # Type checkers keep the signature that the fields give.

        def __init__(self, /, **fields):
            if fields.get("parameters") is None and callable(fields.get("handler")):
                fields = _described_by_handler(fields)
            try:
                super().__init__(**fields)
            except ValidationError as error:
                name = quoted_name(fields)
                unknown = fields.keys() - Tool.model_fields.keys()
                known = f" The fields are: {', '.join(Tool.model_fields)}." if unknown else ""
                raise InvalidToolError(f"Tool {name} is not valid. {summarise(error)}.{known}") from None

    @field_validator("name")
    @classmethod
    def _not_blank(cls, name: str) -> str:
        if not name.strip():
            raise ValueError("is blank; give the tool a name")
        return name

    @field_validator("description", mode="before")
    @classmethod
    def _optional_text(cls, text: object) -> object:
        return "" if text is None else text

    @field_validator("namespace")
    @classmethod
    def _empty_is_none(cls, namespace: str | None) -> str | None:
        return namespace or None

    @field_validator(*_LISTS, mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        if isinstance(value, (set, frozenset)):
            return sorted(value, key=str)  # A set's order differs between processes.
        return () if value is None else (value,) if isinstance(value, str) else value

    @field_validator(*_LISTS)
    @classmethod
    def _within_limits(cls, items: tuple[str, ...]) -> tuple[str, ...]:
        if len(items) > MAX_ITEMS or sum(map(len, items)) > MAX_TEXT:
            raise ValueError(f"holds more than {MAX_ITEMS:,} items or {MAX_TEXT:,} characters; keep fewer")
        return items

    @field_validator("parameters", mode="before")
    @classmethod
    def _object_schema(cls, schema: object) -> object:
        copy = {"type": "object", "properties": {}} if schema is None else copy_json(schema)
        check_object_schema(copy)
        return copy

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """The copy shares a handler that cannot be copied, such as a method of a client."""
        memo = {} if memo is None else memo
        copy_or_share(getattr(self.handler, "original", None), memo)
        copy_or_share(self.handler, memo)
        return super().__deepcopy__(memo)

    @property
    def id(self) -> str:
        """What the model sees and calls. It depends on the name and the namespace alone."""
        return tool_id(self.name, self.namespace)

    @property
    def qualified_name(self) -> str:
        """`namespace.name`, or the name alone."""
        return f"{self.namespace}.{self.name}" if self.namespace else self.name

    def __hash__(self) -> int:
        return hash((self.namespace, self.name))

    def replace(self, **changes: Any) -> "Tool":
        """A copy with other values in these fields. Unlike pydantic's `model_copy`, it checks them."""
        return Tool(**{**dict(self), **changes})

    def get_json_schema(self, api_format: str = "openai-chat", *, strict: bool = False) -> dict[str, Any]:
        """The definition to send to a provider, named by `id`. It is yours to change.

        Args:
            api_format: "openai-chat", "openai-responses", "anthropic", "gemini", "mcp" or "rosetta-ir".
            strict: Write the schema for strict mode, in which the provider holds the model to it.

        Raises:
            ConfigurationError: The format is unknown.
            InvalidToolError: The format cannot express the tool's schema.
        """
        return layouts.definition(
            api_format, self.id, self.description, self.parameters, self.metadata, strict=strict
        )

    def describe(self, api_format: str = "openai-chat", *, strict: bool = False) -> dict[str, Any]:
        """Another name for `get_json_schema`."""
        return self.get_json_schema(api_format, strict=strict)

    def run(self, arguments: Mapping[str, Any] | None = None) -> Any:
        """Validate the arguments and return the handler's result.

        Raises:
            ToolCallError: There is no handler, or the arguments are wrong. The handler's own
                exceptions pass through.
        """
        return handlers.call(bind_arguments(self, arguments))

    async def arun(self, arguments: Mapping[str, Any] | None = None) -> Any:
        """Like `run`, without blocking the event loop."""
        return await handlers.acall(bind_arguments(self, arguments))


def quoted_name(fields: Mapping[str, Any]) -> str:
    """The name in these fields, short and in quotes, for an error's message."""
    return shorten(repr(fields.get("name", "without a name")), 80)


def describing_signature(function: Callable[..., Any], name: str) -> Signature:
    """The function's signature. Raises InvalidToolError if JSON Schema cannot describe the parameters."""
    if parameter := foreign_context(function):
        raise InvalidToolError(
            f"Function {name} takes another framework's run context as '{parameter}', which only that "
            "framework can supply and a model must not. Wrap it in a function without that parameter, "
            f"or set it with functools.partial(function, {parameter}=...)."
        )
    try:
        return read_signature(function)
    except Exception as error:
        cause = shorten(str(error).partition(". Set `")[0].partition("\n")[0])
        raise InvalidToolError(
            f"The parameters of function {name} cannot be described in JSON Schema: {cause}. "
            "Use JSON types or pydantic models defined at module level, "
            "or pass Tool(name=..., parameters=..., handler=...)."
        ) from error


def _described_by_handler(fields: dict[str, Any]) -> dict[str, Any]:
    handler = fields["handler"]
    if isinstance(handler, handlers.ForeignHandler):
        return fields
    if injecting_framework(handler):  # The model must not be offered that argument.
        raise InvalidToolError(
            f"The handler of tool {quoted_name(fields)} takes an argument that a framework supplies. "
            "Add the function itself to the catalog, or make it a tool of that framework."
        )
    try:
        signature = describing_signature(handler, quoted_name(fields))
    except InvalidToolError:
        if handlers.mismatch(partial(handler)) or foreign_context(handler):
            raise
        return fields  # It works without arguments, as a mock or `print` does.
    description = signature.description if fields.get("description") is None else fields["description"]
    return {**fields, "description": description, "parameters": signature.schema}
