"""Reads Excel's `.xlsx` workbooks, a row at a time.

openpyxl's own streaming reader gives no links or hidden columns, shows a formula or its value but
not both, and keeps every text in memory. So this drives the parser beneath it.
"""

import contextlib
import itertools
import re
import sqlite3
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.text import Text
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS
from openpyxl.xml.functions import iterparse

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.remote import file_size
from tfrecords_tools.tables.cells import Formatted, shown
from tfrecords_tools.tables.columns import (
    HEADER_WITHIN,
    Row,
    count_matches,
    find_column,
    header_likeness,
    numbered_columns,
    rows_to_skip,
)
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.limits import EXPANDS, expands_too_far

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
_LINK_FORMULA = re.compile(r'HYPERLINK\("([^"]+)"\s*[,)]', re.IGNORECASE)
_NO_VALUE = Formatted(None, is_error=True)  # A formula that no spreadsheet has computed.


class _Book(ExcelReader):
    """A workbook whose shared texts lie in a temporary database, and are found by their index."""

    def read_strings(self) -> None:
        self.shared_strings, self.texts = self, sqlite3.connect("", check_same_thread=False)
        self.texts.execute("create table texts (text)")
        part = self.package.find(SHARED_STRINGS)
        for _, node in iterparse(self.archive.open(part.PartName[1:])) if part else ():
            if node.tag.endswith("}si"):
                self.texts.execute("insert into texts values (?)", [Text.from_tree(node).content])
                node.clear()

    def __getitem__(self, index: int) -> str:
        found = self.texts.execute("select text from texts where rowid = ?", [index + 1])
        return found.fetchone()[0]


class _Sheet(WorkSheetParser):
    """One pass over a sheet. A formula is read as the value that was last computed for it."""

    def __init__(self, sheet: Any) -> None:
        book, self.sheet, self.has_styles = sheet.parent, sheet, False
        formats = book.epoch, book._date_formats, book._timedelta_formats
        super().__init__(sheet._get_source(), sheet._shared_strings, True, *formats)

    def parse_cell(self, element: Any) -> tuple[int, Formatted]:
        cell = ReadOnlyCell(self.sheet, **super().parse_cell(element))
        value, style, formula = cell.value, cell.style_array, element.findtext(FORMULA_TAG)
        self.has_styles |= value is not None and any((style.fontId, style.fillId, style.borderId))
        if formula is not None and value is None and cell.data_type != "str":
            return cell.column - 1, _NO_VALUE
        if isinstance(value, str):  # A character outside the BMP is escaped as two surrogates.
            halves = unescape(value).replace("\r\n", "\n").encode("utf-16", "surrogatepass")
            value = halves.decode("utf-16", "replace")
        elif isinstance(value, float):
            value = float(f"{value:.15g}")  # A spreadsheet shows 15 digits.
        link = _LINK_FORMULA.match(formula or "")
        is_error = cell.data_type == "e"
        return cell.column - 1, Formatted(
            value, None, cell.number_format, link and link[1], is_error
        )

    def rows(self) -> Iterator[tuple[int, dict[int, Formatted]]]:
        """Yields the number of each row that isn't blank, and its cells by their index."""
        for number, cells in self.parse():
            self.row_dimensions.clear()
            filled = {at: cell for at, cell in cells if cell.value is not None or cell.is_error}
            if any(cell.is_error or shown(cell).strip() for cell in filled.values()):
                yield number, filled

    def head(self) -> list[list[str]]:
        """Returns the texts of the rows where a table may begin, all of one width."""
        rows = dict(itertools.takewhile(lambda row: row[0] <= HEADER_WITHIN, self.rows()))
        width = max(map(max, rows.values()), default=0) + 1
        numbers = range(1, max(rows, default=0) + 1)
        return [[shown(rows.get(n, {}).get(at)) for at in range(width)] for n in numbers]

    def links(self) -> dict[str, str]:
        """Returns the address that each cell links to. They are listed after the last row."""
        archive, path = self.sheet.parent._archive, get_rels_path(self.sheet._worksheet_path)
        found = get_dependents(archive, path) if path in archive.namelist() else ()
        targets = {each.Id: each.Target for each in found if each.Type.endswith("/hyperlink")}
        for _ in self.rows() if targets else ():
            pass
        return {
            link.ref.split(":")[0]: targets[link.id]
            + (f"#{link.location}" if link.location else "")
            for link in self.hyperlinks.hyperlink
            if link.id in targets
        }


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # openpyxl warns of each of Excel's extensions that it skips.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    try:
        with path.open("rb") as file:
            reader = _Book(file, read_only=True, keep_links=False)
            unpacked = sum(part.file_size for part in reader.archive.infolist())
            if expands_too_far(file_size(path), unpacked):
                raise InputError(f"{path} {EXPANDS}")
            reader.read()
            with contextlib.closing(reader.texts):
                yield reader.wb
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, InputError) or getattr(error, "errno", None):
            raise
        raise InputError(
            f"{path} is no .xlsx workbook, or is damaged or has a password ({first_line(error)})"
        ) from error


