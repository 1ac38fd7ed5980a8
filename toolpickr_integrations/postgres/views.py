"""What one process sees of the shared tools: a copy of them all, or a window with a cache."""

import functools
from collections.abc import Callable, Collection, ItemsView, Iterable, Iterator, Mapping, ValuesView
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import DatabaseError
from ..recent import Recent
from ..snapshot import Snapshot
from ..tool import MAX_NAME, Tool
from .database import Connection, Database
from .entries import Entry, all_entries, label, labelled_ids, page_after, read_entries
from .tables import Totals

TOOLS_KEPT = 5_000
_TERMS_KEPT = 100_000
_NEIGHBOURS = """(SELECT id FROM toolpickr_tools WHERE id >= %(id)s ORDER BY id LIMIT 25)
    UNION ALL (SELECT id FROM toolpickr_tools WHERE id < %(id)s ORDER BY id DESC LIMIT 25)"""

Handlers = Mapping[str, Callable[..., Any]]


def _with_handler(tool: Tool, handler: Callable[..., Any] | None) -> Tool:
    return tool if handler is None else tool.model_copy(update={"handler": handler})


class Mirror:
    """Every tool and vector, in memory. Reading never touches the database."""

    def __init__(self, handlers: Handlers) -> None:
        self.snapshot = Snapshot({})
        self._handlers = handlers

    def refresh(self, connection: Connection, totals: Totals, ids: Collection[str] | None) -> None:
        """Read these tools again, or all."""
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
            if entry.vectors is not None:
                vectors[key] = entry.vectors
        self.snapshot = Snapshot(tools, vectors)

    def reattach(self, ids: Iterable[str]) -> None:
        """Give these tools the handlers that they have now."""
        tools = dict(self.snapshot.tools)
        for key in tools.keys() & ids:
            tools[key] = tools[key].model_copy(update={"handler": self._handlers.get(key)})
        self.snapshot = Snapshot(tools, self.snapshot.vectors)


class Window:
    """Reads tools when they are asked for, and keeps the most recent until they change.

    Attributes:
        entries: Their tools have this process's handlers. None stands for an id that no tool has.
        term_counts: For a term's key, how many tools have it in each field.
    """

    def __init__(self, handlers: Handlers, database: Database) -> None:
        self.database = database
        self.totals = Totals(0, [], np.zeros(0))
        self.entries: Recent[str, Entry | None] = Recent(TOOLS_KEPT)
        self.term_counts: Recent[int, tuple[int, ...]] = Recent(_TERMS_KEPT)
        self.labelled: Recent[str, list[str]] = Recent(TOOLS_KEPT)
        self.snapshot: Snapshot = _WindowSnapshot(self)
        self._handlers = handlers

    def refresh(self, connection: Connection, totals: Totals, ids: Collection[str] | None) -> None:
        self.totals = totals
        self.term_counts.forget()
        self.labelled.forget()
        self.reattach(ids)

    def reattach(self, ids: Iterable[str] | None) -> None:
        self.entries.forget(ids)
        self.snapshot = _WindowSnapshot(self)

    def load(self, ids: Collection[str]) -> dict[str, Entry]:
        """Those that exist. While the database is down, those that are cached."""
        version, found = self.entries.version, self.entries.get(ids)
        if missing := [key for key in ids if key not in found]:
            with suppress(DatabaseError):
                read = self.database.read(lambda connection: read_entries(connection, missing))
                new = {key: self._attached(key, read[key]) if key in read else None for key in missing}
                self.entries.keep(new, version)
                found |= new
        return {key: entry for key, entry in found.items() if entry}

    def with_label(self, text: str) -> list[Tool]:
        """As `labelled_ids`, in the order of their ids."""
        version = self.labelled.version
        if (ids := self.labelled.get([text]).get(text)) is None:
            ids = []
            with suppress(DatabaseError):
                ids = self.database.read(lambda connection: labelled_ids(connection, text))
                self.labelled.keep({text: ids}, version)
        entries = self.load(ids)
        return [entries[key].tool for key in ids if key in entries]

    def stream(self) -> Iterator[tuple[str, Tool]]:
        """Every tool, a page at a time."""
        entries = all_entries(lambda after: self.database.read(lambda c: page_after(c, after)))
        return ((key, _with_handler(entry.tool, self._handlers.get(key))) for key, entry in entries)

    def _attached(self, key: str, entry: Entry) -> Entry:
        return replace(entry, tool=_with_handler(entry.tool, self._handlers.get(key)))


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

    def resolve(self, name: str) -> Tool:
        if not self.named(name):  # If that is because the database is down, this says so.
            self._window.database.read(lambda connection: None)
        return super().resolve(name)

    def providers(self, capability: str) -> list[Tool]:
        return self._among(capability).providers(capability)

    def _named_otherwise(self, name: str) -> list[Tool]:
        return (
            self._among(name).named(name) if isinstance(name, str) and len(name) <= 2 * MAX_NAME + 1 else []
        )

    def _among(self, text: str) -> Snapshot:
        return Snapshot({tool.id: tool for tool in self._window.with_label(text)})

    def _ids_near(self, name: str) -> Iterable[str]:
        near = set(self._window.entries.keys()) | set(self._among(name).tools)
        with suppress(DatabaseError):
            rows = self._window.database.read(
                lambda c: c.execute(_NEIGHBOURS, {"id": label(name)}).fetchall()
            )
            near |= {key for (key,) in rows}
        return near
