"""Measures how closely a summary follows its source's opening, where news makes its point."""

import tensorflow as tf

from tfrecords_tools.text.matching import find_all
from tfsum.checking.phrases import WORD

_OPENING_WORDS = 25


def opening_share(summary: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """Returns the share of each source's first 25 words that its summary contains.

    The summaries, the cleaned sources and the result are all [N], for N pairs.
    """
    ours, theirs = (find_all(text, WORD).lowered() for text in (summary, source))
    place = tf.range(tf.size(theirs.rows)) - tf.searchsorted(theirs.rows, theirs.rows)
    opening = theirs.where(place < _OPENING_WORDS)
    return tf.math.divide_no_nan(opening.count(opening.is_among(ours)), opening.count())
