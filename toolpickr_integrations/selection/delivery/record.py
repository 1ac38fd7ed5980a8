"""The stored record of what a model call added to its conversation."""

import functools
import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ...messages.conversation import DIALOGUE, Event
from ...messages.dispatch import as_object
from ...messages.fields import read_field
from ..observing.events import OfferedTool
from ..reasons import KEPT, Offers, Why
from ..search import Hits


class Record(BaseModel):
    """What one request held that the one before did not. It is kept with the reply to that request.

    Definitions are kept as JSON text, because a store may sort the keys of an object.

    Attributes:
        setting: A digest of the model, the system prompt and the agent's other tools.
        history: A digest of the dialogue before the reply.
        notes: A digest of the harness's notes before it. They may come and go, which spoils only thinking.
        opening: The entries of `tools`, if this request set them.
        additions: The provider's own blocks that add tools.
        text: Definitions that were sent as text.
        defined: For each tool in those three, a digest of its definition.
        in_play: The tools that a rewritten history, or another model, starts with.
        offered: What the events of later calls say about the tools in `defined` and `in_play`.
        dispatched: The tools that the reply called through the dispatcher.
        withdrawn: Tools that were sent earlier, but that the agent had taken off this request.
        answers: By a digest of the query, the hits of the reply's searches, if the request was narrowed.
    """

    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    setting: str = ""
    history: str = ""
    notes: str = ""
    opening: list[str] | None = None
    additions: list[str] = []
    text: str = ""
    defined: dict[str, str] = {}
    in_play: list[str] = []
    offered: list[OfferedTool] = []
    dispatched: list[str] = []
    withdrawn: list[str] = []
    answers: dict[str, Hits] = {}

    @classmethod
    def read(cls, stored: object) -> "Record | None":
        """None for what is no record of this version. The conversation then starts afresh."""
        if read_field(stored, "version") is None:
            return None
        try:
            record = cls.model_validate(stored)
            for entry in (*(record.opening or ()), *record.additions):
                written_name(entry)
        except (ValidationError, ValueError, RecursionError):
            return None
        return record

    def stored(self) -> dict[str, Any]:
        offered = {"offered": list(map(list, self.offered))} if self.offered else {}  # JSON has no tuples.
        return {
            "version": self.version,
            **self.model_dump(exclude_defaults=True, exclude={"offered"}),
            **offered,
        }

    def reasons(self, ids: Iterable[str]) -> Offers:
        """Why this request had these tools."""
        known = {tool.id: Why(tool.reason, tool.score, tool.chance) for tool in self.offered}
        return {tool_id: known.get(tool_id, KEPT) for tool_id in ids}


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=str, sort_keys=True).encode()).hexdigest()[:16]


def history_digests(messages: Iterable[Sequence[Event]], kinds: Collection[str] = DIALOGUE) -> list[str]:
    """For each position, a digest of the events of these kinds before it."""
    digests = [""]
    for events in messages:
        said = [(e.kind, e.text.strip(), e.tool, as_object(e.arguments)) for e in events if e.kind in kinds]
        digests.append(digest(digests[-1], said) if said else digests[-1])
    return digests


def unbroken_chain(
    records: Mapping[int, Record], setting: str, histories: Sequence[str]
) -> dict[int, Record]:
    """The records that this setting's next request must repeat, by position: its latest opening and the rest.

    Empty if the history has been rewritten since that opening.
    """
    chain = {}
    for position in sorted(records, reverse=True):
        if (record := records[position]).setting == setting:
            if record.history != histories[position]:
                break
            chain[position] = record
            if record.opening is not None:
                return dict(reversed(chain.items()))
    return {}


def entry_name(entry: Mapping[str, Any]) -> str:
    """The name in an entry of `tools`, in any provider's format."""
    return str(entry.get("function", entry).get("name"))


@functools.lru_cache(maxsize=1_000)  # Each model call reads the same records again.
def written_name(text: str) -> str:
    """The same for an entry as JSON. Raises ValueError if it is no entry."""
    if not isinstance(entry := json.loads(text), dict) or not isinstance(entry.get("function", entry), dict):
        raise ValueError("An entry of tools must be an object.")
    return entry_name(entry)
