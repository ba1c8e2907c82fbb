"""CSV and TSV tables."""

import contextlib
import csv
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.columns import Cell, Row, check_unused, find_column, fold
from tfrecords_tools.corpus.limits import MOST_CHARACTERS, TOO_LONG
from tfrecords_tools.corpus.lines import read_lines

_SEPARATORS = (",", "\t", ";", "|")
_HEADER_WITHIN, _HEADER_WIDTH = 50, 2**20  # In lines, and in characters of each.
_FORMULA = re.compile(r"(?!\s*[-+]?[\d.,]*+%?\s*\Z)\s*[-=+@]")  # A signed number is none.

_Cells = tuple[int, list[str], str]  # A row's first line number, its cells, and its text.


def as_cell(value: Cell) -> str:
    """An apostrophe keeps a spreadsheet from taking text for a formula."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if value is None else str(value)


def _joined(values: Sequence[Cell], separator: str, quoted: bool) -> str:
    return separator.join(
        '"' + cell.replace('"', '""') + '"'
        if quoted and any(mark in cell for mark in (separator, '"', "\n"))
        else cell
        for cell in map(as_cell, values)
    )


def _with_cells(
    text: str, cells: Sequence[str], separator: str, quoted: bool, values: Sequence[Cell]
) -> str:
    """The row stays as it was written, unless one of its own `cells` would be a formula."""
    if any(map(_FORMULA.match, cells)):
        text = _joined(cells, separator, quoted)
    return text + separator + _joined(values, separator, quoted)


def _with_title(
    head: Sequence[str], names: Sequence[str], separator: str, added: Sequence[Cell]
) -> str:
    *title, header = (line[:-1] for line in head)
    for number, line in enumerate(title):
        cells = next(csv.reader([line], delimiter=separator))
        if any(map(_FORMULA.match, cells)):
            title[number] = _joined(cells, separator, True)
    return "\n".join([*title, _with_cells(header, names, separator, True, added)])


def read_separated(
    path: Path, columns: Sequence[str], encoding: str, added: Sequence[str], usual: str
) -> Iterator[Row]:
    csv.field_size_limit(MOST_CHARACTERS)  # The default is less than some articles.
    first_lines = itertools.islice(_lines(path, encoding), _HEADER_WITHIN)
    head = [line[:_HEADER_WIDTH] for line in first_lines]
    if not any(line.strip() for line in head):
        if any(line.strip() for line in _lines(path, encoding)):
            raise InputError(f"{path}: the table must begin within {_HEADER_WITHIN} lines")
        return
    separators = sorted(_SEPARATORS, key=lambda separator: separator != usual)
    width = None
    if all(column.isdecimal() and int(column) for column in columns):
        skip, positions = 0, [int(column) - 1 for column in columns]
        first = next(line for line in head if line.strip())
        separator = next((s for s in separators if s in first), usual)
    else:
        skip, separator, names = _find_header(head, columns, separators)
        positions = [find_column(column, names, f"{path}, line {skip}") for column in columns]
        width = len(names)
        check_unused(added, names, f"{path}, line {skip}")
        yield Row((), functools.partial(_with_title, head[:skip], names, separator))

    def rows(quoted: bool) -> Iterator[_Cells]:
        lines = itertools.islice(_lines(path, encoding), skip, None)
        return _split_rows(path, lines, skip, separator, quoted)

    quoted = separator != "\t" or _is_quoted_tsv(rows(quoted=True))
    for number, cells, text in rows(quoted):
        if not any(cell.strip() for cell in cells):
            continue
        width = width or max(len(cells), max(positions) + 1)
        if len(cells) <= max(positions) or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} fields where {width} were expected: the row "
                f"is cut short, or has a {separator!r} or a line break outside quotes"
            )
        for _ in cells[width:]:  # Blank cells, past the last column.
            text = text[: text.rindex(separator)]
        start = text + separator * (width - len(cells))
        texts = tuple(cells[position] for position in positions)
        cells = cells[:width] + [""] * (width - len(cells))
        yield Row(texts, functools.partial(_with_cells, start, cells, separator, quoted))


def _lines(path: Path, encoding: str) -> Iterator[str]:
    """Lines for the csv module, which would take a lone CR for the end of a row."""
    return (line.replace("\r", " ") + "\n" for line in read_lines(path, encoding))


def _find_header(
    head: Sequence[str], columns: Sequence[str], separators: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Returns the number, separator and names of the first line that is most like the header."""
    wanted = {fold(column) for column in columns}
    candidates = (
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(head, 1)
        for separator in separators
        if line.strip()
    )
    return max(candidates, key=lambda c: (len(wanted & set(map(fold, c[2]))), len(c[2]) > 1))


def _split_rows(
    path: Path, lines: Iterable[str], offset: int, separator: str, quoted: bool
) -> Iterator[_Cells]:
    start, taken, size = offset + 1, [], 0

    def counted() -> Iterator[str]:
        nonlocal size
        for line in lines:
            taken.append(line)
            size += len(line)
            if size > MOST_CHARACTERS:
                raise _QuoteError(f"{path}, line {start}: the row is {TOO_LONG}: is a quote open?")
            yield line

    quote = '"' if quoted else None
    try:
        for cells in csv.reader(
            counted(), delimiter=separator, quotechar=quote, strict=True, skipinitialspace=True
        ):
            yield start, cells, "".join(taken)[:-1]
            start, size = start + len(taken), 0
            taken.clear()
    except csv.Error as error:
        raise _QuoteError(
            f"{path}, line {start}: a quoted field is cut short, or has a quote that isn't "
            f"doubled ({error})"
        ) from error


class _QuoteError(InputError):
    pass


def _is_quoted_tsv(rows: Iterable[_Cells]) -> bool:
    """Spreadsheets and pandas quote a TSV as they do a CSV; in other TSVs quotes are text.

    A field that holds both a tab and a line break is two plain rows between stray quotes.
    """
    with contextlib.suppress(_QuoteError):
        return not any("\t" in cell and "\n" in cell for _, cells, _ in rows for cell in cells)
    return False
