"""Finds and reads tables of any supported format, stored in one file or in many."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.tables.columns import MissingColumnError, Row, object_texts
from tfrecords_tools.tables.json_tables import json_objects, read_json
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.limits import MOST_CHARACTERS, TOO_LONG
from tfrecords_tools.tables.lines import read_lines
from tfrecords_tools.tables.listing import Partition, files_in, partitions, root_of, shards
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.separated import read_separated

_KINDS = {
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab", ".txt"), "tsv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **{f".{kind}": kind for kind in ("csv", "json", "xlsx")},
    **dict.fromkeys((".srt", ".vtt"), "subtitles"),
}
_NAMES = "end in .csv, .tsv, .json or .jsonl, with or without .gz, or in .xlsx or .parquet"
_OTHER_SPREADSHEETS = (".xls", ".xlsm", ".xlsb", ".ods", ".numbers")
_HIVE_NAME = re.compile(r"\d{6}_\d+(?:_copy_\d+)?")  # Hive gives its files no extension.
_NOTES = re.compile(r"(?i).*\.(?:txt|md)|readme|licen[cs]e")  # A folder's notes are no shards.
_SOUGHT_ROWS = 1000


def _suffix(path: Path) -> str:
    if _HIVE_NAME.fullmatch(path.name):
        return ".parquet"
    return Path(path.name.lower().removesuffix(".gz")).suffix


def table_kind(path: Path) -> str | None:
    """Returns the kind that the file's suffix names, such as `jsonl` or `subtitles`, or None."""
    return _KINDS.get(_suffix(path))


def names_table(path: Path) -> bool:
    """Returns whether `path` is a folder, or has a suffix that only tables have.

    `.txt` doesn't count: such a file is read as a table only if the user asks for a column.
    """
    return path.is_dir() or _suffix(path) in {*_KINDS, *_OTHER_SPREADSHEETS} - {".txt"}


@dataclasses.dataclass(frozen=True)
class Table:
    """A table stored in a file, a glob or a folder. Several files are read one after another.

    Attributes:
        name: The path or glob as the user gave it, or None for standard input.
        kind: The format, as `table_kind` names it, or `lines` for one text a line.
    """

    name: Path | None
    files: list[Path]
    reading: Reading
    kind: str
    _optional: set[str] = dataclasses.field(default_factory=set)

    @classmethod
    def find(cls, name: Path, reading: Reading) -> "Table":
        files = [file for path in shards(name) for file in _tables_at(path)]
        examples = {table_kind(file): file for file in reversed(files)}
        if len(examples) > 1 and name.is_dir():
            first, second, *_ = examples.values()
            raise InputError(
                f"{name} holds several kinds of table, such as {first.name} and {second.name}: "
                f"name one kind with a glob, as in '{name}/**/*{first.suffix}'"
            )
        return cls(name, files, reading, table_kind(files[0]) or "")

    @classmethod
    def of_lines(cls, name: Path | None, reading: Reading) -> "Table":
        """Returns a file with one text a line, or standard input, as the one column `source`."""
        return cls(name, [name] if name else [], reading, "lines")

    @property
    def is_one_file(self) -> bool:
        return self.files in ([self.name], [])

    @functools.cached_property
    def root(self) -> Path:
        """The folder below which the files' paths belong to the table."""
        return root_of(self.name or Path())

    @functools.cached_property
    def partitions(self) -> dict[Path, Partition]:
        return partitions(self.root, self.files)

    def _is_optional(self, column: str, where: str) -> bool:
        """Returns whether other rows of JSON have a column. Spark leaves out a key that is null."""
        files = (x for x in self.files if x.is_file() and table_kind(x) in ("json", "jsonl"))
        for path in () if column in self._optional else files:
            objects = json_objects(path, self.reading.encoding, Layout(), by_line=False)
            for place, cells in itertools.islice(objects, _SOUGHT_ROWS):
                with contextlib.suppress(MissingColumnError):
                    if any(object_texts(cells, [column], place)):
                        self._optional.add(column)
                        warn(f"{where} has no {column!r}: in such rows it counts as empty")
                        return True
        return column in self._optional

    def texts(self, columns: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """Yields each row's text in `columns`, which are names, or positions counted from 1."""
        return (row.texts for path in self.files for row in self.rows(path, columns, Layout()))

    def rows(self, path: Path | None, columns: Sequence[str], layout: Layout) -> Iterator[Row]:
        """Returns the rows of one of the table's files, and fills in `layout` on the way."""
        reading = self.reading
        if not path or self.kind == "lines":
            where, lines = path or "standard input", read_lines(path, reading.encoding)
            layout.check_unused(["source"], str(where))
            return (Row((t,), {"source": t}, f"{where}, line {n}") for n, t in enumerate(lines, 1))
        kind = table_kind(path)
        if kind == "subtitles":
            return _as_one_row(path, columns, reading.encoding, layout)
        if kind == "parquet":
            from tfrecords_tools.tables.parquet import read_parquet

            return read_parquet(path, columns, layout)
        if kind == "xlsx":
            from tfrecords_tools.tables.workbooks import read_workbook  # openpyxl is slow to load.

            return read_workbook(path, columns, reading.sheet, layout)
        if kind in ("json", "jsonl"):
            return read_json(
                path, columns, reading.encoding, layout, kind == "jsonl", self._is_optional
            )
        return read_separated(path, columns, reading, layout, "," if kind == "csv" else "\t")


def _as_one_row(path: Path, columns: Sequence[str], encoding: str, layout: Layout) -> Iterator[Row]:
    """Reads a file that is one text, as a row with the columns `file` and `source`."""
    lines, size = [], 0
    for line in read_lines(path, encoding):
        lines.append(line)
        if (size := size + len(line) + 1) > MOST_CHARACTERS:
            raise InputError(f"{path} is {TOO_LONG}")
    cells = {"file": path.name, "source": "\n".join(lines)}
    layout.check_unused(cells, str(path))
    yield Row(object_texts(cells, columns, str(path)), cells, str(path))


def _tables_at(path: Path) -> list[Path]:
    if not path.is_dir():
        if not table_kind(path):
            raise InputError(f"{path}: a table's name must {_NAMES}: save it as one of those")
        return [path]
    files = [file for file in files_in(path) if not _NOTES.fullmatch(file.name)]
    if not any(map(table_kind, files)):
        raise InputError(f"{path} is a folder with no .story file and no table in it")
    for file in (file for file in files if not table_kind(file)):
        raise InputError(
            f"{file} can't be read, and its rows would be missing: a table's name must {_NAMES}. "
            "Convert it, or if it is no part of the table, begin its name with _"
        )
    return files
