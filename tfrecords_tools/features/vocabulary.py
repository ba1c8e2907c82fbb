"""The word list and the WordPiece vocabulary: words to ids and back."""

from collections import Counter
from collections.abc import Sequence

import keras_nlp
import tensorflow as tf
from tensorflow_text.tools.wordpiece_vocab import wordpiece_tokenizer_learner_lib as learner

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.marks import SEPARATOR
from tfrecords_tools.features.conventions import UNKNOWN
from tfrecords_tools.features.restoring import number_shape
from tfrecords_tools.features.splitting import JOINER, rewrite
from tfrecords_tools.features.tables import index_table

RESERVED = ("<pad>", "</s>", UNKNOWN)
PAD_ID, EOS_ID, UNKNOWN_ID = range(len(RESERVED))

_MAX_WORD_BYTES = 100  # WordPiece's own limit: a longer word is unknown.
_LEARNED_WORDS = 200_000  # The learner is pure Python, and rarer words add no frequent piece.
_MAX_CHARACTERS = 8000


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    usable = (
        (word, count)
        for word, count in counts.items()
        if word not in RESERVED and len(word.encode()) <= _MAX_WORD_BYTES
    )
    return sorted(usable, key=lambda item: (-item[1], item[0]))


def learn_words(counts: Counter[str], size: int) -> list[str]:
    """The reserved tokens, then words from the most frequent down: LVT relies on that order."""
    return [*RESERVED, *(word for word, _ in _ranked(counts))][:size]


def learn_subwords(counts: Counter[str], size: int) -> list[str]:
    """At most `size` pieces. A small corpus gives fewer, since a piece must occur twice."""
    ranked = [item for item in _ranked(counts) if item[0] != SEPARATOR][:_LEARNED_WORDS]
    if not ranked:
        raise InputError(f"the training text has no word of at most {_MAX_WORD_BYTES} bytes")
    whole = [*RESERVED, SEPARATOR] if counts[SEPARATOR] else list(RESERVED)
    pieces = learner.learn(
        ranked,
        size,
        whole,
        upper_thresh=_highest_threshold(ranked, size),
        lower_thresh=2,
        max_unique_chars=min(_MAX_CHARACTERS, (size - len(whole)) // 2),
        slack_ratio=0.01,
        joiner=JOINER,
    )[len(whole) :]
    # The learner may overshoot. Single characters must stay, so that every word can be spelled.
    pieces.sort(key=lambda piece: len(piece.removeprefix(JOINER)) > 1)
    return [*whole, *pieces][:size]


def _highest_threshold(ranked: Sequence[tuple[str, int]], size: int) -> int:
    """Bounds the learner's search for the least count of a piece, where each try takes seconds.

    Words that reach the count stay whole. The rest yield about one piece for every four times
    that count in characters, or fewer.
    """
    threshold = 2
    while True:
        whole = sum(count >= threshold for _, count in ranked)
        characters = sum(len(word) * count for word, count in ranked[whole:])
        if whole + characters / (4 * threshold) <= size:
            return threshold
        threshold += 1 + threshold // 2


class Vocabulary(tf.Module):
    """Whole words. Any other word has the unknown id."""

    def __init__(self, tokens: Sequence[str]) -> None:
        super().__init__()
        self.tokens = tuple(tokens)
        self._strings = tf.constant(["" if i < UNKNOWN_ID else t for i, t in enumerate(tokens)])
        self._masks = tf.constant([i for i, token in enumerate(tokens) if "#" in token], tf.int32)
        self._build()

    def _build(self) -> None:
        self.table = index_table(self.tokens[UNKNOWN_ID:], first=UNKNOWN_ID, default=UNKNOWN_ID)

    def encode(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        """Maps words [B, (words)] to ids [B, (words), (pieces)]."""
        ids = self.table.lookup(words.values)
        return words.with_values(tf.RaggedTensor.from_row_lengths(ids, tf.ones_like(ids, tf.int64)))

    def decode(self, ids: tf.Tensor) -> tf.RaggedTensor:
        """Maps ids [B, T] to words. Padding and EOS spell nothing."""
        text = tf.strings.reduce_join(tf.gather(self._strings, ids), axis=1, separator=" ")
        return tf.strings.split(rewrite(text, [(f" ?{JOINER}", ""), (SEPARATOR, r" \0 ")]))

    def unfounded_numbers(self, source: tf.RaggedTensor, ids: tf.Tensor) -> tf.Tensor:
        """[B, V], true for tokens with masked digits that no number in the source could fill.

        Args:
            source: The source's words.
            ids: Its ids, [B, S].
        """
        tokens = tf.gather(self._strings, self._masks)
        starts_word = ~tf.strings.regex_full_match(tokens, f"{JOINER}.*")
        shapes = number_shape(source.to_tensor(""))
        has_shape = tf.reduce_any(number_shape(tokens)[:, None, None] == shapes, axis=2)
        in_source = tf.reduce_any(self._masks[:, None, None] == ids, axis=2)  # [masks, B]
        unfounded = tf.cast(~(in_source | (has_shape & starts_word[:, None])), tf.int32)
        shape = [len(self.tokens), tf.shape(ids)[0]]
        return tf.transpose(tf.scatter_nd(self._masks[:, None], unfounded, shape)) > 0


class SubwordVocabulary(Vocabulary):
    """WordPiece over words that are already split."""

    def _build(self) -> None:
        tokenizer = keras_nlp.tokenizers.WordPieceTokenizer(
            list(self.tokens), split=False, suffix_indicator=JOINER, oov_token=UNKNOWN
        )
        self._tokenize = tokenizer.tokenize

    def encode(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        # One word a row, because the tokenizer merges the words of a row.
        pieces = self._tokenize(words.values[:, None])
        return words.with_values(tf.maximum(pieces, UNKNOWN_ID))
