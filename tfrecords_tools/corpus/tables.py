"""Two columns of a CSV, TSV or JSONL file."""

import contextlib
import csv
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.lines import read_lines

_SEPARATORS = (",", "\t", ";", "|")
_HEADER_WITHIN = 50  # lines
_MAX_FIELD = 2**31 - 1  # The csv module's default, 128 KiB, is less than some articles.


def read_table(path: Path, columns: Sequence[str], encoding: str) -> Iterator[tuple[str, ...]]:
    """Yields each row's text in `columns`, which are names, or positions counted from 1."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _read_jsonl(path, columns, encoding)
    if suffix in (".csv", ".tsv", ".tab", ".txt"):
        return _read_separated(path, columns, encoding, "," if suffix == ".csv" else "\t")
    raise InputError(
        f"{path}: a table's name must end in .csv, .tsv or .jsonl, with or without .gz"
    )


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


def _read_jsonl(path: Path, columns: Sequence[str], encoding: str) -> Iterator[tuple[str, ...]]:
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
        texts = []
        for column in columns:
            value = row[names[find_column(column, names, where)]]
            if not isinstance(value, str | None):
                raise InputError(f"{where}: {column!r} holds a {type(value).__name__}, not text")
            try:
                texts.append((value or "").encode().decode())
            except UnicodeError as error:
                raise InputError(f"{where}: {column!r} holds half a surrogate pair") from error
        yield tuple(texts)


def _read_separated(
    path: Path, columns: Sequence[str], encoding: str, usual: str
) -> Iterator[tuple[str, ...]]:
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

    def rows(quoted: bool) -> Iterator[tuple[int, list[str]]]:
        lines = itertools.islice(_lines(path, encoding), skip, None)
        return _split_rows(path, lines, skip, separator, quoted)

    for number, cells in rows(separator != "\t" or _is_quoted_tsv(rows(quoted=True))):
        if not any(cell.strip() for cell in cells):
            continue
        width = width or max(len(cells), max(positions) + 1)
        if len(cells) <= max(positions) or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"{path}, line {number}: {len(cells)} fields where {width} were expected: the row "
                f"is cut short, or has a {separator!r} or a line break outside quotes"
            )
        yield tuple(cells[position] for position in positions)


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
) -> Iterator[tuple[int, list[str]]]:
    """Yields each row with the number of its first line."""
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
            yield start, cells
            start = offset + reader.line_num + 1
    except csv.Error as error:
        raise _QuoteError(
            f"{path}, line {start}: a quoted field is cut short, or has a quote that isn't "
            f"doubled ({error})"
        ) from error


class _QuoteError(InputError):
    pass


def _is_quoted_tsv(rows: Iterable[tuple[int, list[str]]]) -> bool:
    """Spreadsheets and pandas quote a TSV as they do a CSV; in other TSVs quotes are text.

    A field that holds both a tab and a line break is two plain rows between stray quotes.
    """
    with contextlib.suppress(_QuoteError):
        return not any("\t" in cell and "\n" in cell for _, cells in rows for cell in cells)
    return False
