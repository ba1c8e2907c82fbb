"""Writes a table with added columns, as a new file of the kind that its extension names."""

import codecs
import collections
import contextlib
import gzip
import hashlib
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
    taken.update(fold(key) for keys in table.partitions.values() for key in keys)
    prefixes = itertools.chain(["", f"{stem}_"], (f"{stem}_{n}_" for n in itertools.count(2)))
    options = ([prefix + name for name in names] for prefix in prefixes)
    return next(option for option in options if taken.isdisjoint(map(fold, option)))


class Copy:
    """A copy of `table` with new columns, which are derived from the texts in `columns`.

    Args:
        added: Each new column's name, and its type: `str` or `float`.
        shard: The one file to copy, in its own format, or None for all the table's rows.
    """

    def __init__(
        self,
        table: Table,
        columns: Sequence[str],
        output: Path | None,
        added: Mapping[str, type],
        shard: Path | None = None,
    ) -> None:
        self._table, self._columns, self._output, self._added = table, columns, output, added
        self._files, self._is_shard = [shard] if shard else table.files, bool(shard)
        self._kind = kind = str(table_kind(shard)) if shard else output_kind(table, output)
        self._is_grid = kind not in ("lines", "json", "jsonl")
        self._is_arrow = {kind, *map(table_kind, self._files)} == {"parquet"} and table.kind == kind
        self._names_files = not (shard or table.is_one_file)
        self._is_file = bool(self._files) and all(file.is_file() for file in self._files)
        self._layout = self._new_layout()
        if table.kind == "lines" or self._names_files:
            self._layout.keys(["file" if self._names_files else "source"], 1)
        self._held: list[Row] = []  # A pipe's rows, which can be read only once.
        self._surveyed: tuple[int, bytes] | None = None  # The number of rows, and their hash.
        self._schema: Any = None

    def _new_layout(self) -> Layout:
        added = [] if self._kind == "lines" else list(self._added)
        return Layout(added, needs_cells=bool(added) and not self._is_arrow)

    def survey(self) -> Iterator[tuple[str, ...]]:
        """Reads the table through, to find its faults and its columns. Yields each row's texts."""
        layout, digest, count = self._layout, hashlib.sha256(), 0
        for count, row in enumerate(self._rows(layout, digest), 1):
            layout.measure(cells := flattened(row.cells) if self._is_grid else {})
            if self._kind == "xlsx":
                check_fits(cells, row.where, count, len(layout.columns) + len(layout.added))
            if not self._is_file:
                self._held.append(row)
            yield row.texts
        if self._names_files and not layout.columns["file"].types:
            del layout.columns["file"]
        if layout.left_out and self._kind != "lines":
            warn(f"the new table leaves out {', and '.join(layout.left_out.values())}")
        if self._is_arrow:
            from tfrecords_tools.tables.parquet import unified

            self._schema = unified(layout.parquet_schemas, self._table.name)
        self._surveyed = count, digest.digest()

    def write(self, compute: Compute) -> None:
        """Writes the copy. The output is opened and the files are surveyed before any work.

        A pipe streams instead, if the output needs no survey.
        """
        table, kind, layout, output = self._table, self._kind, self._layout, self._output
        streams = not self._is_grid or table.kind == "lines" and kind in ("csv", "tsv")
        target = output_path(output) if output else contextlib.nullcontext(Path())
        with naming_full_disk(output or "standard output"), target as path:
            if not self._surveyed and (self._is_file or not streams):
                collections.deque(self.survey(), maxlen=0)
            again = self._new_layout()
            again.batches = collections.deque() if self._is_arrow else None
            rows, ahead = itertools.tee(self._reread(again))
            has_no_header = kind == table.kind and not layout.columns
            layout.columns |= {
                n: Column(n, {of}, _ADDED_LENGTHS[of]) for n, of in self._added.items()
            }
            done = zip(rows, compute(row.texts for row in ahead), strict=True)
            records = (row.cells | dict(zip(self._added, new, strict=True)) for row, new in done)
            if kind == "parquet":
                from tfrecords_tools.tables.parquet import write_parquet  # Arrow is slow to load.

                write_parquet(path, records, layout, self._schema, again.batches)
            elif kind == "xlsx":
                write_workbook(path, records, layout)
            elif kind in ("csv", "tsv"):
                is_own = kind == table.kind or self._is_shard
                separator = layout.separator if is_own else {"csv": ",", "tsv": "\t"}[kind]
                grid = () if has_no_header else layout.grid(records)  # An empty file stays empty.
                lines = (joined_cells(cells, separator) + "\n" for cells in grid)
                bom = "\ufeff" * layout.has_bom
                _write_text(output, path, itertools.chain(bom, lines), layout.encoding)
            elif kind == "lines":
                _write_text(output, path, ("\t".join(map(shown, new)) + "\n" for _, new in done))
            else:
                was_array = layout.is_json_array if table.kind == "json" else None
                as_array = not self._is_shard if was_array is None else was_array
                _write_text(output, path, json_lines(records, kind == "json" and as_array))

    def _reread(self, layout: Layout) -> Iterator[Row]:
        """Yields the rows to write, and fails before their end unless they are those surveyed."""
        digest, count = hashlib.sha256(), 0
        if self._surveyed and not self._is_file:
            yield from self._held
            return
        for count, row in enumerate(self._rows(layout, digest), 1):
            if self._surveyed and count > self._surveyed[0]:
                break
            yield row
        if self._surveyed not in (None, (count, digest.digest())):
            name = self._files[0] if self._is_shard else self._table.name
            raise InputError(
                f"{name} changed while the job ran, so results would land on the wrong rows. Put "
                "it back as it was and run the same command, or name another --output"
            )

    def _rows(self, layout: Layout, digest: Any) -> Iterator[Row]:
        """Yields the rows. Where files are joined, each names its `file` and its partition."""
        paths: list[Path | None] = [*self._files] or [self._table.name]
        for path in paths:
            partition = self._table.partitions[path] if path and self._names_files else {}
            layout.check_unused(partition, str(path))
            for row in self._table.rows(path, self._columns, layout):
                digest.update(ascii((row.texts, [*row.cells])).encode())
                if self._names_files:
                    is_taken = "file" in map(fold, [*row.cells, *partition, *layout.added])
                    cells = ({} if is_taken else {"file": str(path)}) | row.cells
                    row = row._replace(cells=cells | partition | row.cells)
                yield row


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
