"""Writes a table with more columns: as it came, or as another kind of table."""

import contextlib
import itertools
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import naming_full_disk, text_output
from tfrecords_tools.corpus.columns import Cell, Row, fold
from tfrecords_tools.corpus.parquet import extend_parquet
from tfrecords_tools.corpus.separated import joined_cells
from tfrecords_tools.corpus.tables import Table, names_table, table_kind
from tfrecords_tools.corpus.workbooks import extend_workbook, write_workbook

# Maps the texts of rows to each row's cells for the added columns. It may read ahead.
Compute = Callable[[Iterable[tuple[str, ...]]], Iterator[Sequence[Cell]]]

_FILE_COLUMN = "file"


def output_kind(table: Table | None, output: Path | None) -> str | None:
    """The kind of table to write, or None for lines. Only a workbook turns lines into a table."""
    named = table_kind(output) if output and names_table(output) else None
    if not table:
        return named if named == "xlsx" else None
    own = table_kind(table.files[0]) or ""
    if output and names_table(output) and (not named or output.suffix.lower() == ".gz"):
        raise InputError(
            f"--output={output}: a table is written as one file, unzipped: end its name in .csv, "
            ".tsv, .json, .jsonl or .xlsx"
        )
    if named == "parquet" and not (own == "parquet" and table.is_one_file):
        raise InputError(f"--output={output}: only one Parquet file is written back as Parquet")
    if (own, named) == ("jsonl", "json") and table.is_one_file:  # JSON lines go by both names.
        return own
    return named or {"xlsx": "csv", "parquet": "jsonl"}.get(own, own)


def extend_table(
    table: Table,
    columns: Sequence[str],
    output: Path | None,
    added: Mapping[str, type],
    compute: Compute,
) -> None:
    """Adds columns that are computed from the texts in `columns`. Each is of `str` or `float`."""
    kind, names = output_kind(table, output), list(added)
    if not (table.is_one_file and kind == table_kind(table.name)):
        write_records(_rows_with_files(table, columns, names), output, kind or "", names, compute)
    elif output and kind in ("parquet", "xlsx"):
        cells = compute(table.texts(columns))
        if kind == "parquet":
            extend_parquet(table.name, output, dict(added), cells.__next__)
        else:
            extend_workbook(table.name, output, columns, table.reading.sheet, names, cells.__next__)
        next(cells, None)
    else:
        write_rows(table.rows(table.name, columns, names), output, names, compute)


def write_rows(
    rows: Iterable[Row], output: Path | None, added: Sequence[str], compute: Compute
) -> None:
    """Writes each row of a text file as it came, with its new cells."""
    with _opened(output) as file:
        for row, cells in _with_cells(rows, added, compute):
            assert row.extended, "every row of a text file has it"
            print(row.extended(cells), file=file)


def write_records(
    rows: Iterable[Row], output: Path | None, kind: str, added: Sequence[str], compute: Compute
) -> None:
    """Writes rows as a new table of that kind, with every column that any of them has."""
    records = (
        {**row.record(), **dict(zip(added, cells, strict=True))}
        for row, cells in _with_cells((row for row in rows if row.texts), added, compute)
    )
    if kind in ("json", "jsonl"):
        with _opened(output) as file:
            _write_json(records, file, as_array=kind == "json")
        return
    names: dict[str, None] = {}
    with naming_full_disk(tempfile.gettempdir()), tempfile.TemporaryFile("w+") as spool:
        for record in records:  # The header is known only after the last of them.
            flat = dict(_flattened(record))
            names.update(dict.fromkeys(name for name in flat if name not in added))
            print(json.dumps(flat, default=str), file=spool)
        spool.seek(0)
        header = [*names, *added]
        body = (list(map(json.loads(line).get, header)) for line in spool)
        if output and kind == "xlsx":
            write_workbook(output, itertools.chain([header], body))
            return
        with _opened(output) as file:
            for cells in itertools.chain([header], body):
                print(joined_cells(cells, "," if kind == "csv" else "\t"), file=file)


@contextlib.contextmanager
def _opened(output: Path | None) -> Iterator[TextIO]:
    opened = text_output(output) if output else contextlib.nullcontext(sys.stdout)
    with naming_full_disk(output or "standard output"), opened as file:
        yield file
        file.flush()


def _with_cells(
    rows: Iterable[Row], added: Sequence[str], compute: Compute
) -> Iterator[tuple[Row, Sequence[Cell]]]:
    """A header's new cells are the names of the new columns."""
    rows, ahead = itertools.tee(rows)
    cells = compute(row.texts for row in ahead if row.texts)
    for row in rows:
        yield row, next(cells) if row.texts else added
    next(cells, None)  # Lets `compute` run to its end.


def _rows_with_files(table: Table, columns: Sequence[str], added: Sequence[str]) -> Iterator[Row]:
    """Rows from several files say which one they came from, unless they have such a column."""

    def with_file(row: Row, path: Path) -> Row:
        def record() -> dict[str, Any]:
            cells = row.record()
            is_taken = _FILE_COLUMN in map(fold, [*cells, *added])
            return cells if is_taken else {_FILE_COLUMN: str(path), **cells}

        return row._replace(record=record)

    for path in table.files:
        for row in table.rows(path, columns, added):
            yield row if table.is_one_file else with_file(row, path)


def _flattened(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A nested value gets its dotted path as its name, and a list of texts a line for each."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
            continue
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value = "\n".join(value)
        elif isinstance(value, list):
            value = json.dumps(value, ensure_ascii=False, default=str)
        yield _whole(f"{prefix}{key}"), _whole(value) if isinstance(value, str) else value


def _whole(text: str) -> str:
    """JSON may hold half of a surrogate pair, which no file can. It is written as its escape."""
    return text.encode(errors="backslashreplace").decode()


def _write_json(records: Iterable[Mapping[str, Any]], file: TextIO, as_array: bool) -> None:
    lines = (_whole(json.dumps(record, ensure_ascii=False, default=str)) for record in records)
    if not as_array:
        file.writelines(f"{line}\n" for line in lines)
        return
    file.write("[")
    file.writelines(f"{',' if number else ''}\n{line}" for number, line in enumerate(lines))
    file.write("\n]\n")
