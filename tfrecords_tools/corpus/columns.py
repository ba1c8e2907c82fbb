"""What all kinds of table share: rows, and finding a column by its name."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError

Cell = str | float | None


class Row(NamedTuple):
    """A table's row.

    Attributes:
        texts: Its text in the wanted columns. Empty for the header, which includes any title.
        extended: Given a value for each added column, returns the row as written, with them.
    """

    texts: tuple[str, ...]
    extended: Callable[[Sequence[Cell]], str]


def fold(name: str) -> str:
    return "_".join(name.casefold().split())


def find_column(column: str, names: Sequence[str], where: str) -> int:
    """Finds a column by its exact name, or else whatever its letter case and spacing."""
    found = [i for i, name in enumerate(names) if name == column]
    found = found or [i for i, name in enumerate(names) if fold(name) == fold(column)]
    if len(found) > 1:
        raise InputError(f"{where}: {len(found)} columns are named {column!r}")
    if not found:
        listed = ", ".join(repr(name[:40]) for name in names[:20])
        raise InputError(
            f"{where}: no column {column!r}, only {listed}. Name the columns with "
            "--source_column and --target_column, or number them if there is no header"
        )
    return found[0]


def check_unused(added: Sequence[str], names: Sequence[str], where: str) -> None:
    for name in added:
        if fold(name) in map(fold, names):
            raise InputError(
                f"{where}: there is a column {name!r} already: name another with --summary_column"
            )


def first_key(column: str, names: Sequence[str], where: str) -> tuple[str, str]:
    """Splits a dotted path into one of `names`, which may have dots itself, and the rest."""
    parts, folded = column.split("."), set(map(fold, names))
    size = next((n for n in range(len(parts), 1, -1) if fold(".".join(parts[:n])) in folded), 1)
    return names[find_column(".".join(parts[:size]), names, where)], ".".join(parts[size:])


def nested_text(row: dict[str, Any], column: str, where: str) -> str:
    """The text at a path such as `story.text`, `titles.0` or `sentences.*`. Null is empty."""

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
