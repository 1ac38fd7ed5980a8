"""Labelled requests, from a file or from Python, checked against a catalog."""

import logging
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from .._support.files.json_syntax import parse_json
from .._support.files.records import file_format, read_records
from .._support.files.sheets import SUFFIXES, read_sheet
from .._support.files.syntax import ParseError
from .._support.text import shorten
from ..errors import ConfigurationError, FileFormatError, ToolPickrError, UnknownToolError
from ..messages.conversation import ROLES, Request, read_conversation
from ..selection.selector import ToolSelector
from ..selection.usage.log import UsageLog
from ..tools.access import Access
from ..tools.catalog import Catalog
from ..tools.snapshot import Snapshot
from .logs import MARK, join_turns, log_rows, open_log

logger = logging.getLogger(__name__)

MAX_CASES = 100_000  # Every case is ranked by every retriever, and its outcome kept in memory.
MAX_LABELS_LENGTH = 100_000  # Characters in one cell. Each piece of it is looked up in the catalog.
MAX_UNKNOWN_SHOWN = 20  # Enough unknown labels to show a pattern, in a message that can be read.
_EXAMPLE = '{"query": "...", "relevant": ["a_tool"]}'
# What people and public sets head their labels with, as `_spell` gives it.
_USUAL_LABELS = re.compile(
    r"(relevant|expected|needed|required|correct|gold|golden|target|groundtruth|reference)?"
    r"((tool|function)(name|id)?s?|labels?)|expected|needed|gold|targets?|groundtruth"
)


@dataclass(frozen=True)
class Case:
    """A request and the ids of the tools that it needs. With no ids, it is small talk.

    Attributes:
        history: The OpenAI chat messages before the request.
        id: The case's own `id`, or else its position, counted from 1.
        context: Passed to `allow` and `namespaces`. None leaves the evaluation's own.
        logged: It is a turn of a usage log, whose labels are only what the agent was offered and called.
    """

    query: str
    relevant: tuple[str, ...]
    history: tuple[Any, ...] = ()
    id: str = ""
    context: Any = field(default=None, hash=False)
    logged: bool = False

    @property
    def request(self) -> Request:
        """What to pass to `select`."""
        return [*self.history, {"role": "user", "content": self.query}] if self.history else self.query


@runtime_checkable
class _Frame(Protocol):
    """A pandas DataFrame, known without importing pandas."""

    def iterrows(self) -> Iterable[tuple[Any, Any]]: ...


CatalogSource = Catalog | ToolSelector | Iterable[object] | str | os.PathLike[str]
CaseSource = str | os.PathLike[str] | Iterable[Mapping[str, Any] | Case] | _Frame | UsageLog


def as_catalog(source: CatalogSource) -> Catalog:
    if isinstance(source, (str, os.PathLike)):
        return Catalog.from_file(source)
    return Access.of(source).catalog


def read_cases(cases: CaseSource, catalog: CatalogSource, *, labels: str = "relevant") -> list[Case]:
    """Read a file of cases, dicts, a DataFrame or a `UsageLog`. Labels become ids.

    Args:
        labels: The key or column that holds the needed tools. With no `relevant`, a usual name will do.

    Raises:
        UnknownToolError: Labels match no tool, or several. The message lists them with their places.
    """
    snapshot = as_catalog(catalog).snapshot()
    path = Path(cases).expanduser() if isinstance(cases, (str, os.PathLike)) else None
    invalid = FileFormatError if path else ConfigurationError
    result: list[Case] = []
    unknown: list[str] = []
    gone: list[str] = []
    log = cases if isinstance(cases, UsageLog) else path and open_log(path)
    source = log_rows(log) if log else _file_rows(path) if path else _given_rows(cases)
    rows = list(islice(source, MAX_CASES + 1))
    if len(rows) > MAX_CASES:
        raise invalid(f"{rows[-1][0]}: there are more than {MAX_CASES:,} cases. Evaluate a sample of them.")
    labels, *others = _label_columns(rows) if labels == "relevant" else [labels]
    if others:
        raise invalid(
            f"{path or 'The cases'}: the labels could be under {shorten(repr([labels, *others]))}. "
            "Rename the right one 'relevant', or name it with labels= or --labels."
        )
    for number, (place, value) in enumerate(join_turns(rows), 1):
        names = _Names(snapshot, place, unknown, gone)
        try:
            if case := _case(value, number, labels, names):
                result.append(case)
        except ConfigurationError as error:
            raise invalid(f"{place}: {error}") from None
    if unknown:
        more = len(unknown) - MAX_UNKNOWN_SHOWN
        shown = [*unknown[:MAX_UNKNOWN_SHOWN], *[f"And {more:,} more."] * (more > 0)]
        raise UnknownToolError("\n".join(shown))
    if gone:
        lacking = f"The log names tools that the catalog lacks: {shorten(', '.join(sorted(set(gone))))}."
        if not result:
            raise UnknownToolError(f"{lacking} Use the catalog that the agent had.")
        logger.warning("%s They are left out, as are turns with no other tool.", lacking)
    if not result:
        raise invalid(f"{path or log or 'The list'} has no cases. Add some, such as {_EXAMPLE}.")
    return result


