"""Reads and writes CSV and TSV tables."""

import contextlib
import csv
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.columns import (
    HEADER_WITHIN,
    Cell,
    Row,
    by_name,
    check_unused,
    count_matches,
    find_column,
    numbered_columns,
)
from tfrecords_tools.corpus.limits import MOST_CHARACTERS, TOO_LONG
from tfrecords_tools.corpus.lines import read_lines
from tfrecords_tools.corpus.reading import SEPARATORS, Reading

_HEADER_WIDTH = 2**20  # Only this many characters of a line are searched for the header.
_TRIED_ROWS = 1000  # Without a header, each separator is tried on this many rows.
_NUMBER = r"\s*[-+]?[\d.,]*+(?:(?<=[\d.])[eE][-+]?\d+)?%?\s*"
_FORMULA = re.compile(rf"(?!{_NUMBER}\Z)\s*[-=+@]")

_Cells = tuple[int, list[str], str]  # A row's first line number, its cells, and its text.


def _is_formula(cell: str, quoted: bool = True) -> bool:
    """Returns whether a spreadsheet would take a cell for a formula.

    `quoted` is false for a file whose quotes we read as plain text. A spreadsheet still strips
    those quotes, so the cell is tested without them.
    """
    if not quoted and cell.lstrip().startswith('"'):
        cell = cell.replace('"', "")
    return bool(_FORMULA.match(cell))


def joined_cells(values: Sequence[Cell], separator: str, quoted: bool = True) -> str:
    """Returns `values` as one row of a CSV or TSV file.

    Text that a spreadsheet would take for a formula gets a leading apostrophe.
    """

    def written(value: Cell) -> str:
        cell = "" if value is None else str(value)
        if isinstance(value, str) and _is_formula(cell, quoted):
            cell = f"'{cell}"
        if quoted and any(mark in cell for mark in (separator, '"', "\n", "\r")):
            return '"' + cell.replace('"', '""') + '"'
        return cell

    return separator.join(map(written, values))


def _with_cells(
    text: str, cells: Sequence[str], separator: str, quoted: bool, values: Sequence[Cell]
) -> str:
    """Returns a row's original `text` with `values` appended as new cells.

    If one of the row's own `cells` looks like a formula, the row is rewritten to escape it.
    """
    if any(_is_formula(cell, quoted) for cell in cells):
        text = joined_cells(cells, separator, quoted)
    return text + separator + joined_cells(values, separator, quoted)


def _with_title(
    head: Sequence[str], names: Sequence[str], separator: str, added: Sequence[Cell]
) -> str:
    *title, header = (line[:-1] for line in head)
    for number, line in enumerate(title):
        cells = next(csv.reader([line], delimiter=separator))
        if any(map(_is_formula, cells)):
            title[number] = joined_cells(cells, separator)
    return "\n".join([*title, _with_cells(header, names, separator, True, added)])


def read_separated(
    path: Path, columns: Sequence[str], reading: Reading, added: Sequence[str], usual: str
) -> Iterator[Row]:
    """Yields the rows of a CSV or TSV file, detecting its header, separator and quoting.

    `usual` is the separator that the file's suffix implies. It is tried first.
    """
    csv.field_size_limit(MOST_CHARACTERS)  # The default is less than some articles.
    lines = functools.partial(_lines, path, reading.encoding)
    head = [line[:_HEADER_WIDTH] for line in itertools.islice(lines(), HEADER_WITHIN)]
    if not any(line.strip() for line in head):
        if any(line.strip() for line in lines()):
            raise InputError(f"{path}: the table must begin within {HEADER_WITHIN} lines")
        return
    separators = sorted(SEPARATORS.values(), key=lambda separator: separator != usual)
    if reading.separator_character:
        separators = [reading.separator_character]
    names: list[str] = []
    if positions := numbered_columns(columns):
        skip, separator = 0, _fitting_separator(path, lines, separators, max(positions) + 1)
    else:
        skip, separator, names = _find_header(head, columns, separators)
        positions = [find_column(column, names, f"{path}, line {skip}") for column in columns]
        check_unused(added, names, f"{path}, line {skip}")
        yield Row((), functools.partial(_with_title, head[:skip], names, separator))

    def rows(quoted: bool) -> Iterator[_Cells]:
        return _split_rows(path, itertools.islice(lines(), skip, None), skip, separator, quoted)

    quoted, width = separator != "\t" or _is_quoted_tsv(rows(quoted=True)), len(names)
    for number, cells, text in rows(quoted):
        if not any(cell.strip() for cell in cells):
            continue
        width = width or max(len(cells), max(positions) + 1)
        if len(cells) <= max(positions) or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} fields where {width} were expected: the row "
                f"is cut short, or has a {separator!r} or a line break outside quotes"
            )
        for _ in cells[width:]:  # Drops the blank cells past the last column.
            text = text[: text.rindex(separator)]
        start = text + separator * (width - len(cells))
        texts = tuple(cells[position] for position in positions)
        cells = cells[:width] + [""] * (width - len(cells))
        extended = functools.partial(_with_cells, start, cells, separator, quoted)
        yield Row(texts, extended, functools.partial(by_name, names, cells))


def _lines(path: Path, encoding: str) -> Iterator[str]:
    """Yields lines for the csv module. A stray CR becomes a space, or it would end the row."""
    return (line.replace("\r", " ") + "\n" for line in read_lines(path, encoding, has_quotes=True))


def _fitting_separator(
    path: Path, lines: Callable[[], Iterator[str]], separators: Sequence[str], least: int
) -> str:
    """Returns the separator that gives the most rows at least `least` columns.

    This is for tables without a header. The first of `separators` is the one that the file's suffix
    implies. A tie is an error, unless that first separator is a tab and is among the best.
    """

    def fitting_rows(separator: str) -> int:
        count = width = 0
        with contextlib.suppress(_QuoteError):
            for _, cells, _ in _split_rows(path, lines(), 0, separator, separator != "\t"):
                if not any(cell.strip() for cell in cells):
                    continue
                width = width or len(cells)
                is_even = len(cells) >= least and not any(cell.strip() for cell in cells[width:])
                if width < 2 or not is_even or count == _TRIED_ROWS:
                    break
                count += 1
        return count

    counts = {separator: fitting_rows(separator) for separator in separators}
    first, *others = (s for s in separators if counts[s] == max(counts.values()))
    if others and counts[first] and not first == separators[0] == "\t":
        a, b = (name for name, s in SEPARATORS.items() if s in (first, others[0]))
        raise InputError(
            f"{path}, line 1: both {a}s ({SEPARATORS[a]!r}) and {b}s ({SEPARATORS[b]!r}) could "
            f"part its columns: choose with --separator={a} or --separator={b}"
        )
    return first


def _find_header(
    head: Sequence[str], columns: Sequence[str], separators: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Returns the number, separator and names of the first line that is most like the header."""
    candidates = (
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(head, 1)
        for separator in separators
        if line.strip()
    )
    return max(candidates, key=lambda c: (count_matches(columns, c[2]), len(c[2]) > 1))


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
    """Returns whether a TSV file uses CSV-style quoting, given its rows read that way.

    Spreadsheets and pandas quote a TSV as they do a CSV, but in other TSVs quotes are plain text. A
    field that holds both a tab and a line break is taken for two unquoted rows between stray
    quotes.
    """
    with contextlib.suppress(_QuoteError):
        return not any("\t" in cell and "\n" in cell for _, cells, _ in rows for cell in cells)
    return False
