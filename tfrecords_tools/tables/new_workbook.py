"""Writes a table as a new workbook with one plain sheet, a row at a time."""

import contextlib
import datetime
import errno
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.cells import formatted, shown
from tfrecords_tools.tables.layout import Layout

_MOST_CELL_CHARACTERS, _MOST_ROWS, _MOST_COLUMNS = 32_767, 2**20, 2**14  # Excel's own limits.
_EXACT_NUMBERS = 10**15  # Excel keeps 15 digits.
_WIDEST_COLUMN, _FILTER_BUTTON = 60, 4  # In characters.
_TIMES = datetime.date | datetime.time | datetime.timedelta
# What XML can't hold is written as `_x000B_`, and so is the underscore of such a spelling.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _escaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text.replace("\r\n", "\n"))


def check_fits(cells: dict[str, Any], where: str, rows: int, columns: int) -> None:
    """Refuses a row that a sheet can't hold, as the last of `rows` in a table of `columns`."""
    if rows >= _MOST_ROWS or columns > _MOST_COLUMNS:
        raise InputError(f"{where}: a sheet can't hold so large a table: write a .csv")
    for name, cell in cells.items():
        if len(_escaped(shown(cell)).encode("utf-16-le")) > 2 * _MOST_CELL_CHARACTERS:
            raise InputError(
                f"{where}, column {name!r}: a workbook's cell holds at most "
                f"{_MOST_CELL_CHARACTERS:,} characters: write a .csv or .jsonl"
            )


def write_workbook(path: Path, records: Iterable[dict[str, Any]], layout: Layout) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils import get_column_letter
    from openpyxl.writer.excel import ExcelWriter

    book, count = Workbook(write_only=True), 0
    sheet = book.create_sheet(layout.sheet)
    for number, (key, column) in enumerate(layout.columns.items(), 1):
        size = sheet.column_dimensions[get_column_letter(number)]
        size.width = min(max(column.length, len(key)) + _FILTER_BUTTON, _WIDEST_COLUMN)
        size.hidden = column.is_hidden
    sheet.freeze_panes = "A2" if layout.has_header else None
    with _as_os_errors(), contextlib.closing(sheet):
        for row in layout.grid(records):
            sheet.append([_filled(WriteOnlyCell(sheet), cell) for cell in row])
            count += 1
        if layout.has_header:
            sheet.auto_filter.ref = f"A1:{get_column_letter(len(layout.columns))}{count}"
    # `book.save` would leave its archive open after an error, to fail again as it is collected.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        ExcelWriter(book, archive).write_data()


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    """Raises an `OSError` for a full disk, which lxml reports by a name such as `IO_ENOSPC`."""
    try:
        yield
    except Exception as error:
        if re.fullmatch("IO_E[A-Z]+", str(error)) and (code := getattr(errno, str(error)[3:], 0)):
            raise OSError(code, os.strerror(code)) from error
        raise


def _filled(cell: Any, given: Any) -> Any:
    """Fills a new cell. A string stays text, even if it looks like a formula."""
    value, _, number_format, link, is_error = formatted(given)
    is_time = isinstance(value, _TIMES) and not getattr(value, "tzinfo", None)
    is_number = isinstance(value, int | float) and abs(value) < _EXACT_NUMBERS
    is_time &= getattr(value, "year", 1900) >= 1900  # Excel's calendar begins then.
    cell.value = value if is_time or is_number else _escaped(shown(given)) or None
    if isinstance(cell.value, str) and not is_error:
        cell.data_type = "s"
    if number_format != "General":
        cell.number_format = number_format
    if link and cell.value is not None:
        cell.hyperlink = link
    return cell
