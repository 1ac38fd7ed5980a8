"""The tools that a model call comes with before selection."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..adapters.langchain import to_bindable
from ..selector import ToolSelector
from ..snapshot import Snapshot
from ..tool import Tool


def name_of(tool: object) -> str | None:
    """The name of anything that `bind_tools` takes. An unknown layout has none."""
    if isinstance(tool, Mapping):
        nested = tool.get("function")
        name = (nested if isinstance(nested, Mapping) else tool).get("name")
    else:
        name = getattr(tool, "name", None) or getattr(tool, "__name__", None)
    return name if isinstance(name, str) else None


def in_catalog(name: str, selector: ToolSelector) -> bool:
    """Where there is a rule to apply, a tool is not let through for want of an answer from the database."""
    snapshot = selector.catalog.snapshot()
    return snapshot.may_hold(name) if selector.allow else name in snapshot.tools


def outside(is_managed: Callable[[str], bool], offered: Iterable[Any]) -> list[Any]:
    """The tools that selection leaves alone. A provider's built-in tool is one, whatever its name."""
    return [
        tool for tool in offered if _is_built_in(tool) or not (name := name_of(tool)) or not is_managed(name)
    ]


def is_renamed(tool: object, snapshot: Snapshot) -> bool:
    """Whether the catalog holds this very tool, or its function, under an id that is not its name."""
    name = name_of(tool)
    if name is None or name in snapshot.tools:
        return False
    sources = [tool, *filter(None, (getattr(tool, key, None) for key in ("func", "coroutine")))]
    held = (getattr(known.handler, "original", known.handler) for known in snapshot.named(name))
    return any(original is source for original in held for source in sources)


def combined(kept: list[Any], selected: Iterable[Tool]) -> list[Any]:
    """No name twice. The tools that never change go first, for the provider's prompt cache."""
    taken = set(map(name_of, kept))
    return [*kept, *(to_bindable(tool) for tool in selected if tool.id not in taken)]


def _is_built_in(tool: object) -> bool:
    return isinstance(tool, Mapping) and tool.get("type", "function") not in ("function", "custom")
