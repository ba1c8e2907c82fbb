"""Reads parsed sentences from a CoNLL-U file."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from conllu.exceptions import ParseException
from conllu.parser import parse_id_value, parse_int_value

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import (
    ENTITIES,
    LABEL_PREFIX,
    NO_LABEL,
    Parsed,
    depth,
    regroup,
)
from tfrecords_tools.tables.limits import MOST_SENTENCE_ROWS
from tfrecords_tools.tables.lines import read_lines

_COLUMNS = 10
_SAMPLE = 1000  # This many sentences are read first, to see which columns the file fills.
_ENTITY_KEYS = ("ner", "ne")
_TITLE_LINES = 50
_FIRST_WORD = re.compile(r'"?1(-\d+)?"?[\t ;,]')


class Sentence(NamedTuple):
    """A parsed sentence, with the line number in the file of each of its words."""

    parsed: Parsed
    lines: list[int]


class _Row(NamedTuple):
    line: int
    id: int | tuple[int, str, int]
    form: str
    upos: str
    xpos: str
    head: int | None
    pairs: str  # The key=value pairs of the FEATS and MISC columns, joined with "|".

    def values(self) -> dict[str, str]:
        """Returns the FEATS and MISC values as a dict with lower-cased keys."""
        pairs = (pair.partition("=") for pair in self.pairs.split("|") if "=" in pair)
        return {key.strip().lower(): value.strip() for key, _, value in pairs}


def read_treebank(path: Path, encoding: str = "utf-8", labels: Sequence[str] = ()) -> list[Parsed]:
    return [sentence.parsed for sentence in read_sentences(path, encoding, labels)]


def read_sentences(
    path: Path, encoding: str = "utf-8", labels: Sequence[str] = ()
) -> Iterator[Sentence]:
    """Yields each sentence with its XPOS tags (or else UPOS), and any heads and entities.

    `labels` names further labels to read, and it is an error if the file lacks one. Entities are
    read whenever the file has them, and are required only if `labels` names them.
    """
    blocks = _blocks(path, encoding)
    sample = list(itertools.islice(blocks, _SAMPLE))
    words = [row for block in sample for row in block if isinstance(row.id, int)]
    has_xpos, has_upos, has_heads = (
        2 * sum(getattr(row, column) not in ("_", None) for row in words) > len(words)
        for column in ("xpos", "upos", "head")
    )
    keys = _label_keys(words, labels, path)
    if not (has_xpos or has_upos or has_heads or keys):
        raise InputError(f"{path}: no tagged words in the UPOS or XPOS column, and no heads")
    for block in itertools.chain(sample, blocks):
        words = [row for row in block if isinstance(row.id, int)]
        for number, row in enumerate(words, 1):
            if row.id != number:
                raise InputError(
                    f"{path}, line {row.line}: word {row.id} where {number} was expected: words "
                    "count from 1, and a blank line ends each sentence"
                )
        parsed = Parsed(
            [row.form for row in words],
            [row.xpos if has_xpos else row.upos for row in words],
            _heads(words, path) if has_heads else None,
            {
                name: [_label(name, row.values().get(key)) for row in words]
                for name, key in keys.items()
            },
        )
        if words:
            yield _as_written(Sentence(parsed, [row.line for row in words]), block)


def _label_keys(words: Sequence[_Row], labels: Sequence[str], path: Path) -> dict[str, str]:
    """Returns the FEATS or MISC key to read each label from, by the label's name."""
    found = {key for row in words for key in row.values()}
    entity_keys = [key for key in _ENTITY_KEYS if key in found]
    keys = {ENTITIES: entity_keys[0]} if entity_keys else {}
    for name in (name for name in labels if name not in keys):
        keys[name] = _ENTITY_KEYS[0] if name == ENTITIES else name.removeprefix(LABEL_PREFIX)
        if keys[name] not in found:
            raise InputError(
                f"{path}: no word of its first {_SAMPLE:,} sentences has {keys[name]}= in "
                f"FEATS or MISC. The keys there are: {', '.join(sorted(found)[:40]) or 'none'}"
            )
    return keys


