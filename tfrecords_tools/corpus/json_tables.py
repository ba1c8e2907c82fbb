"""Reads tables of JSON objects: one object a line, an array of objects, or a single object."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.columns import Cell, Row, check_unused, nested_text
from tfrecords_tools.corpus.limits import (
    MOST_CHARACTERS,
    MOST_DOCUMENT_CHARACTERS,
    MOST_NESTING,
    TOO_LONG,
)
from tfrecords_tools.corpus.lines import read_lines

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')
_SPACE = re.compile(r"\s*")
_TOO_DEEP = f"the JSON is nested over the limit of {MOST_NESTING} levels"
_AS_TEXT = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)


def read_json_lines(
    path: Path, columns: Sequence[str], encoding: str, added: Sequence[str]
) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        if is_too_deep(line):
            raise InputError(f"{where}: {_TOO_DEEP}")
        try:
            value = _AS_TEXT.decode(line)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{where}: not one whole JSON object on a line ({error.msg}). The name of an "
                "array, or of indented JSON, must end in .json"
            ) from error
        yield _row(value, line.rstrip(), "", columns, added, where)


def read_json(
    path: Path, columns: Sequence[str], encoding: str, added: Sequence[str]
) -> Iterator[Row]:
    """Returns the rows of a `.json` file.

    A file with one object on each line is streamed. Any other file is read into memory whole.
    """
    lines = read_lines(path, encoding, most=MOST_DOCUMENT_CHARACTERS)
    first = next(filter(str.strip, lines), "{}").strip()
    if first[0] == "{" and 0 in _depths(first):
        return read_json_lines(path, columns, encoding, added)
    parts, size = [], 0
    for number, line in enumerate(read_lines(path, encoding, most=MOST_DOCUMENT_CHARACTERS), 1):
        parts.append(line)
        if (size := size + len(line) + 1) > MOST_DOCUMENT_CHARACTERS:
            raise InputError(
                f"{path}, line {number}: the file is over the limit of "
                f"{MOST_DOCUMENT_CHARACTERS:,} characters: save it with one object on each line"
            )
    return _document_rows(path, "\n".join(parts), columns, added)


def _document_rows(
    path: Path, text: str, columns: Sequence[str], added: Sequence[str]
) -> Iterator[Row]:
    """Yields a row for each object in a JSON array, or in a sequence of bare objects.

    An array's brackets are yielded too, as rows without texts, so that it can be written back.
    """

    def skip_space(start: int) -> int:
        return next(_SPACE.finditer(text, start)).end()

    def failure(at: int, cause: str) -> InputError:
        line = text.count("\n", 0, at) + 1
        return InputError(f"{path}, line {line}: the JSON is cut short or damaged ({cause})")

    if is_too_deep(text):
        raise InputError(f"{path}: {_TOO_DEEP}")
    at, counted, line = skip_space(0), 0, 1
    in_array = text[at] == "["
    if in_array:
        yield Row((), lambda _: "[")
        at = skip_space(at + 1)
    while at < len(text) and not (in_array and text[at] == "]"):
        try:
            value, end = _AS_TEXT.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise failure(error.pos, error.msg) from error
        line, counted = line + text.count("\n", counted, at), at
        if end - at > MOST_CHARACTERS:
            raise InputError(f"{path}, line {line}: the object is {TOO_LONG}")
        written, at = text[at:end], skip_space(end)
        comma = "," if in_array and text.startswith(",", at) else ""
        if in_array and not text.startswith((",", "]"), at):
            raise failure(at, "Expecting ',' or ']'")
        yield _row(value, written, comma, columns, added, f"{path}, line {line}")
        at = skip_space(at + len(comma))
    if in_array:
        if text[at:].rstrip() != "]":
            raise failure(at, "Expecting the file to end with one ']'")
        yield Row((), lambda _: "]")


def _row(
    value: Any, written: str, ending: str, columns: Sequence[str], added: Sequence[str], where: str
) -> Row:
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected one JSON object for each row")
    check_unused(added, list(value), where)

    def extended(cells: Sequence[Cell]) -> str:
        members = json.dumps(dict(zip(added, cells, strict=True)), ensure_ascii=False)
        return f"{written[:-1].rstrip()}, {members[1:]}{ending}"

    texts = tuple(nested_text(value, column, where) for column in columns)
    return Row(texts, extended, functools.partial(json.loads, written, strict=False))


def _depths(text: str) -> Iterator[int]:
    steps = (bool(found[1]) - bool(found[2]) for found in _STRING_OR_BRACKET.finditer(text))
    return itertools.accumulate(steps)


def is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MOST_NESTING:
        return False
    return any(depth > MOST_NESTING for depth in _depths(text))
