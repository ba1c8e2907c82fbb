"""Columns of a CSV, TSV or JSONL file, and the same table with one more column."""

import contextlib
import csv
import functools
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.lines import read_lines

_SEPARATORS = (",", "\t", ";", "|")
_HEADER_WITHIN = 50  # lines
_MAX_FIELD = 2**31 - 1  # The csv module's default, 128 KiB, is less than some articles.
_KINDS = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab", ".txt"), "tsv"),
    ".csv": "csv",
}
_FORMULA_SIGNS = ("=", "+", "-", "@")

Cell = str | float | None
_Cells = tuple[int, list[str], str]  # A row's first line number, its cells, and its text.


class Row(NamedTuple):
    """A table's row.

    Attributes:
        texts: Its text in the wanted columns. Empty for the header, which includes any title.
        extended: Given a value for each added column, returns the row as written, with them.
    """

    texts: tuple[str, ...]
    extended: Callable[[Sequence[Cell]], str]


def table_kind(path: Path) -> str | None:
    """`csv`, `tsv` or `jsonl`, by the file's name."""
    return _KINDS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read_table(path: Path, columns: Sequence[str], encoding: str) -> Iterator[tuple[str, ...]]:
    """Yields each row's text in `columns`, which are names, or positions counted from 1."""
    return (row.texts for row in read_rows(path, columns, encoding) if row.texts)


def read_rows(
    path: Path, columns: Sequence[str], encoding: str, added: Sequence[str] = ()
) -> Iterator[Row]:
    """Reads a table that is to be written back with the columns `added`."""
    kind = table_kind(path)
    if not kind:
        raise InputError(
            f"{path}: a table's name must end in .csv, .tsv or .jsonl, with or without .gz"
        )
    if kind == "jsonl":
        return _read_jsonl(path, columns, encoding, added)
    return _read_separated(path, columns, encoding, added, "," if kind == "csv" else "\t")


def _check_unused(added: Sequence[str], names: Sequence[str], where: str) -> None:
    for name in added:
        if _fold(name) in map(_fold, names):
            raise InputError(
                f"{where}: there is a column {name!r} already: name another with --summary_column"
            )


def _with_members(line: str, names: Sequence[str], values: Sequence[Cell]) -> str:
    members = json.dumps(dict(zip(names, values, strict=True)), ensure_ascii=False)
    return f"{line.rstrip()[:-1]}, {members[1:]}"


def as_cell(value: Cell) -> str:
    """An apostrophe keeps a spreadsheet from taking text for a formula."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_FORMULA_SIGNS) else value
    return "" if value is None else str(value)


def _with_cells(start: str, separator: str, quoted: bool, values: Sequence[Cell]) -> str:
    cells = (
        '"' + cell.replace('"', '""') + '"'
        if quoted and (separator in cell or '"' in cell)
        else cell
        for cell in map(as_cell, values)
    )
    return separator.join([start, *cells])


def _fold(name: str) -> str:
    return "_".join(name.casefold().split())


def find_column(column: str, names: Sequence[str], where: str) -> int:
    """Finds a column by its exact name, or else whatever its letter case and spacing."""
    found = [i for i, name in enumerate(names) if name == column]
    found = found or [i for i, name in enumerate(names) if _fold(name) == _fold(column)]
    if len(found) > 1:
        raise InputError(f"{where}: {len(found)} columns are named {column!r}")
    if not found:
        listed = ", ".join(repr(name[:40]) for name in names[:20])
        raise InputError(
            f"{where}: no column {column!r}, only {listed}. Name the columns with "
            "--source_column and --target_column, or number them if there is no header"
        )
    return found[0]


def _read_jsonl(
    path: Path, columns: Sequence[str], encoding: str, added: Sequence[str]
) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        try:
            row = json.loads(line, strict=False, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise InputError(f"{where}: not one whole JSON object on a line ({cause})") from error
        if not isinstance(row, dict):
            raise InputError(f"{where}: expected one JSON object on each line")
        names = list(row)
        _check_unused(added, names, where)
        texts = []
        for column in columns:
            value = row[names[find_column(column, names, where)]]
            if not isinstance(value, str | None):
                raise InputError(f"{where}: {column!r} holds a {type(value).__name__}, not text")
            try:
                texts.append((value or "").encode().decode())
            except UnicodeError as error:
                raise InputError(f"{where}: {column!r} holds half a surrogate pair") from error
        yield Row(tuple(texts), functools.partial(_with_members, line, added))


def _read_separated(
    path: Path, columns: Sequence[str], encoding: str, added: Sequence[str], usual: str
) -> Iterator[Row]:
    csv.field_size_limit(_MAX_FIELD)
    head = list(itertools.islice(_lines(path, encoding), _HEADER_WITHIN))
    if not any(line.strip() for line in head):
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
        _check_unused(added, names, f"{path}, line {skip}")
        yield Row((), functools.partial(_with_cells, "".join(head[:skip])[:-1], separator, True))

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
        yield Row(texts, functools.partial(_with_cells, start, separator, quoted))


def _lines(path: Path, encoding: str) -> Iterator[str]:
    """Lines for the csv module, which would take a lone CR for the end of a row."""
    return (line.replace("\r", " ") + "\n" for line in read_lines(path, encoding))


def _find_header(
    head: Sequence[str], columns: Sequence[str], separators: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Returns the number, separator and names of the first line that is most like the header."""
    wanted = {_fold(column) for column in columns}
    candidates = [
        (number, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(head, 1)
        for separator in separators
        if line.strip()
    ]
    return max(candidates, key=lambda c: (len(wanted & set(map(_fold, c[2]))), len(c[2]) > 1))


def _split_rows(
    path: Path, lines: Iterable[str], offset: int, separator: str, quoted: bool
) -> Iterator[_Cells]:
    lines, copies = itertools.tee(lines)
    reader = csv.reader(
        lines,
        delimiter=separator,
        quotechar='"' if quoted else None,
        strict=True,
        skipinitialspace=True,
    )
    start = offset + 1
    try:
        for cells in reader:
            end = offset + reader.line_num + 1
            yield start, cells, "".join(itertools.islice(copies, end - start))[:-1]
            start = end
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
