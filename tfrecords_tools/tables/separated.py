"""Reads and writes CSV and TSV tables."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.cells import Formatted, formatted, shown
from tfrecords_tools.tables.columns import (
    HEADER_WITHIN,
    Row,
    find_column,
    header_likeness,
    numbered_columns,
    rows_to_skip,
    title_rows,
)
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.limits import MOST_CHARACTERS, TOO_LONG
from tfrecords_tools.tables.lines import has_bom, read_lines
from tfrecords_tools.tables.reading import SEPARATORS, Reading

_HEAD_CHARACTERS = 2**20  # The header and the separator are sought in this much of a file.
_NUMBER = r"\s*[-+]?[\d.,]*+(?:(?<=[\d.])[eE][-+]?\d+)?%?\s*"
# Text that a spreadsheet would take for a formula, with any apostrophes that escape it.
_FORMULA = re.compile(rf"'*+(?!{_NUMBER}\Z)\s*[-=+@]")

_Rows = Iterable[tuple[int, list[str]]]


def joined_cells(cells: Sequence[Any], separator: str) -> str:
    """Returns one row of a CSV or TSV file, without its line end.

    Text that a spreadsheet would take for a formula gets a leading apostrophe, unless it was
    copied from such a file.
    """

    def written(cell: Formatted) -> str:
        text = shown(cell)
        return (
            cell.written or "'" * bool(isinstance(cell.value, str) and _FORMULA.match(text)) + text
        )

    texts, line = [written(formatted(cell)) for cell in cells], io.StringIO()
    # We read spaces after a separator as padding, unless they are in quotes.
    quoting: Any = csv.QUOTE_ALL if any(text[:1] == " " for text in texts) else csv.QUOTE_MINIMAL
    csv.writer(line, delimiter=separator, quoting=quoting).writerow(texts)
    return line.getvalue().removesuffix("\r\n")


def _cell(text: str) -> Any:
    return Formatted(text.removeprefix("'"), written=text) if _FORMULA.match(text) else text


def read_separated(
    path: Path, columns: Sequence[str], reading: Reading, layout: Layout, usual: str
) -> Iterator[Row]:
    """Yields the rows of a CSV or TSV file. `usual` is the separator that its suffix implies."""
    csv.field_size_limit(MOST_CHARACTERS)  # The default is less than some articles.

    def lines(skip: int = 0) -> Iterator[str]:
        found = itertools.islice(read_lines(path, reading.encoding, has_quotes=True), skip, None)
        return (line.replace("\r", " ") + "\n" for line in found)  # A stray CR would end the row.

    head = io.StringIO()
    for line in lines():
        if head.write(line) and head.tell() > _HEAD_CHARACTERS:
            break
    given = reading.separator_character
    separators = [given] if given else sorted(SEPARATORS.values(), key=lambda s: s != usual)
    positions, names = numbered_columns(columns), list[Any]()
    heads = {s: _first_rows(head.getvalue(), s, bool(positions)) for s in separators}
    if not "".join(head.getvalue().split("\n")[:HEADER_WITHIN]).strip():
        if any(line.strip() for line in lines()):
            raise InputError(f"{path}: the table must begin within {HEADER_WITHIN} lines")
        return
    if positions:
        tables = {s: [cells for _, cells in rows] for s, rows in heads.items()}
        separator = given or _fitting_separator(path, tables, max(positions) + 1)
        title = rows_to_skip(tables[separator], f"{path}, line 1")
        skip = heads[separator][title - 1][0] if title else 0
    else:
        rows = ((end, s, cells) for s in separators for end, cells in heads[s] if any(cells))
        skip, separator, names = max(
            sorted(rows, key=lambda row: row[0]),
            key=lambda row: header_likeness(columns, row[2]),
            default=(1, usual, names),
        )
        title = any(end < skip and any(cells) for end, cells in heads[separator])
        names, where = list(map(_cell, names)), f"{path}, line {skip}"
        positions = [find_column(name, list(map(shown, names)), where) for name in columns]
        layout.check_unused(map(shown, names), where)
    layout.has_header, layout.separator = bool(names), separator
    layout.encoding, layout.has_bom = reading.encoding, has_bom(path, reading.encoding)
    if title:
        layout.left_out["title"] = "the rows above the table"

    quoted = separator != "\t" or _is_quoted_tsv(path, lines, skip)
    keys = layout.keys(names, 0)
    for number, cells in _split_rows(path, lines(skip), skip, separator, quoted):
        if not "".join(cells).strip():
            continue
        keys = keys or layout.keys([], max(len(cells), max(positions) + 1))
        width = len(keys)
        if len(cells) <= max(positions) or "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, line {number}: {len(cells)} fields where {width} were expected: the row "
                f"is cut short, or has a {separator!r} or a line break outside quotes"
            )
        row = dict(zip(keys, map(_cell, cells + [""] * width), strict=False))
        yield Row(tuple(shown(row[keys[at]]) for at in positions), row, f"{path}, line {number}")


def _first_rows(head: str, separator: str, is_headless: bool) -> list[tuple[int, list[str]]]:
    """Returns each of the first rows' last line number and cells, up to any fault in quoting."""
    reader = csv.reader(
        io.StringIO(head, "\n"),
        delimiter=separator,
        strict=is_headless and separator != "\t",
        skipinitialspace=not is_headless or f'{separator} "' in head,
    )
    rows = []
    with contextlib.suppress(csv.Error):
        for cells in itertools.islice(reader, HEADER_WITHIN):
            rows.append((reader.line_num, cells))
    return rows


