"""Reads and writes tables of JSON objects: one a line, an array of them, or a single one."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.cells import LongNumber, as_json, encodable
from tfrecords_tools.tables.columns import MissingColumnError, Row, object_texts
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.limits import MOST_CHARACTERS, MOST_DOCUMENT_CHARACTERS, MOST_NESTING
from tfrecords_tools.tables.lines import read_lines

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')


def read_json(
    path: Path,
    columns: Sequence[str],
    encoding: str,
    layout: Layout,
    by_line: bool,
    is_optional: Callable[[str, str], bool],
) -> Iterator[Row]:
    """Yields the rows of a JSON file. A line may lack a column that `is_optional`."""

    def text(cells: dict[str, Any], column: str, where: str) -> str:
        try:
            return object_texts(cells, [column], where)[0]
        except MissingColumnError:
            if not layout.is_json_array and is_optional(column, where):
                return ""
            raise

    for where, cells in json_objects(path, encoding, layout, by_line):
        layout.check_unused(cells, where)
        yield Row(tuple(text(cells, column, where) for column in columns), cells, where)


def json_objects(
    path: Path, encoding: str, layout: Layout, by_line: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each object with its place. Only a file with one on each line is streamed."""
    most = MOST_CHARACTERS if by_line else MOST_DOCUMENT_CHARACTERS
    lines: Iterator[tuple[int, str]] = enumerate(read_lines(path, encoding, most=most), 1)
    start, first = next(((number, line) for number, line in lines if line.strip()), (1, ""))
    if not first:
        return
    lines = itertools.chain([(start, first)], lines)
    objects: Iterable[tuple[str, Any]]
    if has_lines := first.lstrip()[0] == "{" and 0 in _depths(first):
        filled = ((number, line) for number, line in lines if line.strip())
        objects = ((f"{path}, line {n}", _parsed(line, path, n)) for n, line in filled)
    else:
        layout.is_json_array = True
        value = _parsed(_whole(path, lines), path, start)
        items = enumerate(value if isinstance(value, list) else [value], 1)
        objects = ((f"{path}, object {number}", item) for number, item in items)
    for count, (where, cells) in enumerate(objects):
        if not isinstance(cells, dict):
            raise InputError(f"{where}: expected one JSON object for each row")
        if count and has_lines:
            layout.is_json_array = False
        yield where, cells


def json_lines(records: Iterable[dict[str, Any]], as_array: bool) -> Iterator[str]:
    """Yields the text of a JSON file with one record on each line."""
    yield "[" * as_array
    for number, record in enumerate(records):
        line = encodable(as_json(record))
        yield f"{',' * bool(number)}\n{line}" if as_array else f"{line}\n"
    yield "\n]\n" * as_array


def _whole(path: Path, lines: Iterable[tuple[int, str]]) -> str:
    parts, size = [], 0
    for number, line in lines:
        parts.append(line)
        if (size := size + len(line) + 1) > MOST_DOCUMENT_CHARACTERS:
            raise InputError(
                f"{path}, line {number}: the file is over the limit of "
                f"{MOST_DOCUMENT_CHARACTERS:,} characters: save it with one object on each line"
            )
    return "\n".join(parts)


def _number(text: str) -> float | LongNumber:
    short, exact = float(text), LongNumber(text)
    return short if LongNumber(repr(short)) == exact else exact


_DECODER = json.JSONDecoder(parse_float=_number, strict=False)


def _parsed(text: str, path: Path, line: int) -> Any:
    """Returns the value of JSON that starts on `line` of a file."""
    if is_too_deep(text):
        raise InputError(
            f"{path}, line {line}: the JSON is nested over the limit of {MOST_NESTING} levels"
        )
    try:
        return _DECODER.decode(text)
    except (ValueError, ArithmeticError) as error:  # A huge number gives no JSONDecodeError.
        line, cause = line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
        raise InputError(
            f"{path}, line {line}: the JSON is cut short or damaged ({cause})"
        ) from error


def _depths(text: str) -> Iterator[int]:
    steps = (bool(found[1]) - bool(found[2]) for found in _STRING_OR_BRACKET.finditer(text))
    return itertools.accumulate(steps)


def is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MOST_NESTING:
        return False
    return any(depth > MOST_NESTING for depth in _depths(text))
