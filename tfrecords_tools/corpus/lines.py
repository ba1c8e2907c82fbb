"""Lines of text files, plain or gzipped. Only LF ends a line."""

import contextlib
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.corpus.limits import EXPANDS, MOST_CHARACTERS, TOO_LONG, expands_too_far

_UNDECODED = re.compile("[\udc80-\udcff]")
_DAMAGED_GZIP = (EOFError, zlib.error, gzip.BadGzipFile)


def check_encoding(encoding: str, flag: str = "encoding") -> None:
    try:
        "a".encode(encoding)
    except LookupError as error:
        raise InputError(f"--{flag}={encoding}: no such text encoding") from error


def _open(path: Path | None) -> Any:
    if path is None:
        return os.fdopen(sys.stdin.fileno(), "rb", closefd=False)
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    if path.is_file():
        _check_expansion(path)
    return gzip.open(path)


def _check_expansion(path: Path) -> None:
    """Unzipping alone is far quicker than taking the lines. The reader reports any damage."""
    with path.open("rb") as packed, gzip.open(packed) as file, contextlib.suppress(*_DAMAGED_GZIP):
        while file.read(2**20):
            if expands_too_far(packed.tell(), file.tell()):
                raise InputError(f"{path} {EXPANDS}. If it is what you meant, unzip it first")


def read_lines(path: Path | None, encoding: str = "utf-8", flag: str = "encoding") -> Iterator[str]:
    """Yields the lines of a file, or of standard input, without BOM, CRLF or LF.

    `flag` is the one that names this file's encoding.
    """
    check_encoding(encoding, flag)
    name = path or "standard input"
    advice = f"not valid {encoding}; if the file has another encoding, name it with --{flag}"
    number = 0
    # Undecodable bytes are carried to their line, so that the error can name it.
    with io.TextIOWrapper(_open(path), encoding, errors="surrogateescape", newline="\n") as file:
        try:
            for number, line in enumerate(iter(lambda: file.readline(MOST_CHARACTERS + 1), ""), 1):
                if len(line) > MOST_CHARACTERS:
                    raise InputError(f"{name}, line {number}: the line is {TOO_LONG}")
                if not line.isascii() and (bad := _UNDECODED.search(line)):
                    byte = ord(bad.group()) - 0xDC00
                    raise InputError(f"{name}, line {number}: byte {byte:#x} is {advice}")
                if number == 1 and not line.endswith("\n") and "\r" in line[:-1]:
                    warn(f"{name} has CR but no LF, so it is one line: save it with LF or CRLF")
                if line := line.removeprefix("\ufeff"):
                    yield line.removesuffix("\n").removesuffix("\r")
        except UnicodeError as error:
            raise InputError(f"{name}, after line {number}: {advice}") from error
        except _DAMAGED_GZIP as error:
            raise InputError(
                f"{name}, after line {number}: the gzip data is cut short or damaged ({error})"
            ) from error


def read_aligned(paths: Sequence[Path], encoding: str = "utf-8") -> Iterator[tuple[str, ...]]:
    """Yields line N of every file together. Only blank lines may lie past a file's end."""
    rows = itertools.zip_longest(*(read_lines(path, encoding) for path in paths))
    counts, uneven = [0] * len(paths), False
    for number, row in enumerate(rows, 1):
        counts = [
            count if line is None else number for count, line in zip(counts, row, strict=True)
        ]
        if None not in row:
            yield row
        elif any(line and line.strip() for line in row):
            uneven = True
    if uneven:
        sizes = ", ".join(f"{path} has {n:,}" for path, n in zip(paths, counts, strict=True))
        raise InputError(f"the files must have the same number of lines, but {sizes}")
