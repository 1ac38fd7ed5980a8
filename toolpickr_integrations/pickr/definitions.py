"""Tool definitions as toolpickr's users write them."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer


class _Schema(BaseModel):
    """A JSON Schema that keeps the keywords it has no field for."""

    model_config = ConfigDict(extra="allow")

    @model_serializer(mode="wrap")
    def _keep_nulls(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        # `"const": null` and `"default": null` mean something, so `exclude_none` must not drop them.
        extra = self.model_extra or {}
        return {**dump(self), **{key: None for key in ("const", "default") if extra.get(key, ...) is None}}


class Property(_Schema):
    """The JSON Schema of one parameter. Any other keyword, such as `enum` or `anyOf`, may be given."""

    type: str | list[str] | None = None
    description: str | None = None
    items: dict[str, Any] | list[Any] | bool | None = None


class Parameters(_Schema):
    """The JSON Schema of a tool's arguments. Any other keyword, such as `$defs`, may be given."""

    type: str | list[str] = "object"
    properties: dict[str, Property | bool] = Field(default_factory=dict)
    required: list[str] | None = Field(default_factory=list)


class ToolDefinition(BaseModel):
    """A tool without its handler. Any `Catalog` takes one.

    Attributes:
        returns: What the tool gives back. It is kept in the tool's `metadata`.
        category: Searched like a tag.
    """

    name: str
    description: str
    parameters: Parameters | None = None
    returns: str | None = None
    category: str | None = Field(None, serialization_alias="tags")  # A catalog reads models by alias.
