"""Tagged sentences from a CoNLL-U treebank."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import conllu

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.lines import read_lines

_FIELDS = ("id", "form", "lemma", "upos", "xpos")
_COLUMNS = 10


class Tagged(NamedTuple):
    words: list[str]
    tags: list[str]


def read_treebank(path: Path, encoding: str = "utf-8") -> list[Tagged]:
    """Reads words with their XPOS tags, or UPOS where most words have no XPOS."""
    sentences = [sentence for sentence in _sentences(path, encoding) if sentence]
    tokens = [token for sentence in sentences for token in sentence]
    for column in ("xpos", "upos"):
        if 2 * sum(token[column] not in (None, "_") for token in tokens) > len(tokens):
            return [
                Tagged([t["form"] for t in sentence], [t[column] or "_" for t in sentence])
                for sentence in sentences
            ]
    raise InputError(f"{path}: no tagged words in the UPOS or XPOS column")


def _sentences(path: Path, encoding: str) -> Iterator[list[conllu.Token]]:
    numbered = enumerate(read_lines(path, encoding), 1)
    for _, lines in itertools.groupby(numbered, key=lambda item: not item[1].strip()):
        tokens = [
            _token(line.strip(), f"{path}, line {number}")
            for number, line in lines
            if line.strip() and not line.lstrip().startswith("#")
        ]
        # Multiword tokens (1-2) and empty nodes (1.1) have no tag of their own.
        yield [token for token in tokens if isinstance(token["id"], int)]


def _token(line: str, where: str) -> conllu.Token:
    found = line.count("\t") + 1
    if found != _COLUMNS:
        raise InputError(f"{where}: CoNLL-U has {_COLUMNS} tab-separated columns, not {found}")
    try:
        return conllu.parse(line, fields=_FIELDS)[0][0]
    except conllu.exceptions.ParseException as error:
        raise InputError(f"{where}: not CoNLL-U: {error}") from error
