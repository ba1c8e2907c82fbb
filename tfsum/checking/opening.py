"""Measures how closely a summary keeps to the opening of its source, where news has its point."""

import tensorflow as tf

from tfsum.checking.matching import find_all
from tfsum.checking.phrases import SPACED_LETTER

_WORD = rf"(?:{SPACED_LETTER}|\pM|\pN)+|\pL"
_OPENING_WORDS = 25


def opening_share(summary: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """[N]: the share of the first words of each cleaned source [N] that its summary [N] has."""
    ours, theirs = (find_all(text, _WORD).lowered() for text in (summary, source))
    place = tf.range(tf.size(theirs.rows)) - tf.searchsorted(theirs.rows, theirs.rows)
    opening = theirs.where(place < _OPENING_WORDS)
    return tf.math.divide_no_nan(opening.count(opening.is_among(ours)), opening.count())
