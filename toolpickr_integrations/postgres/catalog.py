"""The catalog that replicas share."""

import os
from collections.abc import Callable, Mapping, Sequence
from types import EllipsisType
from typing import Any, NoReturn, Self

from .._support.copying import Shared
from ..errors import ConfigurationError, InvalidToolError
from ..models.encoder import cache_folder
from ..selection.usage.log import UsageLog
from ..tools.adapters.dispatch import framework_of, to_tools
from ..tools.catalog import Catalog, checked_removals
from ..tools.snapshot import Snapshot
from ..tools.tool import Tool
from ._compat import Connection
from .database import Database, NotPermitted
from .entries import Entry, read_entries
from .indexes import SharedBackend
from .models import Embedders, Model
from .publishing import new_entries, store
from .replica import Replica
from .shared_usage import SharedUsage, SharedUsageLog
from .tables import newest_revision
from .views import Handlers, Mirror, Window


class PostgresCatalog(Catalog, Shared):
    """A `Catalog` whose definitions, vectors and usage live in PostgreSQL with pgvector.

    A change is embedded by the process that makes it, and all others follow by polling. Handlers stay
    in each process: adding a tool keeps its handler here, and `attach` gives one to a tool from elsewhere.

    Args:
        url: A libpq URL or connection string.
        schema: The PostgreSQL schema that holds this catalog. It and its tables are made if they are missing.
        embedder: As for `ToolSelector`, which takes it from here. It must be the catalog's; `reembed`
            changes that. If left out, it is whichever local MiniLM the catalog has, now or later.
        in_memory: Hold every tool here too. If false, each request gets its candidates from the database.
        cache_dir: As for `ToolSelector`.

    Raises:
        DatabaseError: The database cannot be used, or its tables have another format version.
        ConfigurationError: The tables were made with another embedder.

    Examples:
        ```python
        import os
        from toolpickr_integrations import Tool, ToolSelector
        from toolpickr_integrations.postgres import PostgresCatalog

        with PostgresCatalog(os.environ["DATABASE_URL"], schema="shop") as catalog:
            catalog.add(Tool(name="refund_order", description="Refund an order."), replace=True)
            print(ToolSelector(catalog).select("Give me my money back").ids)
        ```

        ```text
        ['refund_order']
        ```
    """

    def __init__(
        self,
        url: str,
        *,
        schema: str = "toolpickr",
        embedder: object = ...,
        in_memory: bool = True,
        cache_dir: str | os.PathLike[str] | EllipsisType | None = ...,
    ) -> None:
        embedders = Embedders(embedder, schema, cache_folder(cache_dir))
        database = Database(url, schema)
        self._handlers: dict[str, Callable[..., Any] | None] = {}
        self._view = Mirror(self._handlers) if in_memory else Window(self._handlers, database)
        usage = SharedUsage()
        try:
            self._replica = Replica(database, embedders, self._view.refresh, usage.refresh)
        except BaseException:
            database.close()
            raise
        usage.replica = self._replica
        self.in_memory, self.is_shared = in_memory, True
        self.backend = SharedBackend(self._view, usage)

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> NoReturn:
        raise ConfigurationError(
            "Open the catalog first, then call catalog.add_all(Catalog.from_file(path))."
        )

    @property
    def usage_log(self) -> UsageLog:
        """A log in the database, for `usage_log=`. It holds users' text, and has no `path`."""
        return SharedUsageLog(self._replica)

    def attach(self, tool_id: str, handler: object) -> Tool:
        """Run a shared tool with this function or framework tool, in this process. Nothing is written.

        The handler stays attached when another replica changes the tool's definition.
        """
        # A function gets the shared schema's arguments, so it need not be describable itself.
        plain = callable(handler) and framework_of(handler) is None
        handlers = [handler] if plain else [tool.handler for tool in to_tools(handler)]
        if len(handlers) != 1 or not callable(run := handlers[0]):
            raise InvalidToolError(f"The handler for {tool_id!r} must be one function or tool that can run.")
        if tool_id not in self:  # It may have been published a moment ago.
            self._replica.catch_up()
        key = self[tool_id].id
        with self._replica.holding():
            self._handlers[key] = run
            self._view.reattach([key])
        return self[key]

    def close(self) -> None:
        """Stop following the database, and close the connections."""
        self._replica.close()

    def __getstate__(self) -> NoReturn:
        raise TypeError("A PostgresCatalog holds connections. Open one in each process; do not pickle it.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def snapshot(self) -> Snapshot:
        self._replica.follow()
        return self._view.snapshot

    def _get(self, tool_id: str) -> Tool | None:
        return self.snapshot().tools.get(tool_id)

    def __len__(self) -> int:
        return len(self.snapshot().tools)

    def _apply(self, added: Mapping[str, Tool], remove: Sequence[str], replace: bool) -> None:
        if added or remove:
            self._replica.with_model(lambda model: self._publish(added, remove, replace, model))

    def _publish(self, added: Mapping[str, Tool], remove: Sequence[str], replace: bool, model: Model) -> None:
        replica = self._replica
        removed = [self[name].id for name in remove]

        def held_now(connection: Connection) -> dict[str, Entry]:
            model.check(newest_revision(connection).stamp)
            held = read_entries(connection, {*added, *removed})
            checked_removals(Snapshot({key: held[key].tool for key in held}), added, removed, replace)
            return held

        # Checked once before the slow embedding, and again under the lock.
        held = replica.database.read(held_now)
        entries = new_entries(added, held, model.encoder)

        def differences(held: Mapping[str, Entry]) -> tuple[dict[str, Entry], dict[str, Entry]]:
            same = {key for key in held.keys() & entries if held[key].definition == entries[key].definition}
            old, new = ({key: side[key] for key in side if key not in same} for side in (held, entries))
            return old, new

        handlers = {key: tool.handler for key, tool in added.items() if tool.handler is not None}

        earlier = {key: self._handlers.get(key) for key in handlers}

        def write(connection: Connection) -> None:
            totals = replica.tables.totals(connection, lock=True)
            old, new = differences(held_now(connection))
            if new and model.problem:
                raise NotPermitted(model.problem)
            if old or new:
                store(connection, totals, old, new)
            self._handlers.update(handlers)  # Before the commit, after which the tools may be read at once.

        try:
            if any(differences(held)):  # Replicas that start with the same tools write nothing.
                replica.database.write(write)
        except BaseException:
            self._set_handlers(earlier)
            raise
        self._set_handlers(dict.fromkeys([*added, *removed]) | handlers, catch_up=True)

    def _set_handlers(self, handlers: Handlers, *, catch_up: bool = False) -> None:
        with self._replica.holding():
            self._handlers.update(handlers)
            if catch_up:
                self._replica.try_catch_up()
            self._view.reattach(handlers)
