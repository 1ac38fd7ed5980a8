"""Looking an agent's tools up in a catalog."""

from collections.abc import Mapping
from inspect import getdoc, ismethod
from itertools import product

from ..messages.fields import read_field
from .catalog import Catalog
from .snapshot import Snapshot
from .tool import Tool


def in_catalog(name: str, snapshot: Snapshot, allow: object) -> bool:
    """Whether the catalog has `name`. With a rule, also true in an outage, so that the rule still applies."""
    return snapshot.may_hold(name) if allow else name in snapshot.tools


class Origins:
    """Tells which of an agent's own tools are also the catalog's, under whatever id.

    Past matches are kept, so selection and `allow` still cover an agent's tool after the catalog drops it.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.at_start = catalog.snapshot()
        self._seen: dict[str, dict[str, Tool]] = {}

    def id_of(self, name: str | None, foreign: object) -> str | None:
        """The id that the catalog has, or else had, for the agent's tool. Its own name comes first."""
        if name is None or foreign is None:
            return None
        seen = self._seen.get(name, {})
        now = self._catalog.snapshot().with_name(name)
        known = (*now, *self.at_start.with_name(name), *seen.values())
        same = {held.id: held for held in known if _is_same(held, foreign)}
        if same.keys() - seen.keys():
            self._seen[name] = same | seen
        ids = same.keys() & {held.id for held in now} or same.keys()
        return name if name in ids else min(ids, default=None)

    def is_renamed(self, name: str | None, foreign: object) -> bool:
        return self.id_of(name, foreign) not in (None, name)


def _is_same(held: Tool, foreign: object) -> bool:
    """Whether the catalog's tool was made from this framework's tool, or from the same function."""
    original = getattr(held.handler, "original", held.handler)
    if isinstance(foreign, Mapping):  # A model keeps only the definitions of the tools that were bound to it.
        shown = read_field(foreign, "function") or foreign
        schema = read_field(shown, "parameters", "input_schema")
        texts = (held.description, getattr(original, "description", None) or getdoc(original))
        same_names = set(read_field(schema, "properties") or ()) == set(
            held.parameters.get("properties") or ()
        )
        return same_names and (read_field(shown, "description") or "") in texts
    pairs = product(_sources(original), _sources(foreign))
    # Each mention of a method makes a new object.
    return any(ours is theirs or (ismethod(ours) and ours == theirs) for ours, theirs in pairs)


def _sources(tool: object) -> list[object]:
    functions = (getattr(tool, key, None) for key in ("func", "coroutine", "real_fn"))
    return [source for source in (tool, *functions) if source is not None]
