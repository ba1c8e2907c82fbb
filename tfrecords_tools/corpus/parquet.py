"""Reads and writes Parquet tables."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import staged
from tfrecords_tools.corpus.columns import Cell, Row, check_unused, first_key, nested_text
from tfrecords_tools.corpus.limits import EXPANDS, MOST_CHARACTERS, TOO_LONG, expands_too_far

_BATCH_ROWS = 32


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            if expands_too_far(path.stat().st_size, sum(g.total_byte_size for g in groups)):
                raise InputError(f"{path} {EXPANDS}")
            yield file
    except (pyarrow.ArrowException, UnicodeError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{path} is no Parquet file, or is damaged: {error}") from error


def read_parquet(path: Path, columns: Sequence[str], added: Sequence[str]) -> Iterator[Row]:
    """Yields the rows of a Parquet file.

    Only the requested columns are loaded, unless `added` names new columns, in which case the table
    will be written out again and all its columns are needed.
    """
    with _opened(path) as file:
        names = file.schema_arrow.names
        check_unused(added, names, str(path))
        keys = {first_key(column, names, str(path))[0] for column in columns}
        batches = file.iter_batches(_BATCH_ROWS, columns=None if added else sorted(keys))
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            where = f"{path}, row {number}"
            texts = tuple(nested_text(row, column, where) for column in columns)
            if sum(map(len, texts)) > MOST_CHARACTERS:
                raise InputError(f"{where}: the row is {TOO_LONG}")
            yield Row(texts, None, row.copy)


def extend_parquet(
    path: Path, output: Path, added: dict[str, type], next_cells: Callable[[], Sequence[Cell]]
) -> None:
    """Writes a copy of a Parquet file with added columns, each of type `str` or `float`.

    Each call of `next_cells` returns the added cells of the next row.
    """
    import pyarrow.parquet

    kinds = {name: "string" if kind is str else "float64" for name, kind in added.items()}
    with _opened(path) as file, staged(output) as new:
        check_unused(list(added), file.schema_arrow.names, str(path))
        schema = pyarrow.schema([*file.schema_arrow, *kinds.items()], file.schema_arrow.metadata)
        with pyarrow.parquet.ParquetWriter(new, schema) as writer:
            for batch in file.iter_batches(32 * _BATCH_ROWS):
                more = zip(*(next_cells() for _ in range(len(batch))), strict=True)
                writer.write_batch(
                    pyarrow.record_batch([*batch.columns, *map(list, more)], schema=schema)
                )
