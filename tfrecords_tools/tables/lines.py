"""Reads the lines of text files, plain or gzipped.

LF ends a line. CR ends a line only in files that use it in place of LF.
"""

import contextlib
import gzip
import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.remote import RemotePath
from tfrecords_tools.tables.limits import EXPANDS, MOST_CHARACTERS, expands_too_far

_UNDECODED = re.compile("[\udc80-\udcff]")
# Patterns, by line number, that detect a UTF-16 or UTF-32 file being read as UTF-8. In Latin
# script, line 1 then has NULs between its characters. In other scripts it has control characters,
# and a NUL just before or after the LF. Any other NUL is a stray one and is read as text.
_WIDE_CHARACTERS = {
    1: re.compile(r"\A[^\0]*\0+[^\0]+\0+[^\0]|\A[^\x01-\x08]*[\x01-\x08].*\0\n"),
    2: re.compile(r"\A\0"),
}
_LOOK_AHEAD = 4096
_DAMAGED_GZIP = (EOFError, zlib.error, gzip.BadGzipFile)


def check_encoding(encoding: str, flag: str = "encoding") -> None:
    try:
        "a".encode(encoding)
    except LookupError as error:
        raise InputError(f"--{flag}={encoding}: no such text encoding") from error


def _open(path: Path | None) -> Any:
    if path is None:
        return os.fdopen(sys.stdin.fileno(), "rb", closefd=False)
    if path.suffix.lower() == ".gz" and path.is_file():
        _check_expansion(path)
    return _unzipped(path)


def _unzipped(path: Path) -> Any:
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    return gzip.open(path.open("rb") if isinstance(path, RemotePath) else path)


def _check_expansion(path: Path) -> None:
    """Refuses a gzip file that unpacks to an implausible size.

    This is a separate pass because unzipping alone is far quicker than splitting lines. Damaged
    data is ignored here, and `read_lines` reports it.
    """
    with path.open("rb") as packed, gzip.open(packed) as file, contextlib.suppress(*_DAMAGED_GZIP):
        while file.read(2**20):
            if expands_too_far(packed.tell(), file.tell()):
                raise InputError(f"{path} {EXPANDS}. If it is what you meant, unzip it first")


def has_bom(path: Path, encoding: str) -> bool:
    """Returns whether a file starts with a BOM, other than one that its encoding always writes."""
    with _unzipped(path) as file:
        return file.read(4).decode(encoding, "ignore").startswith("\ufeff")


def read_lines(
    path: Path | None,
    encoding: str = "utf-8",
    flag: str = "encoding",
    *,
    has_quotes: bool = False,
    most: int = MOST_CHARACTERS,
) -> Iterator[str]:
    """Yields the lines of a file, or of standard input, without a BOM or line ends.

    Args:
        path: The file, or None for standard input.
        encoding: The file's text encoding.
        flag: The name of the flag that sets the encoding, for error messages.
        has_quotes: Whether the file is a table, where an LF between quotes may belong to a cell.
        most: The most characters that a line may have.
    """
    check_encoding(encoding, flag)
    name = path or "standard input"
    advice = f"not valid {encoding}; if the file has another encoding, name it with --{flag}"
    number = 0
    # surrogateescape keeps undecodable bytes in the text, so that the error can name their line.
    with io.TextIOWrapper(_open(path), encoding, errors="surrogateescape", newline="\n") as file:
        try:
            for number, line in enumerate(_with_line_ends(file, has_quotes, most), 1):
                if number <= 2 and _WIDE_CHARACTERS[number].search(line):
                    raise InputError(
                        f"{name}, line {number}: it has NUL bytes, as UTF-16 does. Name the file's "
                        f"encoding, as in --{flag}=utf-16-le, or save it as UTF-8"
                    )
                if len(line) > most:
                    raise InputError(
                        f"{name}, line {number}: the line is over the limit of {most:,} characters"
                    )
                if not line.isascii() and (bad := _UNDECODED.search(line)):
                    byte = ord(bad.group()) - 0xDC00
                    raise InputError(f"{name}, line {number}: byte {byte:#x} is {advice}")
                if line := line.removeprefix("\ufeff"):
                    yield line.removesuffix("\n").removesuffix("\r")
        except UnicodeError as error:
            raise InputError(f"{name}, after line {number}: {advice}") from error
        except _DAMAGED_GZIP as error:
            raise InputError(
                f"{name}, after line {number}: the gzip data is cut short or damaged ({error})"
            ) from error


def _with_line_ends(file: TextIO, has_quotes: bool, most: int) -> Iterator[str]:
    """Yields a file's lines with their line endings still attached.

    A lone CR also ends a line if the file has no LF before its end, or if its first LF is inside a
    quoted cell.
    """
    pieces = iter(lambda: file.readline(most + 1), "")
    first = next(pieces, "")
    if "\r" not in first.rstrip("\r\n"):
        yield from itertools.chain(filter(None, [first]), pieces)
        return
    ahead = file.read(_LOOK_AHEAD)
    is_in_cell = has_quotes and first.count('"') % 2
    by_cr = is_in_cell or not (first.endswith("\n") and ahead.strip())
    ending, pending = re.compile(r"(?<=\n)|(?<=\r)(?=[^\n])" if by_cr else r"(?<=\n)"), ""
    for piece in itertools.chain([first, ahead], pieces):
        *lines, pending = ending.split(pending + piece)
        yield from lines
        if len(pending) > most:
            break
    yield from filter(None, [pending])


def read_aligned(paths: Sequence[Path], encoding: str = "utf-8") -> Iterator[tuple[str, ...]]:
    """Yields a tuple for each line number, holding that line of every file."""
    return aligned([(path, read_lines(path, encoding)) for path in paths])


def aligned(files: Sequence[tuple[object, Iterable[str]]]) -> Iterator[tuple[str, ...]]:
    """Zips the texts of several files, and raises an error if their numbers differ.

    Extra texts at the end of a longer file are allowed if they are blank.
    """
    counts, uneven = [0] * len(files), False
    for number, row in enumerate(itertools.zip_longest(*(texts for _, texts in files)), 1):
        counts = [
            count if line is None else number for count, line in zip(counts, row, strict=True)
        ]
        if None not in row:
            yield row
        elif any(line and line.strip() for line in row):
            uneven = True
    if uneven:
        each = (f"{path} has {n:,}" for (path, _), n in zip(files, counts, strict=True))
        sizes = ", ".join(dict.fromkeys(each))
        raise InputError(f"the files must have the same number of lines or rows, but {sizes}")
