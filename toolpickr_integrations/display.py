"""Tables and progress for terminals and notebooks. Whatever users wrote is shown as text."""

import html
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice

from .errors import shorten
from .ranking.scoring import Match
from .tool import Tool

MAX_ROWS = 50
_MAX_CELL = 200
_PIPED_WIDTH = 140  # Room for the longest id on one line.
# Control characters, the marks that reverse the direction of text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

Report = Callable[[int, int], None]
Cell = str | int | float


def catalog_html(tools: Collection[Tool]) -> str:
    shown = islice(tools, MAX_ROWS)
    rows = [(t.id, t.description, ", ".join(t.parameters.get("properties") or ())) for t in shown]
    return html_table(("Tool", "Description", "Parameters"), rows, _count(len(tools), "tool", "tools"))


def selection_html(matches: Sequence[Match], prerequisites: Sequence[Tool]) -> str:
    rows = _selection_rows(matches[:MAX_ROWS], prerequisites)
    return html_table(_SELECTION_COLUMNS, rows, _count(len(matches), "match", "matches"))


def print_selection(matches: Sequence[Match], prerequisites: Sequence[Tool]) -> None:
    print_table(_SELECTION_COLUMNS, _selection_rows(matches, prerequisites))


def print_table(columns: Sequence[str], rows: Sequence[Sequence[Cell]], longest: int = _MAX_CELL) -> None:
    """Print to stdout. Long cells are cut, and the first column is kept on one line where it fits."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)

    def cells(row: Sequence[Cell]) -> list[Text]:
        encoded = (_cell(value, longest).encode(console.encoding, "backslashreplace") for value in row)
        return [Text(text.decode(console.encoding)) for text in encoded]

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    body = [cells(row) for row in rows]
    for position, title in enumerate(cells(columns)):
        numeric = any(not isinstance(row[position], str) for row in rows)
        short = all(row[position].cell_len <= console.width // 2 for row in body)
        table.add_column(
            title,
            justify="right" if numeric else "left",
            overflow="fold",
            no_wrap=short and (numeric or position == 0),
        )
    for row in body:
        table.add_row(*row)
    console.print(table)


def printable(text: str) -> str:
    """Text that cannot steer a terminal: control characters are spelt out, as in `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


@contextmanager
def progress_bar(title: str, show: bool) -> Iterator[Report]:
    """Yields `report(done, total)`. Nothing is shown until it is called."""
    with ExitStack() as stack:
        update: Report | None = None

        def report(done: int, total: int) -> None:
            nonlocal update
            if show and total:
                update = update or _start_bar(_cell(title), stack)
                update(done, total)

        yield report


def _start_bar(title: str, stack: ExitStack) -> Report:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    if console.is_jupyter:  # There, rich's own bar needs ipywidgets.
        handle = sys.modules["IPython.display"].DisplayHandle()
        handle.display({"text/plain": title}, raw=True)

        def redraw(done: int, total: int) -> None:
            bar = f'{escape_html(title)} <progress value="{done}" max="{total}"></progress> {done}/{total}'
            handle.update({"text/html": bar, "text/plain": f"{title} {done}/{total}"}, raw=True)

        return redraw
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    progress = stack.enter_context(Progress(*columns, console=console, redirect_stdout=False))
    task = progress.add_task(escape(title), total=None)
    return lambda done, total: progress.update(task, completed=done, total=total)


_SELECTION_COLUMNS = ("Tool", "Score", "From", "Description")


def _selection_rows(matches: Sequence[Match], prerequisites: Sequence[Tool]) -> list[Sequence[Cell]]:
    rows: list[Sequence[Cell]] = []
    for match in matches:
        signals = ", ".join(f"{name} {value:.3f}" for name, value in match.signals.items())
        rows.append((match.tool.id, match.score, signals, match.tool.description))
    return [*rows, *((tool.id, "", "prerequisite", tool.description) for tool in prerequisites)]


def _count(count: int, one: str, many: str) -> str:
    cut = f", of which the first {MAX_ROWS} are shown" if count > MAX_ROWS else ""
    return f"{count:,} {one if count == 1 else many}{cut}"


def _cell(value: Cell, longest: int = _MAX_CELL) -> str:
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    return printable(shorten(" ".join(text.split()), longest))


def escape_html(text: str) -> str:
    # MathJax reads the page after entities are decoded, but finds no formula across elements.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def html_table(columns: Sequence[str], rows: Iterable[Sequence[Cell]], caption: str) -> str:
    def line(tag: str, row: Sequence[Cell]) -> str:
        cells = "".join(
            f'<{tag} style="text-align:left">{escape_html(_cell(value))}</{tag}>' for value in row
        )
        return f"<tr>{cells}</tr>"

    body = "".join(line("td", row) for row in rows)
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{caption}</caption>'
        f"<thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>"
    )
