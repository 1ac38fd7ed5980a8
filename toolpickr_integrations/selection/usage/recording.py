"""The one rule by which integrations add to a selector's usage log."""

import logging
from collections.abc import Iterable

from ...errors import DatabaseError, FileFormatError
from ...messages.conversation import Request
from ..selector import ToolSelector

logger = logging.getLogger(__name__)


def is_recording(selector: ToolSelector) -> bool:
    return selector.usage_log is not None and not selector.usage_log.read_only


def record_calls(
    selector: ToolSelector, messages: Request, names: Iterable[str], *, turn: str | None = None
) -> None:
    """Log the catalog's tools among `names`, which ran without error. It blocks, and never raises."""
    if (log := selector.usage_log) is None or log.read_only:
        return
    try:
        tools = selector.catalog.snapshot().tools
        for name in dict.fromkeys(names):
            if name in tools:
                log.record(messages, name, turn=turn)
    except DatabaseError as error:  # An outage is reported once, by the catalog.
        logger.info("A tool call was not added to the usage log: %s", error)
    except Exception as error:
        # The message of any other error may quote the conversation.
        cause = error if isinstance(error, FileFormatError) else type(error).__name__
        logger.warning("A tool call was not added to the usage log: %s", cause)
