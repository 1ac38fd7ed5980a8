"""What one process sees of the shared tools: a copy of them all, or a window with a cache."""

import functools
import hashlib
from collections.abc import Callable, Collection, ItemsView, Iterable, Iterator, Mapping, Sequence, ValuesView
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._support.copying import Shared
from .._support.lru import Recent
from ..errors import DatabaseError
from ..models.base import Vectors
from ..tools.snapshot import Snapshot, literal_start
from ..tools.tool import MAX_NAME, Tool
from ._compat import Connection
from .candidates import EVERYWHERE, Scope, ids_from, ids_in, namespace_samples
from .database import Database
from .entries import PAGE, Entry, all_entries, label, labelled_ids, page_after, read_entries
from .models import Model
from .tables import Revision, Stamp, Totals, newest_revision

TOOLS_KEPT = 5_000  # In a window's cache.
_TERMS_KEPT = 100_000  # The same, for the counts of terms.
_NEIGHBOURS = """(SELECT id FROM toolpickr_tools WHERE id >= %(id)s ORDER BY id LIMIT 25)
    UNION ALL (SELECT id FROM toolpickr_tools WHERE id < %(id)s ORDER BY id DESC LIMIT 25)"""

Handlers = Mapping[str, Callable[..., Any] | None]


def _with_handler(tool: Tool, handler: Callable[..., Any] | None) -> Tool:
    return tool if handler is tool.handler else tool.model_copy(update={"handler": handler})


def _snapshot_of(tools: Iterable[Tool]) -> Snapshot:
    return Snapshot({tool.id: tool for tool in tools})


def _definition(entry: Entry | None) -> str | None:
    return entry.definition if entry else None


class MirrorSnapshot(Snapshot):
    """`model` made its vectors."""

    def __init__(self, tools: Mapping[str, Tool], vectors: Mapping[str, Vectors], model: Model) -> None:
        super().__init__(tools, vectors)
        self.model = model


class Mirror:
    """Every tool and vector, in memory. Reading never touches the database."""

    def __init__(self, handlers: Handlers) -> None:
        self.snapshot = MirrorSnapshot({}, {}, Model())
        self.totals = Totals()
        self._handlers = handlers

    def refresh(
        self,
        connection: Connection,
        revision: Revision,
        totals: Totals,
        model: Model,
        ids: Collection[str] | None,
    ) -> None:
        """Read these tools again, or all."""
        if ids is not None and not ids:
            return
        old = Snapshot({}) if ids is None else self.snapshot
        tools, vectors = dict(old.tools), dict(old.vectors)
        found: Iterable[tuple[str, Entry]]
        if ids is None:
            found = all_entries(functools.partial(page_after, connection))
        else:
            entries = read_entries(connection, ids)
            for key in set(ids) - entries.keys():
                tools.pop(key, None)
                vectors.pop(key, None)
            found = sorted(entries.items(), key=lambda item: item[1].position)
        for key, entry in found:
            tools[key] = _with_handler(entry.tool, self._handlers.get(key))
            if entry.vectors is not None and model.encoder:
                vectors[key] = entry.vectors
        self.snapshot, self.totals = MirrorSnapshot(tools, vectors, model), totals

    def reattach(self, ids: Iterable[str]) -> None:
        """Give these tools the handlers that they have now."""
        tools = self.snapshot.tools
        now = {key: _with_handler(tools[key], self._handlers.get(key)) for key in ids if key in tools}
        if any(tool is not tools[key] for key, tool in now.items()):
            self.snapshot = MirrorSnapshot({**tools, **now}, self.snapshot.vectors, self.snapshot.model)


