"""Tables and progress for terminals and notebooks. Whatever users wrote is shown as text."""

import html
import io
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple

from .text import printable, shorten

if TYPE_CHECKING:
    from rich.console import Console

MAX_ROWS = 50  # A notebook shows a sample of a large catalog, not all of it.
_MAX_CELL = 200  # Characters. A long description would push the other rows off the screen.
_PIPED_WIDTH = 140  # Room for the longest id on one line.
_REDRAW_SECONDS = 0.2  # Jupyter drops a kernel's output past 1,000 messages a second.
_FIGURE = re.compile(r"(under )?[-+]?\d[\d,.]*%?")
_Update = Callable[[int, int], None]
Cell = str | int | float


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()  # Sentences to show underneath.


def show_tables(tables: Sequence[Table]) -> None:
    """As HTML in a notebook, and else on stdout."""
    from rich.console import Console

    console = Console()
    if console.is_jupyter:
        plain = "\n".join(_cell(table.title) for table in tables)
        page = {"text/html": "".join(map(html_table, tables)), "text/plain": plain}
        sys.modules["IPython.display"].display(page, raw=True)
        return
    _print_tables(tables, _stdout())


def tables_text(tables: Sequence[Table]) -> str:
    """What `show_tables` prints in a terminal, without its styles."""
    from rich.console import Console

    text = io.StringIO()
    _print_tables(tables, Console(file=text, width=_stdout().width, color_system=None, force_jupyter=False))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _print_tables(tables: Sequence[Table], console: "Console") -> None:
    for number, table in enumerate(tables):
        print("\n" * bool(number) + _encodable(_cell(table.title), console.encoding), file=console.file)
        _print_table(table.columns, table.rows, _MAX_CELL, console)
        for note in table.notes:
            print(_encodable(printable(note), console.encoding), file=console.file)


def print_table(columns: Sequence[str], rows: Sequence[Sequence[Cell]], longest: int = _MAX_CELL) -> None:
    """Print to stdout. Long cells are cut, and the first column is kept on one line where it fits."""
    _print_table(columns, rows, longest, _stdout())


def _stdout() -> "Console":
    from rich.console import Console

    return Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)


def _print_table(
    columns: Sequence[str], rows: Sequence[Sequence[Cell]], longest: int, console: "Console"
) -> None:
    from rich import box
    from rich.table import Table as RichTable
    from rich.text import Text

    def cells(row: Sequence[Cell]) -> list[Text]:
        return [Text(_encodable(_cell(value, longest), console.encoding)) for value in row]

    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    body = [cells(row) for row in rows]
    for position, title in enumerate(cells(columns)):
        numeric = _numeric(rows, position)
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


@contextmanager
def progress_bar(title: str, show: bool) -> Iterator[_Update]:
    """Yields `report(done, total)`. Nothing is shown until it is called."""
    with ExitStack() as stack:
        update: _Update | None = None
        due = 0.0

        def report(done: int, total: int) -> None:
            nonlocal update, due
            if show and total and (done >= total or time.monotonic() >= due):
                update = update or _start_bar(_cell(title), stack)
                update(done, total)
                due = time.monotonic() + _REDRAW_SECONDS

        yield report


def _start_bar(title: str, stack: ExitStack) -> _Update:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    console = Console(stderr=True)
    if console.is_jupyter:  # There, rich's own bar needs ipywidgets.
        handle = sys.modules["IPython.display"].DisplayHandle()
        handle.display({"text/plain": title}, raw=True)

        def redraw(done: int, total: int) -> None:
            bar = f'{_escape_html(title)} <progress value="{done}" max="{total}"></progress> {done}/{total}'
            handle.update({"text/html": bar, "text/plain": f"{title} {done}/{total}"}, raw=True)

        return redraw
    _, *bar = Progress.get_default_columns()  # The first would read the title as markup.
    columns = (TextColumn("{task.description}", markup=False), *bar, MofNCompleteColumn())
    progress = stack.enter_context(Progress(*columns, console=console, redirect_stdout=False))
    task = progress.add_task(title, total=None)
    return lambda done, total: progress.update(task, completed=done, total=total)


def counted(count: int, one: str, many: str) -> str:
    """A table's title, such as "3 tools"."""
    cut = f", of which the first {MAX_ROWS} are shown" if count > MAX_ROWS else ""
    return f"{count:,} {one if count == 1 else many}{cut}"


def some_ids(ids: Sequence[str], most: int) -> str:
    """The first ids and a count of the rest, such that a cell cuts none of it."""
    rest = f" and {len(ids) - most:,} more" if len(ids) > most else ""
    text = ", ".join(ids[:most]) + rest
    return text if len(text) <= _MAX_CELL or most == 1 else some_ids(ids, most - 1)


def percent(chance: float) -> str:
    return f"{chance:.1%}" if chance >= 0.001 else "under 0.1%"


def _numeric(rows: Sequence[Sequence[Cell]], position: int) -> bool:
    """Whether a column holds figures, also where they come formatted. Those are set to the right."""
    cells = [row[position] for row in rows if row[position] not in ("", "-")]
    return any(not isinstance(cell, str) for cell in cells) or (
        bool(cells) and all(_FIGURE.fullmatch(str(cell)) for cell in cells)
    )


def _cell(value: Cell, longest: int = _MAX_CELL) -> str:
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    return printable(shorten(" ".join(text.split()), longest))


def _encodable(text: str, encoding: str) -> str:
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _escape_html(text: str) -> str:
    # MathJax reads the page after entities are decoded, but finds no formula across elements.
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def html_table(table: Table) -> str:
    sides = ["right" if _numeric(table.rows, at) else "left" for at in range(len(table.columns))]

    def line(tag: str, row: Sequence[Cell]) -> str:
        cells = "".join(
            f'<{tag} style="text-align:{side}">{_escape_html(_cell(value))}</{tag}>'
            for value, side in zip(row, sides, strict=True)
        )
        return f"<tr>{cells}</tr>"

    body = "".join(line("td", row) for row in table.rows)
    # Left alone, a caption wraps at the width of a narrow table, and Jupyter puts it underneath.
    style = "caption-side:top;text-align:left;white-space:nowrap;font-weight:bold"
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">'
        f'<caption style="{style}">{_escape_html(_cell(table.title))}</caption>'
        f"<thead>{line('th', table.columns)}</thead><tbody>{body}</tbody></table>"
    ) + "".join(f"<p>{_escape_html(printable(note))}</p>" for note in table.notes)
