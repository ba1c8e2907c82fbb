"""Writes a table of many files, with added columns, as a folder with one shard for each of them."""

import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import text_output
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.table import Table, files_in
from tfrecords_tools.tables.writing import Compute, write_table

COMPLETE = "_SUCCESS"  # Hadoop's name for the mark, which Spark and others look for.


def names_shards(table: Table, output: Path) -> bool:
    """Returns whether `output` is a folder, or a new name without an extension for many files."""
    if table.kind in ("lines", "subtitles"):
        return False
    return output.is_dir() or not (table.is_one_file or output.suffix or output.exists())


def write_shards(
    table: Table, columns: Sequence[str], folder: Path, added: Mapping[str, type], compute: Compute
) -> None:
    """Does what `write_table` does, for each file. A shard has its file's name and format.

    The folder is marked complete last, and only a folder that holds no other shards is used.
    """
    common = len(os.path.commonprefix([path.parent.parts for path in table.files]))
    shards = {path: folder.joinpath(*path.parts[common:]) for path in table.files}
    ours = {folder / COMPLETE, *shards.values()}
    for path in files_in(folder) if folder.is_dir() else ():
        if path not in ours:
            raise InputError(f"{folder} holds other files, such as {path.name}: name a new folder")
    for path, shard in shards.items():
        if shard.resolve() == path.resolve():
            raise InputError(f"--output would overwrite the input, {path}")
        next(table.rows(path, columns, Layout(list(added))), None)  # Refuses a name that is taken.
    cells = compute(table.texts(columns))
    first = list(itertools.islice(cells, 1))  # An earlier output stays until a new one can follow.
    cells = itertools.chain(first, cells)
    if (folder / COMPLETE).exists():
        (folder / COMPLETE).unlink()
    for path, shard in shards.items():
        one = table._replace(name=path, files=[path])
        write_table(one, columns, shard, added, lambda rows: (next(cells) for _ in rows))
    if next(cells, None) is not None:
        raise InputError(f"{table.name} changed while it was read")
    with text_output(folder / COMPLETE):
        pass
