"""CSV and TSV as spreadsheets save them."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from pathlib import Path

from ..errors import FileFormatError, shorten
from ..files.storage import read_text

SUFFIXES = (".csv", ".tsv")
MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"


def read_sheet(path: Path, column: str, spell: Callable[[str], str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row under the header, with its place. The header is the first line that has `column`.

    Args:
        spell: Gives the one spelling of a heading.
    """
    text = read_text(path)
    if text.lstrip().startswith("```"):
        raise FileFormatError(f"{path}: the text is inside a Markdown code fence. Remove the ``` lines.")
    lines = list(io.StringIO(text, newline=None))
    start, separator = _find_header(path, lines, column, spell)
    rows = _rows(path, lines, start, separator)
    header = [spell(cell) for cell in next(rows)[1]]
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise FileFormatError(
            f"{path}, line {start + 1}: two columns are headed {shorten(repr(repeated[0]), 60)}. Keep one; "
            "several tools go in one cell, with commas between them."
        )
    for place, cells in rows:
        if not any(cells) or [spell(cell) for cell in cells] == header:  # Joined files repeat the header.
            continue
        if stray := [cell for name, cell in zip_longest(header, cells) if cell and name is None]:
            raise FileFormatError(
                f"{place}: {shorten(repr(stray[0]), 60)} is in a column with no heading. "
                f"Put double quotes around a cell that holds {separator!r}, or add the heading."
            )
        # A column with an empty heading is usually a data frame's index, but may be more labels.
        headed = zip(header, cells, strict=False)
        if stray := [cell for name, cell in headed if not name and cell and not cell.isdigit()]:
            raise FileFormatError(
                f"{place}: {shorten(repr(stray[0]), 60)} is in a column with no heading. Add the heading."
            )
        yield place, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _find_header(path: Path, lines: list[str], column: str, spell: Callable[[str], str]) -> tuple[int, str]:
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1)):
        for separator in _SEPARATORS:
            headings = [name for cell in line.split(separator) if (name := spell(cell.strip().strip('"')))]
            if column in headings and len(headings) > 1:
                return number, separator
    raise FileFormatError(
        f"{path}: there is no header. Start with the line '{column},relevant', and save the file as "
        "UTF-8 with commas, semicolons or tabs between the columns."
    )


def _rows(path: Path, lines: list[str], start: int, separator: str) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    row, line = start + 1, start + 1

    def place() -> str:  # A cell with line breaks sets a spreadsheet's rows apart from an editor's lines.
        return f"{path}, row {row}" + (f" (line {line})" if line != row else "")

    try:
        for cells in reader:
            yield place(), [cell.strip() for cell in cells]
            row, line = row + 1, start + reader.line_num + 1
    except csv.Error as error:
        fix = (
            "Use JSON Lines for text this long."
            if "limit" in str(error)
            else 'Close each quoted cell just before the separator, and write a " inside it as "".'
        )
        raise FileFormatError(f"{place()}: the row cannot be read ({error}). {fix}") from None
