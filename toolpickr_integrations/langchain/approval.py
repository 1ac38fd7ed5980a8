"""Making other middlewares' rules hold for a tool that runs under a longer id than the name in the rule."""

from collections.abc import Iterable
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolCallLimitMiddleware

from ..errors import ConfigurationError
from ..tools.catalog import Catalog


class _Rules(dict[str, Any]):
    """Approval rules by name. A catalog tool's id also finds the rule for its qualified or bare name."""

    catalogs: list[Catalog]

    def __missing__(self, tool_id: str) -> Any:
        for catalog in self.catalogs:
            if tool := catalog.snapshot().tools.get(tool_id):
                for name in self.keys() & {tool.qualified_name} or self.keys() & {tool.name}:
                    return self[name]
        raise KeyError(tool_id)

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name) is not None


def extend_rules(middleware: Iterable[object], catalog: Catalog, names: set[str]) -> None:
    """Have approval pause for `db__drop_table` under a rule for `drop_table`, also if that tool comes later.

    Args:
        names: Those of the agent's other tools.

    Raises:
        ConfigurationError: A limit is on a name under which no call is ever made.
    """
    for each in middleware:
        if isinstance(each, HumanInTheLoopMiddleware):
            rules = _Rules(each.interrupt_on)
            earlier = getattr(each.interrupt_on, "catalogs", [])
            rules.catalogs = [catalog, *(other for other in earlier if other is not catalog)]
            each.interrupt_on = rules
        elif isinstance(each, ToolCallLimitMiddleware) and (name := each.tool_name) and name not in names:
            ids = [tool.id for tool in catalog.snapshot().named(name)]
            if ids and name not in ids:
                raise ConfigurationError(
                    f"The limit on '{name}' would never apply, as that tool is called by its id. "
                    f"Set tool_name to '{ids[0]}'."
                )
