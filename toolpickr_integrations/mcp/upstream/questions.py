"""Answering what a server asks for: roots, and input from the user. It runs on the manager's event loop."""

import asyncio
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    INVALID_REQUEST,
    ClientCapabilities,
    ElicitRequest,
    ElicitRequestParams,
    InputRequests,
    InputResponses,
    ListRootsRequest,
    ListRootsResult,
    Root,
)

from ...errors import ConfigurationError
from ..config.servers import ServerConfig
from .callers import CALLER, Caller, Roots, Turns
from .transport import UpstreamFault


def read_roots(folders: Iterable[str | os.PathLike[str]] | str | os.PathLike[str]) -> Roots:
    roots = []
    for folder in [folders] if isinstance(folders, str | os.PathLike) else folders:
        if not isinstance(folder, str | os.PathLike) or not folder or not Path(folder).expanduser().exists():
            raise ConfigurationError(f"The root {folder!r} does not exist. Give the path of a folder.")
        path = Path(folder).expanduser().resolve()
        roots.append((path.as_uri(), path.name))
    return tuple(roots)


class Questions:
    """One connection's answers.

    Attributes:
        roots: What the server is told. If they were given at the start, no client changes them.
        expected: What the clients answer. A server before revision 2026-07-28 is told once, as it connects.
        declared: What it was told then.
        wants_roots: Such a server has asked for roots, and may keep them for its session.
        asks_unprompted: It did so outside any request, so it will not ask again when it needs them.
        told: Set each time that it gets them.
    """

    def __init__(
        self, server: ServerConfig, roots: Roots, call_timeout: float, retire: Callable[[], None]
    ) -> None:
        self.roots, self._fixed, self._retire = roots, bool(roots), retire
        self.expected = ClientCapabilities()
        self.declared: dict[str, Any] | None = None
        self.wants_roots = self.asks_unprompted = False
        self.told = asyncio.Event()
        self.turns = Turns(call_timeout)
        self._early: set[object] = set()  # The requests that were under way when it first asked for roots.
        # Roots replace such folders in the filesystem server. One client of many must not widen them.
        paths = (os.path.join(server.cwd or "", os.path.expanduser(each)) for each in server.args if each)
        self._has_folders = any(map(os.path.isdir, paths))

    def takes_roots_of(self, caller: Caller) -> bool:
        is_free = not self._fixed and (caller.alone or not self._has_folders)
        return is_free and caller.answers(ListRootsRequest())

    def capabilities(self, of: ClientCapabilities) -> dict[str, Any]:
        wanted = of.model_dump(mode="json", by_alias=True, exclude_none=True, include={"elicitation"})
        return wanted | ({"roots": {"listChanged": True}} if self._fixed or of.roots else {})

    async def declare(self, message: Any, call_next: Any) -> Any:
        """Client middleware that declares only what will be answered, so that a server can do without."""
        if message.method == "initialize":
            self.declared = self.capabilities(self.expected)
            message = replace(message, params={**message.params, "capabilities": self.declared})
        elif CLIENT_CAPABILITIES_META_KEY in message.meta:
            declared = self.capabilities(CALLER.get().capabilities)
            message = message.with_meta({CLIENT_CAPABILITIES_META_KEY: declared})
        return await call_next(message)

    async def answer(self, caller: Caller, questions: InputRequests) -> InputResponses:
        """Answer the questions in a result, which is how revision 2026-07-28 asks."""
        ours: InputResponses = {
            name: _listed(self.roots)
            for name, question in questions.items()
            if isinstance(question, ListRootsRequest) and not self.takes_roots_of(caller)
        }
        theirs = {name: question for name, question in questions.items() if name not in ours}
        return ours | (await caller.answer(theirs) if theirs else {})

    async def on_elicit(self, context: object, params: ElicitRequestParams) -> Any:
        try:
            return (await self.turns.asked().answer({"input": ElicitRequest(params=params)}))["input"]
        except UpstreamFault as fault:
            raise MCPError(INVALID_REQUEST, f"The server got no answer: {fault}.") from None

    async def on_list_roots(self, context: object) -> ListRootsResult:
        if not self.wants_roots:
            self.wants_roots, self._early = True, self.turns.running
            self.asks_unprompted = not self._early
        roots = self.roots
        if self._early & self.turns.running and not self._fixed:  # Later ones settle their roots beforehand.
            try:
                caller = self.turns.asked()
                if self.takes_roots_of(caller) and caller.alone:
                    roots = self.roots = await caller.roots()
                elif self.takes_roots_of(caller):
                    self._retire()  # It may keep these, so nobody else may use this session.
                    roots = await caller.roots()
            except UpstreamFault as fault:
                raise MCPError(INVALID_REQUEST, f"The server got no roots: {fault}.") from None
        self.told.set()
        return _listed(roots)


def _listed(roots: Roots) -> ListRootsResult:
    return ListRootsResult(roots=[Root.model_validate({"uri": uri, "name": name}) for uri, name in roots])