def _label_columns(rows: Iterable[tuple[str, object]]) -> list[str]:
    """The keys that may hold the labels. All rows count, so that a blank cell stays an error."""
    keys = {key: None for _, row in rows if isinstance(row, Mapping) for key in row}
    spelt = {_spell(key): str(key) for key in keys}
    usual = [key for name, key in spelt.items() if _USUAL_LABELS.fullmatch(name)]
    return usual if usual and not spelt.keys() & {"relevant", "expectedtool"} else ["relevant"]


def _file_rows(path: Path) -> Iterator[tuple[str, object]]:
    if path.name.lower().removesuffix(".gz").endswith(SUFFIXES):
        yield from read_sheet(path, "query", _spell)
        return
    try:
        file_format(path)
    except FileFormatError:
        raise FileFormatError(
            f"{path}: the format is not known. Save the cases as .json, .jsonl, .yaml, .csv or .tsv. "
            "In Python, a workbook can be passed as pandas.read_excel(path)."
        ) from None
    for top in read_records(path):
        keys = {_spell(key): key for key in top.value} if isinstance(top.value, dict) else {}
        wrapped = "query" not in keys and "cases" in keys and isinstance(top.value[keys["cases"]], list)
        for record in top.entries(keys["cases"]) if wrapped else [top]:
            yield f"{path}, {record.place}", record.value


def _given_rows(cases: object) -> Iterator[tuple[str, object]]:
    if isinstance(cases, _Frame):
        for index, row in cases.iterrows():
            if len(cells := row.dropna()) > len(set(cells.index)):
                raise ConfigurationError(f"Row {index}: two columns have the same heading. Keep one.")
            if len(cells):
                yield f"Row {index}", {heading: _plain(cell) for heading, cell in cells.items()}
        return
    if isinstance(cases, (Mapping, bytes)) or not isinstance(cases, Iterable):
        raise ConfigurationError(f"cases is a {type(cases).__name__}. Pass a path, or a list of {_EXAMPLE}.")
    for number, case in enumerate(cases, 1):
        yield f"Case {number}", {**vars(case), MARK: case.logged} if isinstance(case, Case) else case


def _plain(cell: Any) -> object:
    """A DataFrame's cell as plain data: an array as a list, and a whole float as the integer it was."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _spell(key: object) -> str:
    """A key in one spelling, the same for `expectedTool`, `expected_tool` and `Expected Tool`."""
    return re.sub(r"[\s_\-\ufeff]", "", str(key)).lower()


@dataclass(frozen=True)
class _Names:
    """Turns one case's labels into ids. Unknown ones are collected, so that one run lists them all."""

    snapshot: Snapshot
    place: str
    unknown: list[str]
    gone: list[str]

    def still_there(self, logged: list[Any]) -> list[Any]:
        """A log may be older than the catalog, so a tool that has gone is no error."""
        gone = [name for name in logged if isinstance(name, str) and not self.snapshot.named(name)]
        self.gone.extend(gone)
        return [name for name in logged if name not in gone]

    def ids(self, value: object, server: str = "") -> list[str]:
        labels = self._split(value, server) if isinstance(value, str) else value
        if not isinstance(labels, (list, tuple, set, frozenset)) or not all(
            isinstance(label, str) for label in labels
        ):
            raise ConfigurationError(
                f"the labels are {shorten(repr(value), 80)}. Write a list of tool names, each in quotes."
            )
        ordered = sorted(labels) if isinstance(labels, (set, frozenset)) else labels
        return [self._id(self._qualify(label, server)) for label in ordered]

    def _split(self, cell: str, server: str) -> list[str]:
        def known(label: str) -> bool:
            return bool(self.snapshot.named(self._qualify(label, server)))

        if len(cell) > MAX_LABELS_LENGTH:
            raise ConfigurationError(
                f"the labels are longer than {MAX_LABELS_LENGTH:,} characters. Name only the needed tools."
            )
        if known(cell):  # A name may itself hold a separator.
            return [cell]
        inside = cell.strip().removeprefix("[").removesuffix("]")
        labels: list[str] = []
        for piece in re.split(r"[,;|\n]", inside):
            label = piece.strip().strip("\"'“”‘’")
            labels += (
                [label] if label and (known(label) or not all(map(known, label.split()))) else label.split()
            )
        if not labels and inside == cell.strip():
            raise ConfigurationError(f"{shorten(repr(cell), 40)} names no tool. For small talk, write [].")
        return labels

    def _qualify(self, label: str, server: str) -> str:
        label = label if self.snapshot.named(label) else label.strip()
        if not server:
            return label
        for name in (f"{server}.{label}", f"{server}__{label}"):
            if self.snapshot.named(name):
                return name
        # A tool of another server is no match, but a catalog need not have namespaces at all.
        own = [tool for tool in self.snapshot.named(label) if tool.namespace in (server, None)]
        return own[0].id if len(own) == 1 else f"{server}.{label}"

    def _id(self, label: str) -> str:
        if len(self.unknown) >= MAX_UNKNOWN_SHOWN and len(self.snapshot.named(label)) != 1:
            self.unknown.append(label)  # It is only counted, so near names are not looked for.
            return label
        try:
            return self.snapshot.resolve(label).id
        except ToolPickrError as error:
            self.unknown.append(f"{self.place}: {error}")
            return label


