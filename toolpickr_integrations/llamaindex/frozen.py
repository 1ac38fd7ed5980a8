"""Keeping a frozen list of tools as it was sent, whatever the catalog or the ranking does later.

A retriever cannot write to the messages. So the list is kept in the run's `Context` and on its memory object,
since a conversation may be carried from run to run by either.
"""

import json
from collections.abc import Sequence
from typing import Any

from llama_index.core.tools import BaseTool

from ..messages.conversation import Event
from ..messages.fields import read_field
from ..selection.delivery.record import Record, history_digests
from ..selection.observing.events import OfferedTool
from ..selection.search import compact_json
from ..tools.adapters._llamaindex_compat import MEMORY
from ..tools.tool import Tool
from .run import Run
from .tools import to_llamaindex

_KEY = "toolpickr_tools"


async def as_first_sent(
    run: Run, events: Sequence[Event], frozen: int | None, tools: list[BaseTool], visible: list[OfferedTool]
) -> tuple[list[BaseTool], list[OfferedTool]]:
    """`tools` and `visible`, or those of the list that the frozen conversation was last sent.

    Args:
        frozen: As from `frozen_at`.
    """
    agent, history = getattr(run.agent, "name", ""), history_digests([events[:frozen]])[-1]
    memory = await run.context.store.get(MEMORY, default=None)
    on_memory = getattr(memory, "__dict__", {})
    records: dict[str, Any] = on_memory.get(_KEY) or await run.context.store.get(_KEY, default=None) or {}
    record, entries = Record.read(read_field(records, agent)), list(map(_entry, tools))
    if frozen is None or record is None or record.history != history:
        record = Record(history=history, opening=entries, offered=visible)
    on_memory[_KEY] = records = {**records, agent: record.stored()}
    await run.context.store.set(_KEY, records)
    current = dict(zip(entries, tools, strict=True))
    sent = [current.get(entry) or to_llamaindex(Tool(**json.loads(entry))) for entry in record.opening or ()]
    return sent, record.offered


def _entry(tool: BaseTool) -> str:
    shown = tool.metadata
    return compact_json(
        {"name": shown.name, "description": shown.description, "parameters": shown.get_parameters_dict()}
    )
