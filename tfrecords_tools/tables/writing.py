"""Writes a table with added columns, as a new file of the kind that its extension names."""

import codecs
import contextlib
import gzip
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.files import naming_full_disk, output_path
from tfrecords_tools.tables.cells import flattened, shown
from tfrecords_tools.tables.columns import Row, fold
from tfrecords_tools.tables.json_tables import json_lines
from tfrecords_tools.tables.layout import Column, Layout
from tfrecords_tools.tables.new_workbook import check_fits, write_workbook
from tfrecords_tools.tables.parquet import write_parquet
from tfrecords_tools.tables.separated import joined_cells
from tfrecords_tools.tables.table import Table, names_table, table_kind

# Takes each row's texts and yields that row's cells for the added columns. It may read several rows
# before it yields.
Compute = Callable[[Iterable[tuple[str, ...]]], Iterator[Sequence[Any]]]

_ADDED_LENGTHS = {str: 60, float: 6}


def output_kind(table: Table, output: Path | None) -> str:
    """Returns the table format that `output` names, or `lines`.

    A `.txt` file gets lines, unless the input is a table in such a file. Without a known extension,
    the kind is the input's own, as text.
    """
    named = output and table_kind(output)
    if output and names_table(output) and not output.is_dir():
        if named in (None, "subtitles") or (
            named in ("xlsx", "parquet") and output.suffix.lower() == ".gz"
        ):
            raise InputError(
                f"--output={output}: end its name in .csv, .tsv, .json or .jsonl, with or without "
                ".gz, or in .xlsx or .parquet"
            )
        return str(named)
    if named and any(map(names_table, table.files)):
        return "lines"
    return {"xlsx": "csv", "parquet": "jsonl", "subtitles": "lines"}.get(table.kind, table.kind)


def check_spares(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuses an output that is one of the inputs, or lies inside one."""
    for path in filter(None, inputs):
        if output and output.resolve().is_relative_to(path.resolve()):
            problem = "would become part of" if path.is_dir() else "would overwrite"
            raise InputError(f"--output {problem} the input, {path}")


def free_names(table: Table, columns: Sequence[str], names: Sequence[str], stem: str) -> list[str]:
    """Returns names for new columns. If one is taken, all get the prefix `STEM_`, or `STEM_2_`.

    `columns` are those that will be read. A pipe can't be read twice, so it keeps `names`.
    """
    taken: set[str] = set()
    for path in (file for file in table.files if file.is_file()):
        layout = Layout()
        first = next(table.rows(path, columns, layout), None)
        stored = (name for schema in layout.parquet_schemas for name in schema.names)
        taken.update(map(fold, [*layout.columns, *stored, *(first.cells if first else ())]))
    prefixes = itertools.chain(["", f"{stem}_"], (f"{stem}_{n}_" for n in itertools.count(2)))
    options = ([prefix + name for name in names] for prefix in prefixes)
    return next(option for option in options if taken.isdisjoint(map(fold, option)))


def write_table(
    table: Table,
    columns: Sequence[str],
    output: Path | None,
    added: Mapping[str, type],
    compute: Compute,
) -> None:
    """Writes `table` with new columns, which `compute` derives from the texts in `columns`.

    `added` maps each new column's name to its type, `str` or `float`. Before `compute` is called,
    the output is opened and files are read through, so that no fault in them costs any work.
    """
    kind = output_kind(table, output)
    layout = Layout(added=() if kind == "lines" else list(added))
    target = output_path(output) if output else contextlib.nullcontext(Path())
    with naming_full_disk(output or "standard output"), target as path:
        rows, ahead = itertools.tee(_checked_rows(table, columns, kind, layout))
        has_no_header = kind == table.kind and not layout.columns
        layout.columns |= {n: Column(n, {of}, _ADDED_LENGTHS[of]) for n, of in added.items()}
        done = zip(rows, compute(row.texts for row in ahead), strict=True)
        records = (row.cells | dict(zip(added, new, strict=True)) for row, new in done)
        if kind in ("parquet", "xlsx"):
            (write_parquet if kind == "parquet" else write_workbook)(path, records, layout)
        elif kind in ("csv", "tsv"):
            separator = layout.separator if kind == table.kind else {"csv": ",", "tsv": "\t"}[kind]
            grid = () if has_no_header else layout.grid(records)  # An empty file stays empty.
            lines = (joined_cells(cells, separator) + "\n" for cells in grid)
            bom = "\ufeff" * layout.has_bom
            _write_text(output, path, itertools.chain(bom, lines), layout.encoding)
        elif kind == "lines":
            _write_text(output, path, ("\t".join(map(shown, new)) + "\n" for _, new in done))
        else:
            _write_text(output, path, json_lines(records, as_array=kind == "json"))


def _checked_rows(table: Table, columns: Sequence[str], kind: str, layout: Layout) -> Iterable[Row]:
    """Reads the table through to fill in `layout`, and returns its rows for a second reading.

    A pipe can be read only once. It streams where the output needs no survey, or else is held.
    """
    is_file = bool(table.files) and all(file.is_file() for file in table.files)
    is_grid = kind not in ("lines", "json", "jsonl")
    if table.kind == "lines" or not table.is_one_file:
        layout.keys(["source" if table.is_one_file else "file"], 1)
    rows: Iterable[Row] = _rows(table, columns, layout)
    if not is_file and (not is_grid or table.kind == "lines" and kind in ("csv", "tsv")):
        return rows
    rows = rows if is_file else list(rows)
    for count, row in enumerate(rows, 1):
        layout.measure(cells := flattened(row.cells) if is_grid else {})
        if kind == "xlsx":
            check_fits(cells, row.where, count, len(layout.columns) + len(layout.added))
    if not table.is_one_file and not layout.columns["file"].types:
        del layout.columns["file"]
    if layout.left_out and kind != "lines":
        warn(f"the new table leaves out {', and '.join(layout.left_out.values())}")
    return _rows(table, columns, Layout(layout.added)) if is_file else rows


def _rows(table: Table, columns: Sequence[str], layout: Layout) -> Iterator[Row]:
    """Yields the table's rows. Those of a folder or a glob name their file, if `file` is free."""
    paths: list[Path | None] = [*table.files] or [table.name]
    for path in paths:
        for row in table.rows(path, columns, layout):
            is_whole = table.is_one_file or "file" in map(fold, [*row.cells, *layout.added])
            yield row if is_whole else row._replace(cells={"file": str(path), **row.cells})


def _write_text(
    output: Path | None, path: Path, texts: Iterable[str], encoding: str = "utf-8"
) -> None:
    """Writes to `path`, which stands in for `output`, or to standard output if that is None."""
    encoder, is_told = codecs.getincrementalencoder(encoding)("xmlcharrefreplace"), False
    with contextlib.ExitStack() as stack:
        file: Any = stack.enter_context(path.open("wb")) if output else sys.stdout.buffer
        is_zipped = output and output.suffix.lower() == ".gz"
        file = stack.enter_context(gzip.GzipFile("", "wb", 6, file, 0)) if is_zipped else file
        for text in texts:
            if not is_told and (
                is_told := text.encode(encoding, "ignore").decode(encoding) != text
            ):
                warn(f"{encoding} lacks some characters, so they are written as in &#8377;")
            file.write(encoder.encode(text))
            if not is_zipped:
                file.flush()
