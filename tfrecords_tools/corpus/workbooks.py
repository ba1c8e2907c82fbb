"""Reads and writes Excel's `.xlsx` workbooks."""

import contextlib
import datetime
import functools
import itertools
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError, first_line, warn
from tfrecords_tools.base.files import staged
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
from tfrecords_tools.corpus.limits import EXPANDS, expands_too_far

_MOST_CELL_CHARACTERS, _MOST_ROWS, _MOST_COLUMNS = 32_767, 2**20, 2**14  # Excel's own limits.
_EXACT_NUMBERS = 10**15  # Excel keeps 15 digits.
_TEXT_COLUMN_WIDTH = 60
# The parsers of zip files and of XML raise these for a damaged file.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    SyntaxError,
    LookupError,
    ValueError,
    TypeError,
)


class _Place(NamedTuple):
    """The location of a table inside a workbook.

    Attributes:
        header: The header's row number, from 1. It is 0 if the columns were given by number.
        positions: The 0-based index of each requested column.
    """

    sheet: str
    header: int
    names: list[str]
    positions: list[int]


@contextlib.contextmanager
def _opened(path: Path, **options: bool) -> Iterator[Any]:
    import openpyxl

    # openpyxl warns of each of Excel's extensions that it skips.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    try:
        with path.open("rb") as file:
            unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
            if expands_too_far(path.stat().st_size, unpacked):
                raise InputError(f"{path} {EXPANDS}")
            yield openpyxl.load_workbook(file, **options)
    except InputError:
        raise
    except (*_DAMAGE, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(
            f"{path} is no .xlsx workbook, or is damaged or has a password ({first_line(error)})"
        ) from error


def _cells(sheet: Any) -> Iterator[Sequence[Any]]:
    sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the sheet short.
    return sheet.iter_rows()


def _text(value: Any) -> str:
    from openpyxl.utils.escape import unescape

    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else unescape(str(value)).replace("\r\n", "\n")


def _find_table(book: Any, path: Path, columns: Sequence[str], asked: str | None) -> _Place:
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if asked is not None:
        sheets = [s for s in book.worksheets if s.title.casefold() == asked.strip().casefold()]
        if not sheets and asked.isdecimal() and int(asked):
            sheets = book.worksheets[int(asked) - 1 : int(asked)]
        if not sheets:
            raise InputError(f"{path} has no sheet {asked!r}, only {_listed(book.sheetnames)}")
    positions, found = numbered_columns(columns), []
    for sheet in sheets:
        head = itertools.islice(_cells(sheet), HEADER_WITHIN)
        rows = [(n, [_text(cell.value) for cell in row]) for n, row in enumerate(head, 1)]
        if filled := [(number, names) for number, names in rows if "".join(names).strip()]:
            number, names = max(filled, key=lambda row: _likeness(columns, row[1]))
            found.append((count_matches(columns, names), sheet.title, number, names))
    if not found:
        raise InputError(f"{path}: no table begins within the first {HEADER_WITHIN} rows")
    most = max(matches for matches, *_ in found)
    best = [each[1:] for each in found if positions or each[0] == most]
    if len(best) > 1 and (positions or most):
        titles = _listed(title for title, *_ in best)
        raise InputError(f"{path}: the sheets {titles} could each be meant: name one with --sheet")
    title, header, names = best[0]
    if positions:
        return _Place(title, 0, [], positions)
    where = f"{path}, sheet {title!r}, row {header}"
    return _Place(title, header, names, [find_column(name, names, where) for name in columns])


def _likeness(columns: Sequence[str], names: Sequence[str]) -> tuple[int, bool]:
    return count_matches(columns, names), sum(map(bool, names)) > 1


def _listed(titles: Iterable[str]) -> str:
    return ", ".join(map(repr, titles))


def _numbered_rows(
    path: Path, columns: Sequence[str], sheet: str | None, added: Sequence[str]
) -> Iterator[tuple[int, _Place, Row]]:
    """Yields (row number, table location, row) for each data row that isn't blank.

    A formula is read as the value that the spreadsheet last computed for it.
    """
    with (
        _opened(path, read_only=True, data_only=True) as values,
        _opened(path, read_only=True) as formulas,
    ):
        place = _find_table(values, path, columns, sheet)
        where = f"{path}, sheet {place.sheet!r}"
        check_unused(added, place.names, f"{where}, row {place.header}")
        rows = enumerate(zip(*(_cells(b[place.sheet]) for b in (values, formulas)), strict=True), 1)
        for number, (cells, typed) in itertools.islice(rows, place.header, None):
            for at in (at for at in place.positions if at < len(cells)):
                is_text = cells[at].data_type == "str"  # A formula whose value is "".
                is_lost = typed[at].data_type == "f" and cells[at].value is None and not is_text
                if is_lost or cells[at].data_type == "e":
                    cause = "a formula without its value" if is_lost else cells[at].value
                    raise InputError(
                        f"{where}, cell {typed[at].coordinate}: it holds {cause}. Open the "
                        "workbook in a spreadsheet, check that cell and save it"
                    )
            row = [cell.value for cell in cells]
            if any(_text(value).strip() for value in row):
                texts = tuple(_text(row[at]) if at < len(row) else "" for at in place.positions)
                yield number, place, Row(texts, None, functools.partial(by_name, place.names, row))


def read_workbook(
    path: Path, columns: Sequence[str], sheet: str | None, added: Sequence[str]
) -> Iterator[Row]:
    return (row for *_, row in _numbered_rows(path, columns, sheet, added))


def extend_workbook(
    path: Path,
    output: Path,
    columns: Sequence[str],
    sheet: str | None,
    added: Sequence[str],
    next_cells: Callable[[], Sequence[Cell]],
) -> None:
    """Writes a copy of a workbook with added columns, keeping its sheets, formulas and styles."""
    with _opened(path, read_only=True, data_only=True) as book:
        place = _find_table(book, path, columns, sheet)
    numbers = [number for number, *_ in _numbered_rows(path, columns, sheet, added)]
    with _opened(path) as book:
        page = book[place.sheet]
    used = (cell.column for row in page.iter_rows() for cell in row if cell.value is not None)
    first = max(used, default=0) + 1
    if place.header:
        _fill(page, place.header, first, added, output)
    for number in numbers:
        _fill(page, number, first, next_cells(), output)
    _save(book, page, first, output)


def write_workbook(output: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Writes a new workbook, whose first row is the header."""
    import openpyxl

    book = openpyxl.Workbook()
    for number, row in enumerate(rows, 1):
        if number > _MOST_ROWS or len(row) > _MOST_COLUMNS:
            raise InputError(f"{output}: a sheet can't hold so large a table: write a .csv")
        _fill(book.active, number, 1, row, output)
    book.active.freeze_panes = "A2"
    _save(book, book.active, 1, output)


def _fill(page: Any, row: int, first: int, values: Sequence[Any], output: Path) -> None:
    """Writes `values` into a row of the sheet, starting at column `first`.

    A string is stored as text, even if it looks like a formula or a number.
    """
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    for column, value in enumerate(values, first):
        cell = page.cell(row, column)
        if isinstance(value, str) or (value is not None and not abs(value) < _EXACT_NUMBERS):
            cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", str(value))
            cell.data_type = "s"
            if len(str(value)) > _MOST_CELL_CHARACTERS:
                limit = f"{_MOST_CELL_CHARACTERS:,} characters"
                warn(f"{output}, cell {cell.coordinate}: the text is cut at Excel's {limit}")
        else:
            cell.value = value


def _save(book: Any, page: Any, first_new: int, output: Path) -> None:
    """Fits the width of the new columns to their text, up to a limit, and saves the workbook."""
    for cells in page.iter_cols(min_col=first_new, max_row=min(page.max_row, 2 * HEADER_WITHIN)):
        width = max(len(_text(cell.value)) for cell in cells) + 2
        page.column_dimensions[cells[0].column_letter].width = min(width, _TEXT_COLUMN_WIDTH)
    with staged(output) as new:
        book.save(new)
