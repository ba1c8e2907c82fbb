"""What all table formats share: rows, titles, and finding a column by its name."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.cells import LongNumber
from tfrecords_tools.tables.limits import MOST_CHARACTERS, TOO_LONG

HEADER_WITHIN = 50  # A header is looked for within this many rows from the top.
_MOST_TITLE_ROWS = 5


class Row(NamedTuple):
    """A row's text in each requested column, all its cells by column, and its place in the file."""

    texts: tuple[str, ...]
    cells: dict[str, Any]
    where: str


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


class ListColumnError(InputError):
    """A requested column holds lists, and the user must say which items are the text."""

    def __init__(self, where: str, column: str, advice: str) -> None:
        super().__init__(f"{where}: {column!r} holds a list: {advice}")
        self.where, self.column = where, column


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


def find_column(column: str, names: Sequence[str], where: str) -> int:
    """Returns a column's index, matching its name exactly or else ignoring case and spacing."""
    found = [i for i, name in enumerate(names) if name == column]
    found = found or [i for i, name in enumerate(names) if fold(name) == fold(column)]
    if len(found) > 1:
        raise InputError(f"{where}: {len(found)} columns are named {column!r}")
    if not found:
        advice = (
            "Name the columns with flags such as --source_column, or number them if there is no "
            "header"
        )
        raise MissingColumnError(where, column, names, advice)
    return found[0]


def header_likeness(columns: Sequence[str], names: Sequence[str]) -> tuple[int, bool]:
    return count_matches(columns, names), sum(map(bool, names)) > 1


def title_rows(head: Sequence[Sequence[str]]) -> tuple[int, bool]:
    """Counts the rows of the title above a table without a header, and says if that is certain.

    A title's rows have one cell of one line. It is certain if an empty row parts it from the table,
    or if its rows are narrower than the table's or are comments.
    """
    counts = [sum(bool(cell.strip()) + ("\n" in cell) for cell in row) for row in head]
    start = next((number for number, count in enumerate(counts) if count > 1), 0)
    title = [row for row, count in zip(head[:start], counts, strict=False) if count]
    if title and not counts[start - 1] and len(title) <= _MOST_TITLE_ROWS:
        return start, True
    if not title or 1 in counts[start:] or len(title) > _MOST_TITLE_ROWS:
        return 0, True  # Rows with one cell are usual in this table.
    is_apart = (len(row) < len(head[start]) or row[0].startswith(("#", "sep=")) for row in title)
    return start, all(is_apart)


def rows_to_skip(head: Sequence[Sequence[str]], where: str) -> int:
    """Returns how many rows of a table without a header are its title, or refuses if in doubt."""
    count, is_certain = title_rows(head)
    if not is_certain:
        raise InputError(
            f"{where}: the first row has one cell, and may be a title or data. Put an empty row "
            "under a title, or add a header and name the columns"
        )
    return count


def first_key(column: str, names: Sequence[str], where: str) -> tuple[str, str]:
    """Splits a dotted path into its first key and the rest. The key is one of `names`.

    A name may itself contain dots, and the longest one that matches is taken.
    """
    parts, folded = column.split("."), set(map(fold, names))
    size = next((n for n in range(len(parts), 1, -1) if fold(".".join(parts[:n])) in folded), 1)
    return names[find_column(".".join(parts[:size]), names, where)], ".".join(parts[size:])


def object_texts(cells: dict[str, Any], columns: Sequence[str], where: str) -> tuple[str, ...]:
    """Returns the text in each of `columns` of a row whose cells may be nested."""
    texts = tuple(_nested_text(cells, column, where) for column in columns)
    if sum(map(len, texts)) > MOST_CHARACTERS:
        raise InputError(f"{where}: the row is {TOO_LONG}")
    return texts


def _nested_text(row: dict[str, Any], column: str, where: str) -> str:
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
            raise ListColumnError(where, column, "put .* after its name to join its items as lines")
        elif isinstance(value, dict):
            key = next(iter(value), "KEY")[:40]
            raise InputError(
                f"{where}: {column!r} holds an object: name a key, as in {column}.{key}"
            )
        elif value is not None and path:
            raise InputError(f"{where}: no column {column!r}: nothing is nested at {step!r}")
        elif type(value) in (str, int, float, LongNumber):
            yield str(value) if value == value else ""  # pandas writes NaN for a missing text.
        elif value is not None:
            raise InputError(f"{where}: {column!r} holds a {type(value).__name__}, not text")

    try:
        return "\n".join(texts(row, column)).encode().decode()
    except UnicodeError as error:
        raise InputError(f"{where}: {column!r} holds half a surrogate pair") from error
