"""The set of tools to choose from."""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, ParamSpec, Self, TypeVar
from weakref import WeakSet

from pydantic import BaseModel

from .._support.forking import Lock, cached_property
from .._support.tables import MAX_ROWS, Table, counted, html_table
from .._support.text import shorten
from ..errors import DuplicateToolError, InvalidToolError
from .adapters import to_tools
from .snapshot import Snapshot
from .tool import Tool

P = ParamSpec("P")
T = TypeVar("T")


class Catalog:
    """Tools of any origin, by id. Safe to change while other threads select from it.

    Args:
        tools: Any mix of functions, LangChain and LlamaIndex tools, `Tool`s, and OpenAI, Anthropic,
            Gemini and MCP definitions.

    Examples:
        ```python
        from toolpickr_integrations import Catalog

        def get_weather(city: str) -> str:
            "Get the weather forecast for a city."
            return f"Rain in {city}"

        catalog = Catalog([get_weather])
        catalog.add({"name": "refund_order", "description": "Refund an order."})
        print([tool.id for tool in catalog])
        ```

        ```text
        ['get_weather', 'refund_order']
        ```
    """

    # Internal: what kind of catalog this is. A subclass that keeps its tools elsewhere sets these.
    in_memory = True  # False if looking a tool up may wait for a database, and listing them all is slow.
    is_shared = False  # Other processes use it too, so a tool without a handler may be one of theirs.
    backend: Any = None  # The ranking's `Backend`, if the catalog keeps vectors and usage itself.

    def __init__(self, tools: Iterable[object] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        self._snapshot: Snapshot | None = None
        self._lock = Lock()
        self.add_all(tools)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has the tools of this moment, and no selector follows it yet."""
        state = vars(self) | {"_tools": dict(self.snapshot().tools), "_snapshot": None}
        state.pop("_selectors", None)
        return state

    @cached_property
    def _selectors(self) -> WeakSet[Any]:
        """Those that follow this catalog, so that a registry can answer the searches that they offer."""
        return WeakSet()

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read a JSON, JSON Lines or YAML file of tools, or an OpenAPI document. It may be gzipped."""
        from .files import read_tools

        return cls(read_tools(path))

    def to_file(self, path: str | os.PathLike[str]) -> None:
        """Write the definitions in the format that the suffix names. Handlers are not written."""
        from .files import write_tools

        write_tools(list(self), path)

    def add(self, tool: object, namespace: str | None = None, replace: bool = False) -> Tool:
        """Add one tool, and return it as a `Tool`."""
        tools = to_tools(tool)
        if len(tools) != 1:
            raise InvalidToolError(f"This {type(tool).__name__} holds {len(tools)} tools. Use add_all.")
        return self.add_all(tools, namespace, replace)[0]

    def add_all(
        self,
        tools: Iterable[object],
        namespace: str | None = None,
        replace: bool = False,
        *,
        remove: Iterable[str] = (),
    ) -> list[Tool]:
        """Add all of the tools or, on an error, none.

        Args:
            namespace: Given to every tool, in place of its own.
            replace: Let a tool take the place of one with the same id.
            remove: Tools to take out in the same step.
        """
        added: dict[str, Tool] = {}
        for source in _each(tools):
            for tool in to_tools(source):
                if namespace is not None:
                    tool = tool.replace(namespace=namespace)
                if (tool_id := tool.id) in added:
                    raise _duplicate(added[tool_id], tool, "")
                added[tool_id] = tool
        self._apply(added, list(remove), replace)
        return list(added.values())

    def _apply(self, added: Mapping[str, Tool], remove: Sequence[str], replace: bool) -> None:
        with self._lock:
            removed = checked_removals(Snapshot(self._tools), added, remove, replace)
            if added or removed:
                self._snapshot = None
            for tool_id in removed:
                del self._tools[tool_id]
            self._tools.update(added)

    def remove(self, tool_id: str) -> None:
        """Remove a tool, named by its id, `namespace.name` or an unambiguous name."""
        self.add_all((), remove=[tool_id])

    def snapshot(self) -> Snapshot:
        """Internal: the tools as they are now. The same object is returned until the catalog changes."""
        with self._lock:
            # Copied on the first read after a change, so that adding tools one by one stays linear.
            if self._snapshot is None:
                self._snapshot = Snapshot(dict(self._tools))
            return self._snapshot

    async def look_up(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Internal: run `work`, which looks tools up, on a thread if that may wait for a database."""
        return work(*args, **kwargs) if self.in_memory else await asyncio.to_thread(work, *args, **kwargs)

    def _get(self, tool_id: str) -> Tool | None:
        with self._lock:
            return self._tools.get(tool_id)

    def __getitem__(self, tool_id: str) -> Tool:
        """A tool, named by its id, `namespace.name` or an unambiguous name."""
        return self._get(tool_id) or self.snapshot().resolve(tool_id)

    def __contains__(self, tool: object) -> bool:
        if isinstance(tool, Tool):
            return self._get(tool.id) == tool
        return isinstance(tool, str) and bool(self._get(tool) or len(self.snapshot().named(tool)) == 1)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.snapshot().tools.values())

    def __len__(self) -> int:
        with self._lock:
            return len(self._tools)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} tools>"

    def _repr_html_(self) -> str:
        tools = self.snapshot().tools.values()
        shown = islice(tools, MAX_ROWS)
        rows = [(t.id, t.description, ", ".join(t.parameters.get("properties") or ())) for t in shown]
        title = counted(len(tools), "tool", "tools")
        return html_table(Table(title, ("Tool", "Description", "Parameters"), rows))


def checked_removals(
    present: Snapshot, added: Mapping[str, Tool], remove: Sequence[str], replace: bool
) -> set[str]:
    """The ids that `remove` names. Raises if one is unknown, or if `added` would displace a tool unasked."""
    removed = {present.resolve(name).id for name in remove}
    for tool_id, tool in () if replace else added.items():
        if tool_id not in removed and (held := present.tools.get(tool_id)):
            raise _duplicate(held, tool, ", or pass replace=True to keep the new one")
    return removed


def _each(tools: object) -> Iterable[object]:
    if isinstance(tools, (str, bytes, os.PathLike)):
        raise InvalidToolError("Expected a list of tools, not text. To read a file, use Catalog.from_file.")
    # A definition or a pydantic object iterates over its fields, but stands for tools as a whole.
    return tools if isinstance(tools, Iterable) and not isinstance(tools, (Mapping, BaseModel)) else [tools]


def _duplicate(first: Tool, second: Tool, other_fix: str) -> DuplicateToolError:
    one, two = (f"{t.qualified_name!r} ({shorten(t.description, 60)!r})" for t in (first, second))
    return DuplicateToolError(
        f"Two tools have the id '{first.id}': {one} and {two}. "
        f"Rename one or give it a namespace (namespace=...){other_fix}."
    )
