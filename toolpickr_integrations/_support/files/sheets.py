"""CSV and TSV as spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import compress, islice
from pathlib import Path

from ...errors import FileFormatError
from ..text import shorten
from .storage import check_not_fenced, read_text

SUFFIXES = (".csv", ".tsv")
MAX_TITLE_LINES = 50  # How far down the header is looked for, under a title or notes.
MAX_LINES = 2_000_000  # Above a spreadsheet's 1,048,576 rows, which some programs save even when empty.
MAX_LINE_LENGTH = 1_000_000  # Characters. It bounds the memory that splitting one line into cells takes.
_SEPARATORS = ",;\t|"


def read_sheet(path: Path, column: str, spell: Callable[[str], str]) -> Iterator[tuple[str, dict[str, str]]]:
    """The filled cells of each row, with its place. The header is the first line that has `column`.

    Args:
        spell: Gives the one spelling of a heading.
    """
    lines = _lines(path)
    start, separator = _find_header(path, lines, column, spell)
    rows = _rows(path, lines, start, separator)
    header = {position: name for position, cell in next(rows)[1].items() if (name := spell(cell))}
    if repeated := [name for name, count in Counter(header.values()).items() if count > 1]:
        raise FileFormatError(
            f"{path}, line {start + 1}: two columns are headed {shorten(repr(repeated[0]), 60)}. Keep one; "
            "several tools go in one cell, with commas between them."
        )
    last = max(header)
    for place, cells in rows:
        # Numbers under an empty heading are a data frame's index. Anything else may be more labels.
        stray = (cell for at, cell in cells.items() if at not in header and (at > last or not cell.isdigit()))
        if cell := next(stray, None):
            raise FileFormatError(
                f"{place}: {shorten(repr(cell), 60)} is in a column with no heading. "
                f"Put double quotes around a cell that holds {separator!r}, or add the heading."
            )
        row = {header[at]: cell for at, cell in cells.items() if at in header}
        # Joined files repeat the header.
        if len(row) < len(header) or any(spell(cell) != name for name, cell in row.items()):
            yield place, row


def _lines(path: Path) -> list[str]:
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    check_not_fenced(text, path)
    if text.count("\n") > MAX_LINES:
        raise FileFormatError(f"{path}: has more than {MAX_LINES:,} lines. Split it into several files.")
    lines: list[str] = re.findall(r".+\n?|\n", text) or [""]
    if len(longest := max(lines, key=len)) > MAX_LINE_LENGTH:
        raise FileFormatError(
            f"{path}, line {lines.index(longest) + 1}: is longer than {MAX_LINE_LENGTH:,} characters. "
            "Use JSON Lines for text this long."
        )
    return lines


def _find_header(path: Path, lines: list[str], column: str, spell: Callable[[str], str]) -> tuple[int, str]:
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1)):
        for separator in _SEPARATORS if column in spell(line) else ():
            cells = filter(None, line.split(separator))
            headings = [name for cell in cells if (name := spell(cell.strip().strip('"')))]
            if column in headings and len(headings) > 1:
                return number, separator
    raise FileFormatError(
        f"{path}: there is no header with the columns '{column}' and 'relevant'; the first line is "
        f"{shorten(repr(lines[0].strip()), 60)}. Head the requests '{column}' and their tools 'relevant', "
        "and save the file as UTF-8 with commas, semicolons or tabs between the columns."
    )


def _rows(path: Path, lines: list[str], start: int, separator: str) -> Iterator[tuple[str, dict[int, str]]]:
    """The rows that are not blank, each as its filled cells by position."""
    reader = csv.reader(islice(lines, start, None), delimiter=separator, skipinitialspace=True, strict=True)
    row, line = start + 1, start + 1

    def place() -> str:  # A cell with line breaks sets a spreadsheet's rows apart from an editor's lines.
        return f"{path}, row {row}" + (f" (line {line})" if line != row else "")

    try:
        for cells in reader:
            if filled := {
                at: text for at, cell in compress(enumerate(cells), cells) if (text := cell.strip())
            }:
                yield place(), filled
            row, line = row + 1, start + reader.line_num + 1
    except csv.Error as error:
        fix = (
            "Use JSON Lines for text this long."
            if "limit" in str(error)
            else 'Close each quoted cell just before the separator, and write a " inside it as "".'
        )
        raise FileFormatError(f"{place()}: the row cannot be read ({error}). {fix}") from None
