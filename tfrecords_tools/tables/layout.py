"""What is known of a table that will be written out again with added columns."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.cells import flattened, shown, stored
from tfrecords_tools.tables.columns import fold


@dataclasses.dataclass
class Column:
    """A column's header cell, the types of its values, and the length of its longest text."""

    name: Any
    types: set[type] = dataclasses.field(default_factory=set)
    length: int = 0
    is_hidden: bool = False


@dataclasses.dataclass
class Layout:
    """Readers fill this in as they go, and writers follow it.

    Attributes:
        added: The names of the columns that will be added.
        needs_cells: Whether a reader must give all cells of a row, and not only its texts.
        batches: If it isn't None, a reader of Parquet adds all columns to it as Arrow's arrays.
        is_json_array: False for JSON with an object on each line, or None if it has only one line.
        columns: The columns, by their keys in a row's cells.
        left_out: The parts of the input that the new table won't have: a phrase for each kind.
    """

    added: Sequence[str] = ()
    needs_cells: bool = False
    batches: collections.deque[Any] | None = None
    is_json_array: bool | None = None
    columns: dict[str, Column] = dataclasses.field(default_factory=dict)
    has_header: bool = True
    separator: str = ","
    encoding: str = "utf-8"
    has_bom: bool = False
    sheet: str | None = None
    parquet_schemas: list[Any] = dataclasses.field(default_factory=list)
    left_out: dict[str, str] = dataclasses.field(default_factory=dict)

    def check_unused(self, names: Iterable[str], where: str) -> None:
        taken = set(map(fold, names)) if self.added else ()
        for name in (name for name in self.added if fold(name) in taken):
            raise InputError(
                f"{where}: there is a column {name!r} already: name another with --summary_column"
            )

    def keys(self, names: Sequence[Any], width: int) -> list[str]:
        """Notes the first `width` columns under the header `names`, and returns a key for each.

        An unnamed column is keyed by its number, and a repeated name has that number appended.
        """
        keys: dict[str, Column] = {}
        for number, name in enumerate([*names, *[""] * (width - len(names))], 1):
            key = shown(name) or str(number)
            while key in keys:
                key += f" {number}"
            keys[key] = self.columns.setdefault(key, Column(name))
        return list(keys)

    def measure(self, cells: Mapping[str, Any]) -> None:
        """Notes the columns, types and lengths of one row's flattened cells."""
        for key, cell in cells.items():
            column, value = self.columns.setdefault(key, Column(key)), stored(cell)
            # A float can't hold every long integer, and a timestamp has no time zone.
            is_odd = isinstance(value, int) and abs(value) > 2**53 or getattr(value, "tzinfo", None)
            column.types.update(() if value is None else [str if is_odd else type(value)])
            column.length = max(column.length, len(shown(cell)))

    def grid(self, records: Iterable[Mapping[str, Any]]) -> Iterator[list[Any]]:
        """Yields the header, if there is one, and each record's cells in the columns' order."""
        if self.has_header:
            yield [column.name for column in self.columns.values()]
        for record in records:
            yield list(map(flattened(record).get, self.columns))