def _label(name: str, value: str | None) -> str:
    """Returns a label's value, or `NO_LABEL` if the word has none.

    An entity is reduced to its type: `B-PER` becomes `PER`, and `O` counts as no label.
    """
    if value and name == ENTITIES:
        value = re.sub(r"^[BIELSU]-|^O$", "", value.upper())
    return value or NO_LABEL


def _blocks(path: Path, encoding: str) -> Iterator[list[_Row]]:
    """Yields the rows of each sentence.

    A title or a header above the first word is skipped. A row of empty cells counts as a blank
    line.
    """
    numbered = enumerate((line.strip() for line in read_lines(path, encoding)), 1)
    head = list(itertools.islice(numbered, _TITLE_LINES))
    first = next((i for i, (_, line) in enumerate(head) if _FIRST_WORD.match(line)), 0)
    first = 0 if any(line[:1].isdecimal() and "\t" in line for _, line in head[:first]) else first
    rows: list[_Row] = []
    for number, line in itertools.chain(head[first:], numbered, [(0, "")]):
        if not line.strip(",; "):
            if rows:
                yield rows
            rows = []
        elif not line.startswith(("#", '"#')):
            rows.append(_row(line, number, path))
        if len(rows) > MOST_SENTENCE_ROWS:
            raise InputError(
                f"{path}, line {number}: the sentence is over the limit of {MOST_SENTENCE_ROWS:,} "
                "words. A blank line ends each sentence"
            )


def _cells(line: str) -> list[str]:
    """Splits a line at tabs, or else at semicolons, commas or spaces if that gives ten cells."""
    if "\t" in line:
        return line.split("\t")
    with contextlib.suppress(csv.Error):
        for separator in ";,":
            if len(cells := next(csv.reader([line], delimiter=separator))) == _COLUMNS:
                return cells
    return line.split() if len(line.split()) == _COLUMNS else [line]


def _row(line: str, number: int, path: Path) -> _Row:
    cells = [cell.strip() or "_" for cell in _cells(line)]
    if len(cells) != _COLUMNS:
        raise InputError(
            f"{path}, line {number}: CoNLL-U has {_COLUMNS} tab-separated columns, not {len(cells)}"
        )
    try:
        word_id, head = parse_id_value(cells[0]), parse_int_value(cells[6])
    except ParseException as error:
        raise InputError(f"{path}, line {number}: not CoNLL-U: {error}") from error
    if word_id is None:
        raise InputError(f"{path}, line {number}: not CoNLL-U: the word has no number")
    return _Row(number, word_id, cells[1], cells[3], cells[4], head, f"{cells[5]}|{cells[9]}")


def _heads(words: Sequence[_Row], path: Path) -> list[int]:
    heads = []
    for row in words:
        if row.head is None or not 0 <= row.head <= len(words):
            raise InputError(
                f"{path}, line {row.line}: the head must be 0 or one of the sentence's "
                f"{len(words)} words, not {'_' if row.head is None else row.head}"
            )
        heads.append(row.head)
    for index, row in enumerate(words):
        if depth(heads, index) is None:
            raise InputError(f"{path}, line {row.line}: the heads from here run in a circle")
    return heads


def _as_written(sentence: Sentence, block: Sequence[_Row]) -> Sentence:
    """Merges the parts of each multiword token into one word, unless they spell the token.

    For example, `zu` and `dem` become `zum`, while `do` and `n't` stay apart.
    """
    parsed, lines = sentence
    fused = {}
    for row in block:
        if not isinstance(row.id, int) and row.id[1] == "-":
            span = range(len(lines))[row.id[0] - 1 : row.id[2]]
            if span and "".join(parsed.words[i] for i in span).lower() != row.form.lower():
                fused.update(dict.fromkeys(span, (row.form, span)))
    if not fused:
        return sentence
    each = (fused.get(i, (word, range(i, i + 1))) for i, word in enumerate(parsed.words))
    words, spans = zip(*dict.fromkeys(each), strict=True)
    return Sentence(regroup(parsed, list(words), spans), [lines[span[0]] for span in spans])
