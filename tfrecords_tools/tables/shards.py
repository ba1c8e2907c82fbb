"""Writes a table of many files, with added columns, as a folder with one shard for each of them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import read_object, text_output, write_json
from tfrecords_tools.tables.listing import name_below
from tfrecords_tools.tables.table import Table
from tfrecords_tools.tables.writing import Compute, Copy

COMPLETE = "_SUCCESS"  # Hadoop's name for the mark, which Spark and others look for.
_WRITTEN = "_tfsum.json"  # It lists the shards that are tfsum's to replace.


def folder_named(table: Table, output: Path) -> Path | None:
    """Returns the folder that `output` names: by a last slash, by being one or for many files."""
    if table.kind in ("lines", "subtitles"):
        if output.name == "*":
            raise InputError(f"--output={output.parent}/ is a folder: name a file to write")
        return None
    if output.name == "*":
        return output.parent
    is_new = not (table.is_one_file or output.suffix or output.exists())
    return output if is_new or output.is_dir() else None


class Shards:
    """Does what `Copy` does, for each file. A shard has its file's name, folders and format.

    The folder must be new or hold only such shards from an earlier job. It is marked complete last.
    """

    def __init__(
        self, table: Table, columns: Sequence[str], folder: Path, added: Mapping[str, type]
    ) -> None:
        names = [name_below(table.root, path) for path in table.files]
        self._folder, self._names = folder, names
        self._check_is_ours()
        self._copies = [
            Copy(table, columns, folder / name, added, shard=path)
            for name, path in zip(names, table.files, strict=True)
        ]

    def _check_is_ours(self) -> None:
        folder = self._folder
        if folder.is_file():
            raise InputError(f"{folder} is a file, not a folder")
        found = (x for x in folder.rglob("*") if not x.is_dir()) if folder.is_dir() else ()
        names = {name_below(folder, path) for path in found}
        if _WRITTEN in names:
            earlier = read_object(folder / _WRITTEN).get("shards", ())
            names -= {_WRITTEN, COMPLETE, *set(self._names).intersection(earlier)}
        for name in sorted(name for name in names if "/." not in f"/{name}"):
            raise InputError(f"{folder} holds other files, such as {name}: name a new folder")

    def survey(self) -> Iterator[tuple[str, ...]]:
        return (texts for copy in self._copies for texts in copy.survey())

    def write(self, compute: Compute) -> None:
        self._check_is_ours()  # The work may have taken days.
        if (self._folder / COMPLETE).exists():
            (self._folder / COMPLETE).unlink()
        write_json(self._folder / _WRITTEN, {"shards": self._names})
        for copy in self._copies:
            copy.write(compute)
        with text_output(self._folder / COMPLETE):
            pass
