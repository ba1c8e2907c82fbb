"""Reads and writes tables of JSON objects: one a line, an array of them, or a single one."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.cells import encodable, for_json
from tfrecords_tools.tables.columns import Row, object_texts
from tfrecords_tools.tables.layout import Layout
from tfrecords_tools.tables.limits import MOST_CHARACTERS, MOST_DOCUMENT_CHARACTERS, MOST_NESTING
from tfrecords_tools.tables.lines import read_lines

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')


def read_json(
    path: Path, columns: Sequence[str], encoding: str, layout: Layout, by_line: bool
) -> Iterator[Row]:
    """Yields the rows of a JSON file. Only a file with one object on each line is streamed."""
    most = MOST_CHARACTERS if by_line else MOST_DOCUMENT_CHARACTERS
    lines: Iterator[tuple[int, str]] = enumerate(read_lines(path, encoding, most=most), 1)
    start, first = next(((number, line) for number, line in lines if line.strip()), (1, "[]"))
    lines = itertools.chain([(start, first)], lines)
    objects: Iterable[tuple[str, Any]]
    if first.lstrip()[0] == "{" and 0 in _depths(first):
        filled = ((number, line) for number, line in lines if line.strip())
        objects = ((f"{path}, line {n}", _parsed(line, path, n)) for n, line in filled)
    else:
        value = _parsed(_whole(path, lines), path, start)
        items = enumerate(value if isinstance(value, list) else [value], 1)
        objects = ((f"{path}, object {number}", item) for number, item in items)
    for where, cells in objects:
        if not isinstance(cells, dict):
            raise InputError(f"{where}: expected one JSON object for each row")
        layout.check_unused(cells, where)
        yield Row(object_texts(cells, columns, where), cells, where)


def json_lines(records: Iterable[dict[str, Any]], as_array: bool) -> Iterator[str]:
    """Yields the text of a JSON file with one record on each line."""
    yield "[" * as_array
    for number, record in enumerate(records):
        line = encodable(json.dumps(for_json(record), ensure_ascii=False))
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


def _parsed(text: str, path: Path, line: int) -> Any:
    """Returns the value of JSON that starts on `line` of a file."""
    if is_too_deep(text):
        raise InputError(
            f"{path}, line {line}: the JSON is nested over the limit of {MOST_NESTING} levels"
        )
    try:
        return json.loads(text, strict=False)
    except ValueError as error:  # A number with thousands of digits gives no JSONDecodeError.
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
