"""Word vectors in the text format of GloVe, word2vec and fastText."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.lines import read_lines
from tfsum.training.embeddings.vectors import Vectors

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SAMPLE = 50  # The separator and the width are inferred from this many lines. One may be a title.
_SEPARATORS = (" ", "\t", ",", ";")
_BINARY = (".bin", ".bin.gz", ".zip", ".model", ".kv", ".npy", ".pkl")


def read_vectors(path: Path, tokens: Sequence[str], masks_digits: bool) -> Vectors:
    """Returns a vector for each token from a text file in UTF-8.

    A token takes the vector with exactly its spelling. Failing that, it takes the first that
    differs only in letter case or, with `masks_digits`, in its digits.
    """
    if path.name.lower().endswith(_BINARY):
        raise InputError(f"{path} is a binary file or an archive: give the vectors as text")

    def fold(word: str) -> str:
        return re.sub("[0-9]", "#", word.casefold()) if masks_digits else word.casefold()

    wanted: dict[str, list[int]] = {}
    for row, token in enumerate(tokens):
        wanted.setdefault(fold(token), []).append(row)
    found: dict[int, np.ndarray] = {}
    exact: set[int] = set()
    for number, word, cells in _entries(path):
        for row in wanted.get(fold(word), ()):
            if row not in found or (word == tokens[row] and row not in exact):
                found[row] = _numbers(cells, f"{path}, line {number}")
                exact.update([row] if word == tokens[row] else [])
    if len(found) < 2:
        raise InputError(f"{path} has vectors for {len(found)} of the {len(tokens):,} tokens")
    values = np.zeros((len(tokens), len(next(iter(found.values())))), np.float32)
    values[list(found)] = list(found.values())
    return Vectors(values, np.isin(np.arange(len(tokens)), list(found)).astype(int))


def _entries(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    """Yields each line's number, word and values. A word may contain the separator, as in GloVe."""
    numbered = enumerate(read_lines(path), 1)
    lines = ((number, line) for number, line in numbered if line.strip(" \t,;"))
    sample = list(itertools.islice(lines, _SAMPLE))
    widths = {s: [_width(_cells(line, s)) for _, line in sample] or [0] for s in _SEPARATORS}
    separator = max(widths, key=lambda s: np.median(widths[s]))
    width = max(widths[separator], key=lambda w: (widths[separator].count(w), w))
    if width < 2:
        raise InputError(
            f"{path} is no file of word vectors: each line must be a word and then its numbers, "
            "with a decimal point"
        )
    first = next(i for i, found in enumerate(widths[separator]) if found > 1)
    for number, line in tqdm(
        itertools.chain(sample[first:], lines), "reading vectors", disable=None, leave=False
    ):
        cells = _cells(line, separator)
        words = cells[:-width]
        if not words or (len(words) > 1 and re.fullmatch(r"-?\d*\.\d+", words[-1])):
            raise InputError(
                f"{path}, line {number}: {len(cells) - 1} numbers where the others have {width}"
            )
        yield number, separator.join(words), cells[-width:]


def _cells(line: str, separator: str) -> list[str]:
    """Splits a line into cells. Only ASCII white space separates, as any other may be a word."""
    if separator == " ":
        return list(filter(None, line.replace("\t", " ").split(" ")))
    return [cell.strip(" ") for cell in line.rstrip(separator + " ").split(separator)]


def _width(cells: Sequence[str]) -> int:
    """Returns how many numbers end the line, not counting its first cell."""
    return len(list(itertools.takewhile(_NUMBER.fullmatch, reversed(cells[1:]))))


def _numbers(cells: Sequence[str], where: str) -> np.ndarray:
    try:
        values = np.array(cells, np.float32)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from error
    if not np.isfinite(values).all():
        raise InputError(f"{where}: a value is not a finite number")
    return values
