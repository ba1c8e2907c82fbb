"""What all table formats share: the `Row` type, and finding a column by its name."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError

Cell = str | float | None

HEADER_WITHIN = 50  # A header is looked for within this many rows from the top.


class Row(NamedTuple):
    """A table's row.

    Attributes:
        texts: The row's text in each requested column. The tuple is empty for a part of the file
            that is not data, such as the header with any title above it.
        extended: A function that takes a value for each added column and returns the row as it was
            written, with those values appended. It is None unless the table is a text file.
        record: A function that returns all of the row's values, by column name.
    """

    texts: tuple[str, ...]
    extended: Callable[[Sequence[Cell]], str] | None
    record: Callable[[], dict[str, Any]] = dict


class MissingColumnError(InputError):
    """A table lacks a requested column. A command can swap in advice that names its own flag."""

    def __init__(self, where: str, column: str, names: Sequence[str], advice: str) -> None:
        listed = ", ".join(repr(name[:40]) for name in names[:20])
        super().__init__(f"{where}: no column {column!r}, only {listed}. {advice}")
        self._where, self._column, self._names = where, column, names

    def has(self, column: str) -> bool:
        return bool(count_matches([column], self._names))

    def with_advice(self, advice: str) -> "MissingColumnError":
        return MissingColumnError(self._where, self._column, self._names, advice)


def fold(name: str) -> str:
    return "_".join(name.casefold().split())


def count_matches(columns: Sequence[str], names: Sequence[str]) -> int:
    """Returns how many of `columns` occur in the header `names`, ignoring case and spacing."""
    return len(set(map(fold, columns)) & set(map(fold, names)))


def numbered_columns(columns: Sequence[str]) -> list[int] | None:
    """Returns 0-based positions if every column is given as a number from 1, or else None."""
    if all(column.isdecimal() and int(column) for column in columns):
        return [int(column) - 1 for column in columns]
    return None


def by_name(names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    """Returns a row's values as a dict, keyed by column name.

    An unnamed column is keyed by its number, and is left out if its cell is empty. A repeated name
    has the column's number appended.
    """
    record = {}
    for number, (name, value) in enumerate(itertools.zip_longest(names, values), 1):
        if name or value not in (None, ""):
            record[f"{name} {number}" if name in record else name or str(number)] = value
    return record


def find_column(column: str, names: Sequence[str], where: str) -> int:
    """Returns a column's index, matching its name exactly or else ignoring case and spacing."""
    found = [i for i, name in enumerate(names) if name == column]
    found = found or [i for i, name in enumerate(names) if fold(name) == fold(column)]
    if len(found) > 1:
        raise InputError(f"{where}: {len(found)} columns are named {column!r}")
    if not found:
        advice = (
            "Name the columns with --source_column and --target_column, or number them if there "
            "is no header"
        )
        raise MissingColumnError(where, column, names, advice)
    return found[0]


def check_unused(added: Sequence[str], names: Sequence[str], where: str) -> None:
    for name in added:
        if fold(name) in map(fold, names):
            raise InputError(
                f"{where}: there is a column {name!r} already: name another with --summary_column"
            )


def first_key(column: str, names: Sequence[str], where: str) -> tuple[str, str]:
    """Splits a dotted path into its first key and the rest. The key is one of `names`.

    A name may itself contain dots, and the longest one that matches is taken.
    """
    parts, folded = column.split("."), set(map(fold, names))
    size = next((n for n in range(len(parts), 1, -1) if fold(".".join(parts[:n])) in folded), 1)
    return names[find_column(".".join(parts[:size]), names, where)], ".".join(parts[size:])


def nested_text(row: dict[str, Any], column: str, where: str) -> str:
    """Returns a row's text at a path such as `story.text`, `titles.0` or `sentences.*`.

    A null gives an empty text. The items that `*` selects are joined with newlines.
    """

    def texts(value: Any, path: str) -> Iterator[str]:
        step, _, rest = path.partition(".")
        if path and isinstance(value, dict):
            key, rest = first_key(path, list(value), where)
            yield from texts(value[key], rest)
        elif isinstance(value, list) and (step == "*" or step.isdecimal()):
            for item in value if step == "*" else value[int(step) : int(step) + 1]:
                yield from texts(item, rest)
        elif isinstance(value, list):
            raise InputError(
                f"{where}: {column!r} holds a list: name its first item with .0 after the list's "
                "name, or all of them, as sentences, with .*"
            )
        elif isinstance(value, dict):
            key = next(iter(value), "KEY")[:40]
            raise InputError(
                f"{where}: {column!r} holds an object: name a key, as in {column}.{key}"
            )
        elif value is not None and path:
            raise InputError(f"{where}: no column {column!r}: nothing is nested at {step!r}")
        elif isinstance(value, str):
            yield value
        elif value is not None:
            raise InputError(f"{where}: {column!r} holds a {type(value).__name__}, not text")

    try:
        return "\n".join(texts(row, column)).encode().decode()
    except UnicodeError as error:
        raise InputError(f"{where}: {column!r} holds half a surrogate pair") from error
