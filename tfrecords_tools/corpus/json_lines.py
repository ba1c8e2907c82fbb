"""Tables with one JSON object on each line."""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.columns import Cell, Row, check_unused, nested_text
from tfrecords_tools.corpus.limits import MOST_NESTING
from tfrecords_tools.corpus.lines import read_lines

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])')


def read_json_lines(
    path: Path, columns: Sequence[str], encoding: str, added: Sequence[str]
) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        where = f"{path}, line {number}"
        if is_too_deep(line):
            raise InputError(f"{where}: the JSON is nested over the limit of {MOST_NESTING} levels")
        try:
            row = json.loads(line, strict=False, parse_int=str, parse_float=str)
        except json.JSONDecodeError as error:
            cause = error.msg
            raise InputError(f"{where}: not one whole JSON object on a line ({cause})") from error
        if not isinstance(row, dict):
            raise InputError(f"{where}: expected one JSON object on each line")
        check_unused(added, list(row), where)
        texts = tuple(nested_text(row, column, where) for column in columns)
        yield Row(texts, functools.partial(_with_members, line, added))


def is_too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MOST_NESTING:
        return False
    steps = (bool(found[1]) - bool(found[2]) for found in _STRING_OR_BRACKET.finditer(text))
    return any(depth > MOST_NESTING for depth in itertools.accumulate(steps))


def _with_members(line: str, names: Sequence[str], values: Sequence[Cell]) -> str:
    members = json.dumps(dict(zip(names, values, strict=True)), ensure_ascii=False)
    return f"{line.rstrip()[:-1]}, {members[1:]}"
