"""A byte-level BPE vocabulary, such as BART's (Radford et al., 2019).

keras-hub's tokenizer is not used: it deletes the Devanagari digit six, which it takes as a marker,
and its cache of words would grow without limit in a server.
"""

import json
from typing import Any

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.piece_files import BART_SPECIALS, PieceFile
from tfrecords_tools.features.pieces import Pieces, PieceVocabulary
from tfrecords_tools.features.vocabulary import RESERVED, UNKNOWN_ID
from tfrecords_tools.text.cleaning import any_of

_MARK = "\x01"
_WORD = r"'s|'t|'re|'ve|'m|'ll|'d| ?\pL+| ?\pN+| ?[^\s\pL\pN]+|\s"
_WORD_BYTES = 2048  # A longer word is merged in parts, which bounds the rounds.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_OTHERS = [byte for byte in range(256) if byte not in _PRINTABLE]
# The byte that each character of a token stands for.
_BYTES = {chr(x): x for x in _PRINTABLE} | {chr(256 + n): x for n, x in enumerate(_OTHERS)}


class BytePairs(PieceVocabulary):
    """The pieces of a `tokenizer.json`. BART's `<s>` moves from id 0 to id 3."""

    def __init__(self, file: PieceFile) -> None:
        described = json.loads(file.content)
        added = {x["content"]: x["id"] for x in described["added_tokens"] if not x["special"]}
        special = {x["content"] for x in described["added_tokens"] if x["special"]}
        ids = described["model"]["vocab"] | added
        tokens = sorted(ids, key=ids.__getitem__)
        if tuple(tokens[:4]) != BART_SPECIALS or ids[tokens[-1]] != len(tokens) - 1:
            raise InputError(f"{file.name} must start with {', '.join(BART_SPECIALS)}, as BART's")
        tokens[:4] = *RESERVED, tokens[0]
        while tokens[-1] in {*special, "<mask>"}:  # Some models have no row for it.
            tokens.pop()
        spelled = {token: token.encode() for token in added} | dict.fromkeys(special, b"")
        spellings = [
            spelled[x] if x in spelled else bytes(map(_BYTES.__getitem__, x)) for x in tokens
        ]
        super().__init__(file, tokens, spellings)
        ids = {token: number for number, token in enumerate(tokens)}
        self._added = {token: ids[token] for token in added}
        of_bytes = [ids.get(x, UNKNOWN_ID) for x in sorted(_BYTES, key=_BYTES.__getitem__)]
        self._of_bytes = tf.constant(of_bytes)
        merges = [x.split(" ") if isinstance(x, str) else x for x in described["model"]["merges"]]
        pairs = np.array([ids[left] * len(tokens) + ids[right] for left, right in merges])
        # After the last merge comes one that stands for none, and whose pair sorts after all.
        pairs = np.append(pairs, len(tokens) ** 2).astype(np.int64)
        self._ranks = tf.constant(np.argsort(pairs, kind="stable"), tf.int32)
        self._pairs, self._none = tf.constant(np.sort(pairs)), len(merges)
        self._merged = tf.constant([*(ids[left + right] for left, right in merges), 0])

    def encode(self, text: tf.Tensor) -> Pieces:
        words = self._words(text)
        distinct, index = tf.unique(words.values)
        ids = words.with_values(tf.gather(self._encoded(distinct), index)).merge_dims(1, 2)
        surface = tf.strings.regex_replace(self.spell(ids.values), " ", "")
        return Pieces(ids, ids.with_values(surface))

    def _words(self, text: tf.Tensor) -> tf.RaggedTensor:
        marked = rf"{_MARK}\0"
        if not self._added:
            return tf.strings.split(tf.strings.regex_replace(text, _WORD, marked), _MARK)
        added = any_of(self._added)
        parts = tf.strings.split(tf.strings.regex_replace(text, added, marked + _MARK), _MARK)
        is_added = tf.strings.regex_full_match(parts.values, added)
        each = tf.where(
            is_added, parts.values, tf.strings.regex_replace(parts.values, _WORD, marked)
        )
        return tf.strings.split(parts.with_values(each), _MARK).merge_dims(1, 2)

    def _encoded(self, words: tf.Tensor) -> tf.RaggedTensor:
        """Returns the ids of distinct words [W], all of which are merged side by side."""
        is_added = words[:, None] == tf.constant([*self._added], tf.string)
        added = tf.reduce_sum(
            tf.where(is_added, tf.constant([*self._added.values()], tf.int32), 0), 1
        )
        words = tf.where(added > 0, "?", words)
        joined = tf.io.decode_raw(tf.strings.reduce_join(words), tf.uint8)
        word = tf.repeat(tf.range(tf.size(words)), tf.strings.length(words))
        ids = tf.gather(self._of_bytes, tf.cast(joined, tf.int32))
        ids = tf.where(tf.gather(added, word) > 0, tf.gather(added, word), ids)
        place = tf.range(tf.size(word)) - tf.searchsorted(word, word)
        part = tf.cumsum(tf.cast(place % _WORD_BYTES == 0, tf.int32))
        vector, scalar = tf.TensorShape([None]), tf.TensorShape([])
        ids, word, *_ = tf.while_loop(
            lambda *state: state[-1],
            self._merge,
            (ids, word, part, tf.size(ids) > 0),
            shape_invariants=(vector, vector, vector, scalar),
        )
        size = tf.size(words, tf.int64)
        return tf.RaggedTensor.from_value_rowids(ids, tf.cast(word, tf.int64), size, validate=False)

    def _merge(self, ids: tf.Tensor, word: tf.Tensor, part: tf.Tensor, _: Any) -> tuple[Any, ...]:
        """Merges each part's pair of the lowest rank, wherever it occurs, from left to right."""
        wide = tf.cast(ids, tf.int64)
        pairs = wide[:-1] * len(self.tokens) + wide[1:]
        at = tf.searchsorted(self._pairs, pairs)
        is_known = (tf.gather(self._pairs, at) == pairs) & (part[:-1] == part[1:])
        rank = tf.where(is_known, tf.gather(self._ranks, at), self._none)
        rank = tf.pad(rank, [[0, 1]], constant_values=self._none)
        is_best = (rank == tf.gather(tf.math.segment_min(rank, part), part)) & (rank < self._none)
        # In `aaa` the pairs overlap, so only every other one of a run is merged.
        run = tf.cumsum(tf.cast(~is_best, tf.int32), exclusive=True)
        merges = is_best & ((tf.range(tf.size(run)) - tf.searchsorted(run, run)) % 2 == 0)
        ids = tf.where(merges, tf.gather(self._merged, rank), ids)
        kept = tf.where(~tf.pad(merges, [[1, 0]])[:-1])[:, 0]
        return *(tf.gather(x, kept) for x in (ids, word, part)), tf.reduce_any(merges)
