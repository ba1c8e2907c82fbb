"""Reads and writes Parquet tables."""

import datetime
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.remote import file_size
from tfrecords_tools.tables.cells import flattened, shown, stored
from tfrecords_tools.tables.columns import Row, first_key, object_texts
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.limits import EXPANDS, expands_too_far

_READ_ROWS, _GROUP_ROWS = 32, 1024
# The type of a column whose values have these Python types. Any other column is text.
_TYPES = {
    frozenset([bool]): "bool",
    frozenset([int]): "int64",
    frozenset([float]): "float64",
    frozenset([int, float]): "float64",
    frozenset([datetime.datetime]): "timestamp[us]",
}


def read_parquet(path: Path, columns: Sequence[str], layout: Layout) -> Iterator[Row]:
    """Yields the rows of a Parquet file. Other columns are loaded only if they will be written."""
    import pyarrow.parquet

    try:
        with (
            path.open("rb") as stored_file,
            pyarrow.parquet.ParquetFile(stored_file, buffer_size=2**20, pre_buffer=False) as file,
        ):
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            if expands_too_far(file_size(path), sum(g.total_byte_size for g in groups)):
                raise InputError(f"{path} {EXPANDS}")
            names = file.schema_arrow.names
            layout.check_unused(names, str(path))
            layout.parquet_schemas.append(file.schema_arrow)
            keys = sorted({first_key(column, names, str(path))[0] for column in columns})
            batches = file.iter_batches(_READ_ROWS, columns=None if layout.added else keys)
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                where = f"{path}, row {number}"
                yield Row(object_texts(row, columns, where), row, where)
    except (pyarrow.ArrowException, UnicodeError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{path} is no Parquet file, or is damaged: {error}") from error


def write_parquet(path: Path, records: Iterable[dict[str, Any]], layout: Layout) -> None:
    """Writes records. Columns from Parquet files with one schema keep their types and nesting."""
    import pyarrow.parquet

    types = {key: _TYPES.get(frozenset(c.types), "string") for key, c in layout.columns.items()}
    own, *others = layout.parquet_schemas or [None]
    if own and all(other == own for other in others):
        first = [("file", "string")] * (
            "file" in types and "file" not in [*own.names, *layout.added]
        )
        schema = pyarrow.schema(
            [*first, *own, *((n, types[n]) for n in layout.added)], own.metadata
        )
    else:
        schema = pyarrow.schema(types.items())
        records = (
            {
                k: shown(c) if types[k] == "string" and stored(c) is not None else stored(c)
                for k, c in cells.items()
            }
            for cells in map(flattened, records)
        )
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        records = iter(records)
        while group := list(itertools.islice(records, _GROUP_ROWS)):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))
