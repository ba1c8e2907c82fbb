"""Writes a copy of a table with added columns, in its own format or in another one."""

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

# Takes each row's texts and yields that row's cells for the added columns. It may read several rows
# before it yields.
Compute = Callable[[Iterable[tuple[str, ...]]], Iterator[Sequence[Cell]]]

_FILE_COLUMN = "file"


def output_kind(table: Table | None, output: Path | None) -> str | None:
    """Returns the table format to write `output` in, or None for plain lines of text.

    If the input is plain lines (`table` is None), only an `.xlsx` output is written as a table.
    """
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
    # A JSON Lines file may be named .json as well as .jsonl.
    if (own, named) == ("jsonl", "json") and table.is_one_file:
        return own
    return named or {"xlsx": "csv", "parquet": "jsonl"}.get(own, own)


def extend_table(
    table: Table,
    columns: Sequence[str],
    output: Path | None,
    added: Mapping[str, type],
    compute: Compute,
) -> None:
    """Writes `table` with new columns, which `compute` derives from the texts in `columns`.

    `added` maps each new column's name to its type, `str` or `float`.
    """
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
    """Writes each row of a text file as it was read, followed by its new cells."""
    with _opened(output) as file:
        for row, cells in _with_cells(rows, added, compute):
            assert row.extended, "every row of a text file has it"
            print(row.extended(cells), file=file)


def write_records(
    rows: Iterable[Row], output: Path | None, kind: str, added: Sequence[str], compute: Compute
) -> None:
    """Writes rows as a new table in the format `kind`, with every column that any row has."""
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
        for record in records:  # The header is known only after the last record.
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
    """Yields each row with its new cells. A header row gets the names of the new columns."""
    rows, ahead = itertools.tee(rows)
    cells = compute(row.texts for row in ahead if row.texts)
    for row in rows:
        yield row, next(cells) if row.texts else added
    next(cells, None)  # Lets `compute` run to its end.


def _rows_with_files(table: Table, columns: Sequence[str], added: Sequence[str]) -> Iterator[Row]:
    """Yields the rows of all the table's files.

    If the table is a folder or a glob, each row gets a `file` column with the path it came from,
    unless a column already has that name.
    """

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
    """Yields a record's (column, value) pairs, naming nested values by their dotted paths.

    A list of strings is joined with newlines. Any other list is written as JSON.
    """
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
    """Escapes unpaired surrogates, which JSON can hold but a UTF-8 file cannot."""
    return text.encode(errors="backslashreplace").decode()


def _write_json(records: Iterable[Mapping[str, Any]], file: TextIO, as_array: bool) -> None:
    lines = (_whole(json.dumps(record, ensure_ascii=False, default=str)) for record in records)
    if not as_array:
        file.writelines(f"{line}\n" for line in lines)
        return
    file.write("[")
    file.writelines(f"{',' if number else ''}\n{line}" for number, line in enumerate(lines))
    file.write("\n]\n")
