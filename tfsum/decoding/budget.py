"""A length budget in bytes or words, which summaries come close to and never pass."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.layers.layout import MASKED
from tfsum.layers.length import SLACK
from tfsum.settings.decoding import Decoding

# Maps ids [B, C] to the bytes, and to the words, that each adds to its source's summary.
Measure = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]

_CLOSE = 0.9


class Budget(NamedTuple):
    """That of B sources, in float32. The first word counts a space before it, as all others do.

    Attributes:
        cost: [B, C]: that of each column.
        most: [B, 1]: what a summary may cost.
        aim: [B, 1]: the same, or the source's own cost if that is less.
        least: [B, 1]: the cost from which a summary may end.
        unit_bytes: [B, 1]: 1, or the mean size of the source's words.
    """

    cost: tf.Tensor
    most: tf.Tensor
    aim: tf.Tensor
    least: tf.Tensor
    unit_bytes: tf.Tensor

    @classmethod
    def of(
        cls, settings: Decoding, measure: Measure, ids: tf.Tensor, source: tf.Tensor
    ) -> "Budget":
        """From the ids of the columns [B, C], and of the sources [B, S]."""
        unit = 0 if settings.budget_bytes else 1
        sizes = [tf.reduce_sum(size, axis=1, keepdims=True) for size in measure(source)]
        most = tf.zeros_like(sizes[0]) + settings.budget + (1 - unit)
        aim = tf.minimum(most, sizes[unit])
        least = tf.minimum(tf.math.ceil(_CLOSE * aim), aim - SLACK * (1 - unit))
        return cls(measure(ids)[unit], most, aim, least, sizes[0] / tf.maximum(sizes[unit], 1))

    def spent(self, columns: tf.Tensor) -> tf.Tensor:
        """Maps hypotheses [B, K, steps] to [B, K]."""
        return tf.reduce_sum(tf.gather(self.cost, columns, batch_dims=1), axis=2)

    def bytes_left(self, spent: tf.Tensor) -> tf.Tensor:
        """[B·K], for a model with length control."""
        return tf.reshape(tf.round(tf.maximum(self.aim - spent, 0) * self.unit_bytes), [-1])

    def penalty(self, spent: tf.Tensor, must_end: tf.Tensor) -> tf.Tensor:
        """[B, K, C]: rules out the words that don't fit, and an end that comes too soon."""
        too_long = self.cost[:, None] > (self.most - spent)[:, :, None]
        is_eos = tf.range(tf.shape(self.cost)[1]) == EOS_ID
        too_short = is_eos & ((spent < self.least) & ~must_end)[:, :, None]
        return tf.where(too_long | too_short, MASKED, 0.0)


def within_budget(text: tf.Tensor, settings: Decoding) -> tf.Tensor:
    """Cuts what has outgrown the budget since search, as when `us` became `U.S.`."""
    if settings.budget_words:
        words = tf.strings.split(text)[:, : settings.budget_words]
        return tf.strings.reduce_join(words, axis=1, separator=" ")
    if not settings.budget_bytes:
        return text

    def first(count: int) -> tf.Tensor:
        start = tf.strings.substr(text, 0, count)
        return tf.strings.unicode_transcode(start, "UTF-8", "UTF-8", errors="ignore")

    limit = settings.budget_bytes
    whole_words = tf.strings.regex_replace(first(limit + 1), r" ?[^ ]*$", "")
    cut = tf.where(whole_words == "", first(limit), whole_words)
    return tf.where(tf.strings.length(text) > limit, cut, text)