def _case(value: object, number: int, labels: str, names: _Names) -> Case | None:
    """None for a logged turn whose tools have all left the catalog."""
    if not isinstance(value, Mapping):
        raise ConfigurationError(f"{shorten(repr(value), 60)} is not a case. Write each as {_EXAMPLE}.")
    fields = _fields(value)
    query = fields.get("query")
    if not isinstance(query, str):
        found = "missing or empty" if query is None else f"{shorten(repr(query), 60)}, not text"
        raise ConfigurationError(f"the query is {found}. Write the request under 'query', in quotes.")
    ours = fields.get(_spell(labels))
    theirs = None if _spell(labels) == "expectedtool" else fields.get("expectedtool")
    if ours is not None and theirs is not None:
        raise ConfigurationError(f"the case has both '{labels}' and 'expectedTool'. Keep one.")
    if ours is None and theirs is None:
        raise ConfigurationError(
            f"the case has no labels. Name the needed tools under '{labels}' or 'expectedTool'; "
            "for small talk, write []."
        )
    logged = bool(fields.get(_spell(MARK)))
    if logged and isinstance(ours, list) and ours and not (ours := names.still_there(ours)):
        return None
    relevant = names.ids(theirs if ours is None else ours, str(fields.get("expectedserver", "")).strip())
    history = _history(fields.get("history", ()), names)
    context = _context(fields.get("context"))
    return Case(
        query, tuple(dict.fromkeys(relevant)), history, str(fields.get("id", number)), context, logged
    )


def _context(value: object) -> object:
    """The value itself or, for a cell that holds a JSON object or list, that."""
    if not isinstance(value, str) or not re.match(r"""\s*(\{|\[\s*["'\]{])""", value):
        return value
    try:
        (context, _), *more = parse_json(value)
    except ParseError as error:
        raise ConfigurationError(f"in the context, {error}") from None
    if more:
        raise ConfigurationError("the context holds several JSON values. Write one object or list.")
    return context


def _fields(value: Mapping[Any, Any]) -> dict[str, Any]:
    """The keys in one spelling, without those that were left blank."""
    fields: dict[str, Any] = {}
    for key, item in value.items():
        if item is None or (isinstance(item, str) and not item.strip()):
            continue
        if isinstance(item, float) and math.isnan(item):  # A data frame's empty cell.
            continue
        if _spell(key) in fields:
            raise ConfigurationError(f"{shorten(repr(key), 60)} appears twice, spelt in two ways. Keep one.")
        fields[_spell(key)] = item
    return fields


def _history(value: object, names: _Names) -> tuple[Any, ...]:
    if isinstance(value, str):
        if names.snapshot.named(value):
            raise ConfigurationError(
                f"the history {value!r} is a tool's name. If it is a label, put double quotes around the "
                "cell of labels. If it is a request, write it as a JSON message."
            )
        value = _history_cell(value)
    if not isinstance(value, (list, tuple)):
        raise ConfigurationError(f"the history is a {type(value).__name__}. Write a list of chat messages.")
    messages = tuple(
        _message(message, position, names) if isinstance(message, Mapping) else message
        for position, message in enumerate(value)
    )
    read_conversation(messages)  # A bad message fails here, where its place is known.
    return messages


def _history_cell(text: str) -> list[Any]:
    if not text.lstrip().startswith(("[", "{")):
        return [{"role": "user", "content": text}]
    try:
        values = [value for value, _ in parse_json(text)]
    except ParseError as error:
        raise ConfigurationError(f"in the history, {error}") from None
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _message(given: Mapping[Any, Any], position: int, names: _Names) -> dict[str, Any]:
    spelt = {"role": "role", "content": "content", "toolscalled": "tools_called"}
    message = {spelt.get(_spell(key), key): value for key, value in given.items()}
    role = message["role"] = str(message.get("role") or message.get("type") or "").strip().lower()
    # Selection skips roles that it does not know, which would hide a typo.
    if role not in ROLES:
        raise ConfigurationError(
            f"message {position + 1} of the history has the role {shorten(repr(role), 40)}. "
            "Use user, assistant, tool or system."
        )
    if called := message.pop("tools_called", None):
        if role != "assistant":
            raise ConfigurationError(
                f"message {position + 1} of the history has tools_called, so its role must be assistant."
            )
        calls = [
            {"id": f"call_{position}_{n}", "type": "function", "function": {"name": name, "arguments": "{}"}}
            for n, name in enumerate(names.ids(called))
        ]
        message["tool_calls"] = [*(message.get("tool_calls") or ()), *calls]
    return message