class Window(Shared):
    """Reads tools when they are asked for, and keeps the most recent until they change.

    Attributes:
        entries: Their tools have this process's handlers. None stands for an id that no tool has.
        term_counts: For a term's key, how many tools have it in each field.
        searched: Whether a search has filled the cache. Before, it holds only what was looked up by name.
    """

    def __init__(self, handlers: Handlers, database: Database) -> None:
        self.database = database
        self.searched = False
        self.totals = Totals()
        self.entries: Recent[str, Entry | None] = Recent(TOOLS_KEPT)
        self.term_counts: Recent[int, tuple[int, ...]] = Recent(_TERMS_KEPT)
        self.answers: Recent[bytes, list[str]] = Recent(TOOLS_KEPT)
        self.snapshot: Snapshot = _WindowSnapshot(self)
        self._handlers = handlers
        self._revision = Revision()

    def refresh(
        self,
        connection: Connection,
        revision: Revision,
        totals: Totals,
        model: Model,
        ids: Collection[str] | None,
    ) -> None:
        if ids is None or ids:
            self.totals = totals
            self.term_counts.forget()
            self.answers.forget()
            self.reattach(ids)
        self._revision = revision  # Last, as it vouches for what is cached.

    def reattach(self, ids: Iterable[str] | None) -> None:
        self.entries.forget(ids)
        self.snapshot = _WindowSnapshot(self)

    def load(self, ids: Collection[str], *, or_cached: bool = True) -> dict[str, Entry]:
        """The entries that exist, all of one revision. In an outage, the cached ones if `or_cached`."""
        revision, version, found = self._revision, self.entries.version, self.entries.get(ids)

        def read(connection: Connection) -> dict[str, Entry | None]:
            newest = newest_revision(connection)
            current = newest == revision
            wanted = [key for key in ids if not (current and key in found)]
            entries = read_entries(connection, wanted)
            new = {key: self._attached(entries.get(key), newest.stamp) for key in wanted}
            if current:
                self.entries.keep(new, version)
            elif stale := [key for key in found if _definition(found[key]) != _definition(new[key])]:
                self.entries.forget(stale)  # Else a later look at one of them would go back in time.
            return new

        if any(key not in found for key in ids):
            try:
                found |= self.database.read(read)
            except DatabaseError:
                if not or_cached:
                    raise
        return {key: entry for key, entry in found.items() if entry}

    def with_labels(self, texts: Collection[str]) -> list[Tool]:
        """As `labelled_ids`, in the order of their ids."""
        return self.queried(("labels", *texts), lambda connection: labelled_ids(connection, texts))

    def queried(self, question: Sequence[object], ask: Callable[[Connection], list[str]]) -> list[Tool]:
        """The tools whose ids `ask` gives, or none in an outage. Ids are kept until the next change."""
        version, name = self.answers.version, hashlib.sha256(ascii(question).encode()).digest()
        if (ids := self.answers.get([name]).get(name)) is None:
            ids = []
            with suppress(DatabaseError):
                ids = self.database.read(ask)
                self.answers.keep({name: ids}, version)
        entries = self.load(ids)
        return [entries[key].tool for key in ids if key in entries]

    def stream(self, scope: Scope = EVERYWHERE) -> Iterator[tuple[str, Tool]]:
        """Every tool, a page at a time."""
        if scope is not EVERYWHERE:
            ids = self.database.read(lambda connection: ids_in(connection, scope))
            pages = (self.load(ids[n : n + PAGE], or_cached=False) for n in range(0, len(ids), PAGE))
            return ((key, entry.tool) for page in pages for key, entry in page.items())
        entries = all_entries(lambda after: self.database.read(lambda c: page_after(c, after)))
        return ((key, _with_handler(entry.tool, self._handlers.get(key))) for key, entry in entries)

    def _attached(self, entry: Entry | None, stamp: Stamp) -> Entry | None:
        if entry is None:
            return None
        return replace(entry, tool=_with_handler(entry.tool, self._handlers.get(entry.tool.id)), stamp=stamp)


class _WindowTools(Mapping[str, Tool]):
    def __init__(self, window: Window) -> None:
        self.window = window

    def __getitem__(self, key: str) -> Tool:
        if not isinstance(key, str) or label(key) != key:
            raise KeyError(key)
        return self.window.load([key])[key].tool

    def __len__(self) -> int:
        return self.window.totals.tools

    def __iter__(self) -> Iterator[str]:
        return (key for key, _ in self.window.stream())

    def items(self) -> ItemsView[str, Tool]:
        return _Items(self)

    def values(self) -> ValuesView[Tool]:
        return _Values(self)


class _Items(ItemsView[str, Tool]):
    _mapping: _WindowTools

    def __iter__(self) -> Iterator[tuple[str, Tool]]:
        return self._mapping.window.stream()


class _Values(ValuesView[Tool]):
    _mapping: _WindowTools

    def __iter__(self) -> Iterator[Tool]:
        return (tool for _, tool in self._mapping.window.stream())


class _WindowSnapshot(Snapshot):
    """Unlike other snapshots, it shows each tool as it is when it is asked for."""

    in_memory = False

    def __init__(self, window: Window) -> None:
        super().__init__(_WindowTools(window))
        self._window = window

    def resolve(self, name: str, keep: Callable[[Tool], bool] = lambda tool: True) -> Tool:
        if not self.named(name):  # If that is because the database is down, this says so.
            self._window.database.read(lambda connection: None)
        return super().resolve(name, keep)

    def may_hold(self, tool_id: str) -> bool:
        try:
            return label(tool_id) == tool_id and bool(self._window.load([tool_id], or_cached=False))
        except DatabaseError:
            return True

    def providers(self, capability: str) -> list[Tool]:
        return self._among(capability).providers(capability)

    def in_namespaces(self, namespaces: Collection[str | None]) -> list[Tool]:
        found = self._window.stream(Scope.of_namespaces(namespaces))
        return [tool for _, tool in found if tool.namespace in namespaces]

    def with_name(self, name: str) -> list[Tool]:
        tools = {tool.id: tool for tool in (self.tools.get(name), *self._among(name).with_name(name)) if tool}
        return list(tools.values())

    def _named_otherwise(self, name: str) -> list[Tool]:
        return (
            self._among(name).named(name) if isinstance(name, str) and len(name) <= 2 * MAX_NAME + 1 else []
        )

    def _among(self, text: str) -> Snapshot:
        return self.holding([text])

    def holding(self, names: Collection[str]) -> Snapshot:
        return _snapshot_of(self._window.with_labels(names))

    def by_namespace(self, namespaces: Collection[str | None] | None = None) -> dict[str | None, list[Tool]]:
        labels = None if namespaces is None else sorted(map(label, namespaces))
        tools = self._window.queried(("samples", labels), lambda c: namespace_samples(c, labels))
        return _snapshot_of(tools).by_namespace(namespaces)

    def _matching(self, pattern: str) -> list[str]:
        prefix = literal_start(pattern)
        tools = self._window.queried(("prefix", prefix), lambda connection: ids_from(connection, prefix))
        return _snapshot_of(tools)._matching(pattern)

    def _ids_near(self, name: str) -> Iterable[str]:
        near = set(self._window.entries.keys()) | set(self._among(name).tools)
        with suppress(DatabaseError):
            rows = self._window.database.read(
                lambda c: c.execute(_NEIGHBOURS, {"id": label(name)}).fetchall()
            )
            near |= {key for (key,) in rows}
        return near
