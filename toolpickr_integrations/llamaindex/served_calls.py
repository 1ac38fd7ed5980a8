"""Recording an agent's calls. A retriever never sees a turn's last results, so the tool itself reports."""

import asyncio
import copy
import secrets
from typing import Any

from llama_index.core.tools import BaseTool, ToolOutput, adapt_to_async_tool

from ..selection.selector import ToolSelector
from ..selection.usage.recording import record_calls
from ..tools.adapters._llamaindex_compat import CALLS
from .run import Run

_TURN = "toolpickr_turn"


async def mark_turn(run: Run) -> None:
    """Name the turn before its first model call. The name is in the Context, so it survives a resume."""
    store = run.context.store
    if not (await store.get(CALLS, default=None) and await store.get(_TURN, default=None)):
        await store.set(_TURN, secrets.token_hex(8))


def recorded(tool: BaseTool, selector: ToolSelector, run: Run) -> BaseTool:
    """A stand-in for one call. It keeps the tool's class, by which agents decide to pass their Context."""
    original = adapt_to_async_tool(tool)

    async def acall(*args: Any, **kwargs: Any) -> ToolOutput:
        output = await original.acall(*args, **kwargs)
        if not output.is_error:
            messages, turn = await run.conversation(), await run.context.store.get(_TURN, default=None)
            await asyncio.to_thread(record_calls, selector, messages, [tool.metadata.get_name()], turn=turn)
        return output

    stand_in = copy.copy(original)
    vars(stand_in)["acall"] = acall
    return stand_in
