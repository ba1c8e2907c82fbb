"""Finds and reads tables of any supported format, stored in one file or in many."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.remote import RemotePath
from tfrecords_tools.tables.columns import Row, object_texts
from tfrecords_tools.tables.json_tables import read_json
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.limits import MOST_CHARACTERS, TOO_LONG
from tfrecords_tools.tables.lines import read_lines
from tfrecords_tools.tables.parquet import read_parquet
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


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def table_kind(path: Path) -> str | None:
    """Returns the kind that the file's suffix names, such as `jsonl` or `subtitles`, or None."""
    return _KINDS.get(_suffix(path))


def names_table(path: Path) -> bool:
    """Returns whether `path` is a folder, or has a suffix that only tables have.

    `.txt` doesn't count: such a file is read as a table only if the user asks for a column.
    """
    return path.is_dir() or _suffix(path) in {*_KINDS, *_OTHER_SPREADSHEETS} - {".txt"}


class Table(NamedTuple):
    """A table stored in a file, a glob or a folder. Several files are read one after another.

    Attributes:
        name: The path or glob as the user gave it, or None for standard input.
        kind: The format, as `table_kind` names it, or `lines` for one text a line.
    """

    name: Path | None
    files: list[Path]
    reading: Reading
    kind: str

    @classmethod
    def find(cls, name: Path, reading: Reading) -> "Table":
        files = [file for path in shards(name) for file in _tables_at(path)]
        return cls(name, files, reading, table_kind(files[0]) or "")

    @classmethod
    def of_lines(cls, name: Path | None, reading: Reading) -> "Table":
        """Returns a file with one text a line, or standard input, as the one column `source`."""
        return cls(name, [name] if name else [], reading, "lines")

    @property
    def is_one_file(self) -> bool:
        return self.files in ([self.name], [])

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
            return read_parquet(path, columns, layout)
        if kind == "xlsx":
            from tfrecords_tools.tables.workbooks import read_workbook  # openpyxl is slow to load.

            return read_workbook(path, columns, reading.sheet, layout)
        if kind in ("json", "jsonl"):
            return read_json(path, columns, reading.encoding, layout, kind == "jsonl")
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
    files = [file for file in files_in(path) if table_kind(file) and names_table(file)]
    if not files:
        raise InputError(f"{path} is a folder with no .story file and no table in it")
    # A folder of tables may hold the subtitles that they were made from.
    files = [file for file in files if table_kind(file) != "subtitles"] or files
    examples = {table_kind(file): file for file in reversed(files)}
    if len(examples) > 1:
        first, second, *_ = examples.values()
        raise InputError(
            f"{path} holds several kinds of table, such as {first.name} and {second.name}: name "
            f"one kind with a glob, as in '{path}/*{first.suffix}'"
        )
    return files


def shards(pattern: Path) -> list[Path]:
    """Returns `[pattern]` if that path exists, or else the paths that match it as a glob."""
    root = Path(pattern.anchor)
    if pattern.exists():
        return [pattern]
    if isinstance(pattern, RemotePath):
        raise InputError(f"{pattern}: no such file or folder")
    try:
        paths = _in_order(root.glob(str(pattern.relative_to(root))))
    except ValueError as error:
        raise InputError(f"{pattern}: {error}") from error
    if not paths:
        raise InputError(f"{pattern}: no such file")
    return paths


def files_in(folder: Path) -> list[Path]:
    """Returns the files in a folder and its subfolders, skipping hidden files and folders."""
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return _in_order(p for p in found if not any(x[0] == "." for x in p.parts[len(folder.parts) :]))


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Sorts paths with `part-2` before `part-10`, dropping hidden files and Excel lock files."""
    shown = (path for path in paths if not path.name.startswith((".", "~$")))
    return sorted(shown, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(p)), p))