def _find_sheet(
    book: Any, path: Path, columns: Sequence[str], asked: str | None
) -> tuple[str, list[list[str]]]:
    """Returns the title and the first rows of the one sheet that has the columns."""
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if asked is not None:
        sheets = [s for s in book.worksheets if s.title.casefold() == asked.strip().casefold()]
        if not sheets and asked.isdecimal() and int(asked):
            sheets = book.worksheets[int(asked) - 1 : int(asked)]
        if not sheets:
            raise InputError(f"{path} has no sheet {asked!r}, only {_listed(book.sheetnames)}")
    heads = {sheet.title: head for sheet in sheets if (head := _Sheet(sheet).head())}
    if not heads:
        raise InputError(f"{path}: no table begins within the first {HEADER_WITHIN} rows")
    if positions := numbered_columns(columns):
        fits = {title: int(len(head[0]) > max(positions)) for title, head in heads.items()}
    else:
        fits = {t: max(count_matches(columns, row) for row in head) for t, head in heads.items()}
    best = [title for title in fits if fits[title] == max(fits.values())]
    if len(best) > 1 and fits[best[0]]:
        raise InputError(
            f"{path}: the sheets {_listed(best)} could each be meant: name one with --sheet"
        )
    return best[0], heads[best[0]]


def _listed(titles: Iterable[str]) -> str:
    return ", ".join(map(repr, titles))


def read_workbook(
    path: Path, columns: Sequence[str], asked: str | None, layout: Layout
) -> Iterator[Row]:
    """Yields the rows of the sheet named `asked`, or else of the one that has the columns."""
    with _opened(path) as book:
        title, head = _find_sheet(book, path, columns, asked)
        where, names = f"{path}, sheet {title!r}", list[str]()
        if positions := numbered_columns(columns):
            skip = above = rows_to_skip(head, f"{where}, row 1")
            if not any(any(row[: min(positions) + 1]) for row in head):
                raise InputError(f"{where}: the table lies further right: column A is number 1")
        else:
            filled = (row for row in head if any(row))
            names = max(filled, key=lambda row: header_likeness(columns, row), default=head[0])
            above, skip = head.index(names), head.index(names) + 1
            names = names[: max((at + 1 for at, name in enumerate(names) if name), default=0)]
            positions = [find_column(name, names, f"{where}, row {skip}") for name in columns]
            layout.check_unused(names, f"{where}, row {skip}")
        layout.has_header, layout.sheet = bool(names), title
        sheet, links = _Sheet(book[title]), _Sheet(book[title]).links() if layout.added else {}
        keys = layout.keys(names, 0)
        for number, cells in (row for row in sheet.rows() if row[0] > skip):
            keys = keys if max(cells) < len(keys) else layout.keys(names, max(cells) + 1)
            row: dict[str, Any] = dict.fromkeys(keys[: len(names) or None])
            for at, cell in cells.items():
                name = f"{get_column_letter(at + 1)}{number}"
                if cell.is_error and at in positions:
                    cause = cell.value or "a formula without its value"
                    raise InputError(
                        f"{where}, cell {name}: it holds {cause}. Open the workbook in a "
                        "spreadsheet, check that cell and save it"
                    )
                if cell is _NO_VALUE:
                    uncomputed = f"formulas that no spreadsheet has computed ({where}, cell {name})"
                    layout.left_out.setdefault("formulas", uncomputed)
                row[keys[at]] = cell._replace(link=links[name]) if name in links else cell
            yield Row(
                tuple(shown(cells.get(at)) for at in positions), row, f"{where}, row {number}"
            )
        for span in sheet.column_dimensions.values():
            for key in keys[int(span["min"]) - 1 : int(span["max"])]:
                layout.columns[key].is_hidden = span.get("hidden") in ("1", "true")
        if any(map(any, head[:above])):
            layout.left_out["title"] = "the rows above the table"
        if len(book.sheetnames) > 1:
            layout.left_out["sheets"] = "the other sheets"
        if sheet.has_styles or sheet.formatting:
            layout.left_out["styles"] = "fonts and colours"