def _fitting_separator(path: Path, tables: dict[str, list[list[str]]], least: int) -> str:
    """Returns the separator that parts a table without a header into rows of one width.

    `tables` has the first rows under each separator, starting with the one that the file's suffix
    implies. The rows need at least `least` columns.
    """
    bodies = {
        s: [r for r in t[title_rows(t)[0] :] if "".join(r).strip()] for s, t in tables.items()
    }
    fits = {
        s: sum(len(row) == len(rows[0]) >= max(least, 2) for row in rows) / max(len(rows), 1)
        for s, rows in bodies.items()
    }
    usual, (best, *others) = next(iter(fits)), (s for s in fits if fits[s] == max(fits.values()))
    if best == "\t" and (best == usual or not others) or not fits[best] and least > 1:
        return best
    name = {separator: name for name, separator in SEPARATORS.items()}
    if others and fits[best]:
        raise InputError(
            f"{path}, line 1: both {name[best]}s and {name[others[0]]}s could part its columns: "
            f"choose with --separator={name[best]} or --separator={name[others[0]]}"
        )
    rest = [cell for row in bodies[best] for cell in row[1:]]
    is_quoted = any(best in row[0] for row in bodies[best])
    is_prose = all(cell.startswith(" ") for cell in rest) and not is_quoted
    if least == 1 and rest and (fits[best] < 1 or is_prose):
        if usual == "\t":
            return usual
        raise InputError(
            f"{path}, line 1: its {name[best]}s may part columns or belong to the texts: give "
            f"--separator={name[best]} for columns, or --separator=tab for one text a line"
        )
    return best


def _split_rows(path: Path, lines: Iterable[str], skip: int, separator: str, quoted: bool) -> _Rows:
    """Yields each row's first line number and its cells."""
    start, size = skip + 1, 0

    def counted() -> Iterator[str]:
        nonlocal size
        for line in lines:
            if (size := size + len(line)) > MOST_CHARACTERS:
                raise _QuoteError(f"{path}, line {start}: the row is {TOO_LONG}: is a quote open?")
            yield line

    quote = '"' if quoted else None
    reader = csv.reader(
        counted(), delimiter=separator, quotechar=quote, strict=True, skipinitialspace=True
    )
    try:
        for cells in reader:
            yield start, cells
            start, size = skip + reader.line_num + 1, 0
    except csv.Error as error:
        raise _QuoteError(
            f"{path}, line {start}: a quoted field is cut short, or has a quote that isn't "
            f"doubled ({error})"
        ) from error


class _QuoteError(InputError):
    pass


def _is_quoted_tsv(path: Path, lines: Callable[[int], Iterable[str]], skip: int) -> bool:
    """Returns whether a TSV file is quoted as a CSV is. In other TSVs, quotes are plain text."""
    try:
        rows = _split_rows(path, lines(skip), skip, "\t", quoted=True)
        spanning = min((number for number, cells in rows if "\n" in "".join(cells)), default=0)
    except _QuoteError:
        return False
    if spanning and len({line.count("\t") for line in lines(skip) if line.strip()}) == 1:
        raise InputError(
            f"{path}, line {spanning}: a quote opens a cell of several lines, or is part of the "
            "text. If it is one cell, save the table with commas. If not, remove the quote"
        )
    return True
