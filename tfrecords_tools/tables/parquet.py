"""Reads and writes Parquet tables. From one to another, columns pass as Arrow's arrays."""

import datetime
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.remote import file_size
from tfrecords_tools.tables.cells import flattened, shown, stored
from tfrecords_tools.tables.columns import Row, first_key, object_texts
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.limits import EXPANDS, expands_too_far

_READ_ROWS, _GROUP_BYTES = 128, 2**23
# The type of a column whose values have these Python types. Any other column is text.
_TYPES = {
    frozenset([bool]): "bool",
    frozenset([int]): "int64",
    frozenset([float]): "float64",
    frozenset([int, float]): "float64",
    frozenset([datetime.datetime]): "timestamp[us]",
}
# Spark, Avro and others trust their own copy of the schema, which would hide the new columns.
_STALE_KEY = re.compile(rb"(?i)schema|row\.metadata")


def read_parquet(path: Path, columns: Sequence[str], layout: Layout) -> Iterator[Row]:
    """Yields the rows of a Parquet file. Their cells are only those that `layout` asks for."""
    # In Arrow's default of nanoseconds, Spark's times would wrap round after the year 2262.
    options = {"buffer_size": 2**20, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    try:
        with path.open("rb") as stored_file, pq.ParquetFile(stored_file, **options) as file:
            groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
            if expands_too_far(file_size(path), sum(g.total_byte_size for g in groups)):
                raise InputError(f"{path} {EXPANDS}")
            schema, index = _schema(file)
            layout.check_unused(schema.names, str(path))
            layout.parquet_schemas.append(schema)
            names = file.schema_arrow.names
            keys = sorted({first_key(column, names, str(path))[0] for column in columns})
            is_whole, number = layout.needs_cells or layout.batches is not None, 0
            for batch in file.iter_batches(_READ_ROWS, columns=None if is_whole else keys):
                if is_whole:
                    numbers = [pa.array(x[number : number + len(batch)]) for x in index]
                    batch = pa.Table.from_arrays([*batch.columns, *numbers], schema=schema)
                if layout.batches is not None:
                    layout.batches.append(batch)
                read = batch if layout.needs_cells else batch.select(keys)
                for values in zip(*map(_values, read.columns), strict=True):
                    row = dict(zip(read.column_names, values, strict=True))
                    where = f"{path}, row {(number := number + 1)}"
                    cells = row if layout.needs_cells else {}
                    yield Row(object_texts(row, columns, where), cells, where)
    except (pa.ArrowException, UnicodeError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{path} is no Parquet file, or is damaged: {error}") from error


def _schema(file: Any) -> tuple[Any, list[range]]:
    """Returns the schema to give a file's rows, and the values of any column that it adds.

    That is an index which pandas has stored only as a range. Spark's times are marked as UTC.
    """
    leaves = (file.schema.column(n) for n in range(len(file.schema)))
    instants = [f"{leaf.path}." for leaf in leaves if leaf.physical_type == "INT96"]
    fields = [
        _retyped(field, lambda x: pa.timestamp("us", "UTC") if pa.types.is_timestamp(x) else x)
        if any(leaf.startswith(f"{field.name}.") for leaf in instants)
        else field
        for field in file.schema_arrow
    ]
    metadata = {
        k: v for k, v in (file.schema_arrow.metadata or {}).items() if not _STALE_KEY.search(k)
    }
    try:
        pandas = json.loads(metadata[b"pandas"])
        (index,) = pandas["index_columns"]
        name, values = index["name"], range(index["start"], index["stop"], index["step"])
        described = {"name": name, "field_name": name or "__index_level_0__", "metadata": None}
        pandas["columns"].append(described | {"pandas_type": "int64", "numpy_type": "int64"})
    except (KeyError, TypeError, ValueError):  # The file has no such index.
        return pa.schema(fields, metadata), []
    field = pa.field(str(described["field_name"]), pa.int64())
    is_plain = not name and values == range(len(values))
    if is_plain or len(values) != file.metadata.num_rows or field.name in file.schema_arrow.names:
        return pa.schema(fields, metadata), []
    metadata[b"pandas"] = json.dumps(pandas | {"index_columns": [field.name]})
    return pa.schema([*fields, field], metadata), [values]


def _retyped(field: Any, change: Callable[[Any], Any]) -> Any:
    """Returns a field with `change` applied to the type of each of its leaves."""
    kind = field.type
    if pa.types.is_map(kind):
        kind = pa.map_(*(_retyped(x, change) for x in (kind.key_field, kind.item_field)))
    elif pa.types.is_struct(kind):
        kind = pa.struct([_retyped(x, change) for x in kind])
    elif pa.types.is_nested(kind):
        kind = pa.list_(_retyped(kind.value_field, change))
    return field.with_type(change(kind))


def _values(column: Any) -> list[Any]:
    """Returns Python's values, but text for the times that are beyond its years or its digits."""
    try:
        if column.type != pa.time64("ns"):
            return list(column.to_pylist())
    except (OverflowError, ValueError):
        pass
    field = _retyped(
        pa.field("", column.type), lambda x: pa.string() if pa.types.is_temporal(x) else x
    )
    return list(column.cast(field.type).to_pylist())


def unified(schemas: Sequence[Any], name: object) -> Any:
    """Returns the schema that holds the rows of all the files of the table `name`."""
    if all(schema == schemas[0] for schema in schemas):
        return schemas[0]
    try:
        whole = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"the files of {name} don't fit into one ({first_line(error)}): name a folder as "
            "--output"
        ) from error
    return pa.schema([field.with_nullable(True) for field in whole], whole.metadata)


def write_parquet(
    path: Path, records: Iterable[dict[str, Any]], layout: Layout, own: Any, batches: Any
) -> None:
    """Writes records as columns, beside any that pass through.

    Args:
        own: The schema of the columns that pass through, or None.
        batches: The queue to which `read_parquet` adds those columns, before it yields their rows.
    """
    kinds = {key: _TYPES.get(frozenset(c.types), "string") for key, c in layout.columns.items()}
    new = pa.schema((key, kind) for key, kind in kinds.items() if not own or key not in own.names)
    fields = [*(own or ()), *new]
    order = sorted(range(len(fields)), key=lambda n: fields[n].name != "file" or n < len(own or ()))
    schema = pa.schema([fields[n] for n in order], own and own.metadata)
    records, group, size = iter(records), [], 0
    with pq.ParquetWriter(path, schema) as writer:
        for first in records:
            batch: Any = batches.popleft() if own else None
            rows = [first, *itertools.islice(records, len(batch) - 1 if own else _READ_ROWS)]
            if own and batch.schema != own:
                batch = pa.concat_tables([own.empty_table(), batch], promote_options="permissive")
            added = pa.Table.from_pylist([_typed(row, kinds) for row in rows], new)
            arrays = [*(batch.columns if own else ()), *added.columns]
            group.append(pa.Table.from_arrays([arrays[n] for n in order], schema=schema))
            if (size := size + group[-1].nbytes) >= _GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.concat_tables(group))


def _typed(record: dict[str, Any], kinds: dict[str, str]) -> dict[str, Any]:
    return {
        key: shown(cell)
        if kinds.get(key) == "string" and stored(cell) is not None
        else stored(cell)
        for key, cell in flattened(record).items()
    }
