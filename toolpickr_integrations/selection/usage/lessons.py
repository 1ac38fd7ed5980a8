"""What `ToolSelector.learn` takes, as turns to learn from."""

import logging
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, groupby, islice, pairwise

from ..._support.text import shorten
from ...errors import ConfigurationError
from ...messages.conversation import Event, dialogue, turn_ends
from ...ranking.request.followups import subject_words
from ...ranking.request.wording import request_text
from ...ranking.scorers.learned import Lesson
from ...tools.snapshot import Snapshot
from ..runs import Run, is_message, is_run, read_runs
from .log import UsageLog

logger = logging.getLogger(__name__)


def lessons(source: object, snapshot: Snapshot) -> Iterator[Lesson]:
    """The turns of a log, of pairs or of runs. Only in a pair is an unknown tool an error."""
    if isinstance(source, UsageLog):
        return _telling(_in_log(source, snapshot))
    if isinstance(source, Mapping) and "messages" not in source:
        source = source.items()
    if (
        isinstance(source, Iterable)
        and not isinstance(source, (str, os.PathLike, Mapping))
        and not hasattr(source, "_fields")
    ):
        items = iter(source)
        first = list(islice(items, 1))
        source = chain(first, items)
        if not any(is_message(item) and not _is_meant_as_pair(item, snapshot) for item in first):
            return _in_items(source, snapshot)
    return _in_runs(read_runs(source, snapshot), snapshot)


def _in_items(items: Iterable[object], snapshot: Snapshot) -> Iterator[Lesson]:
    """Pairs and runs, in any mixture."""

    def is_whole_run(numbered: tuple[int, object]) -> bool:
        return is_run(numbered[1]) and not _is_meant_as_pair(numbered[1], snapshot)

    for are_runs, group in groupby(enumerate(items, 1), is_whole_run):
        start, first = next(group)
        alike = chain([first], (item for _, item in group))  # noqa: B031
        if are_runs:
            yield from _in_runs(read_runs(alike, snapshot, start), snapshot)
        else:
            yield from (_pair(pair, snapshot) for pair in alike)


def _in_runs(runs: Iterable[Run], snapshot: Snapshot) -> Iterator[Lesson]:
    unknown: Counter[str] = Counter()
    for run in runs:
        unknown.update(run.unknown)
        yield from _telling(_in_run(run, snapshot))
    if unknown:
        logger.warning(
            "Nothing is learned from %d call(s) that name no tool of the catalog, or several: %s. Add those "
            "tools first, or use their ids.",
            unknown.total(),
            shorten(", ".join(repr(name) for name, _ in unknown.most_common(5))),
        )


def _telling(found: Iterable[Lesson]) -> Iterator[Lesson]:
    """A recorded "yes please" says nothing about the tool that followed it."""
    return (lesson for lesson in found if lesson.tools and subject_words(lesson.request))


def _in_log(log: UsageLog, snapshot: Snapshot) -> Iterator[Lesson]:
    """A log may be older or newer than the catalog, so a name that it lacks is kept for later."""

    def ids(names: Sequence[str]) -> list[str]:
        return [tools[0].id if len(tools := snapshot.named(name)) == 1 else name for name in names]

    return (Lesson(request, ids(tools), ids(before)) for request, tools, before in log._lessons())


def _in_run(run: Run, snapshot: Snapshot) -> Iterator[Lesson]:
    events = dialogue(chain.from_iterable(run.messages))
    before: dict[str, None] = {}
    ends = turn_ends(events)
    for number, (end, stop) in enumerate(pairwise([*ends, len(events)])):
        calls = [tool_id for tool_id in _served(events[end:stop]) if tool_id in snapshot.tools]
        start = ends[number - 4] if number >= 4 else 0  # Enough for `request_text`, however long the run.
        yield Lesson(request_text(events[start:end]), calls, list(before))
        before |= dict.fromkeys(calls)


def _served(turn: Sequence[Event]) -> list[str]:
    """The tools that a turn called, but for those that only failed or were refused, as in a usage log."""
    calls = [event.tool for event in turn if event.kind == "call"]
    worked = Counter(calls) - Counter(event.tool for event in turn if event.failed)
    return [name for name in calls if name in worked]


def _is_meant_as_pair(item: object, snapshot: Snapshot) -> bool:
    """A pair starts with text. So may a run, and a message such as `("user", "Hello")`."""
    match item:
        case (str(), str() as second) if is_message(item):
            return bool(snapshot.named(second))
        case (str(), *rest):
            return not any(map(is_message, rest)) or all(isinstance(each, (list, tuple)) for each in rest)
    return False


def _pair(pair: object, snapshot: Snapshot) -> Lesson:
    match pair:
        case (str() as request, Collection() as names) if request.strip() and names:
            listed = [names] if isinstance(names, str) else sorted(names) if isinstance(names, Set) else names
            return Lesson(request, [snapshot.resolve(name).id for name in listed])
    raise ConfigurationError(
        f"Cannot learn from {shorten(repr(pair), 80)}. Give pairs of a request and its tools, "
        'such as ("what do I owe?", ["get_balance"]), or whole conversations.'
    )
