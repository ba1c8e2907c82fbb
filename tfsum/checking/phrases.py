"""Parses the lists of phrases that editors type, and finds those phrases in texts."""

import tensorflow as tf

from tfrecords_tools.features.cleaning import legible, rewrite
from tfrecords_tools.features.spacing import DOUBLE_QUOTES, UNSPACED
from tfsum.checking.matching import Matches, find_all

SPACED_LETTER = rf"[^\PL{UNSPACED}]"  # A letter of a script that puts spaces between its words.

_WORD = rf"(?:{SPACED_LETTER}|\pM|\pN(?:[.,]\pN)?)+|[^ ]"
_KEPT_COMMA = "\x02"  # Stands for a comma in a number. A cleaned text has no control characters.
_INSIDE_NUMBER = (r"(\pN),(\pN\pN\pN?)\b", rf"\1{_KEPT_COMMA}\2")
_SAME_QUOTES = (("[‘’]", "'"), (f"[{DOUBLE_QUOTES}]", '"'))


class Phrases:
    """A list of phrases for each of B sources.

    Commas and line breaks separate the phrases, but the comma of `1,000` doesn't.

    Attributes:
        texts: [B, P]: up to P phrases for each source, padded with "" so that P is at least 1.
    """

    def __init__(self, lists: tf.Tensor) -> None:
        lists = legible(rewrite(lists, [("\n", ", ")]))
        parts = find_all(rewrite(lists, [_INSIDE_NUMBER] * 2), "[^, ](?:[^,]*[^, ])?")
        self.texts = _padded(parts.rewritten([(_KEPT_COMMA, ",")]))
        words, shape = _words(tf.reshape(self.texts, [-1])), tf.shape(self.texts)
        self._whole = tf.reshape(_joined(words), shape)
        self._first = tf.reshape(_numbered(_padded(words)[:, 0]), shape)

    def found(self, text: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Returns whether each of N texts has each phrase of its source as whole words, [N, P].

        `source` [N] has the index of each text's source. Letter case is ignored. A phrase is
        compared only at the places where a text has its first word.
        """
        words = _words(text)
        dense, first = _padded(words), tf.gather(self._first, source)
        starts = tf.cumsum(tf.strings.length(dense) + 1, axis=1, exclusive=True)
        begins = (_numbered(dense)[:, :, None] == first[:, None]) & (dense != "")[:, :, None]
        places = tf.where(begins)
        pairs = tf.gather(places, [0, 2], axis=1)
        phrase = tf.gather_nd(tf.gather(self._whole, source), pairs)
        there = tf.strings.substr(
            tf.gather(_joined(words), places[:, 0]),
            tf.gather_nd(starts, places[:, :2]),
            tf.strings.length(phrase),
        )
        counts = tf.cast(there == phrase, tf.int32)
        return tf.scatter_nd(pairs, counts, tf.shape(first, tf.int64)) > 0


def in_case_of(phrases: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """Gives the lower-case words of phrases [B, P] the capitals that their source [B] uses.

    A word stays as it is if the source also has it in lower case.
    """
    parts = find_all(tf.reshape(phrases, [-1]), r"\pL+|\PL+")
    ours = tf.reshape(_padded(parts), [tf.size(source), -1])
    theirs = _padded(find_all(source, r"\pL+"))
    exact, folded = (
        tf.cast(_numbered(ours)[:, :, None] == _numbered(words)[:, None], tf.int32)
        for words in (theirs, tf.strings.lower(theirs, encoding="utf-8"))
    )
    score = 2 * exact + folded
    found = tf.gather(theirs, tf.argmax(score, axis=2), batch_dims=1)
    ours = tf.where(tf.reduce_max(score, axis=2) > 0, found, ours)
    return tf.strings.reduce_join(tf.reshape(ours, [*tf.unstack(tf.shape(phrases)), -1]), axis=2)


def _words(text: tf.Tensor) -> Matches:
    return find_all(rewrite(text, _SAME_QUOTES), _WORD).lowered()


def _joined(words: Matches) -> tf.Tensor:
    """Joins each text's words with a space after each, so that only whole words can match."""
    return words.joined(" ") + " "


def _padded(rows: Matches) -> tf.Tensor:
    dense = rows.ragged().to_tensor("")
    return tf.pad(dense, [[0, 0], [0, tf.maximum(1 - tf.shape(dense)[1], 0)]], constant_values="")


def _numbered(words: tf.Tensor) -> tf.Tensor:
    """Hashes words to integers, which are compared much faster than strings."""
    return tf.strings.to_hash_bucket_fast(words, 2**62)
