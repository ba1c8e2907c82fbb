"""Takes texts apart into sentences to translate, and puts their translations together again.

A model that learned from single sentences translates one of a paragraph, and drops the others. In
shapes, B is the texts, S is their sentences, and n is the translations of each.
"""

import tensorflow as tf

from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.text.cleaning import legible, rewrite
from tfrecords_tools.text.matching import Matches
from tfrecords_tools.text.sentences import sentences
from tfsum.inference.searches import NOTHING, Ranked, Reading, in_order
from tfsum.layers.layout import MASKED
from tfsum.settings.demands import Demands

_LONGEST_WORD = 64  # In characters. It bounds the work on a text that is far past the limit.


class Sentences:
    """The sentences that begin within the featurizer's limit of words, for texts [B].

    Attributes:
        texts: [S]: the sentences. A text that has only one is passed on as it was written.
    """

    def __init__(self, text: tf.Tensor, featurizer: Featurizer) -> None:
        limit, whole = featurizer.max_source_length, featurizer.splitter.source_text(text)
        opening = tf.strings.substr(whole, 0, _LONGEST_WORD * limit, unit="UTF8_CHAR")
        found = sentences(rewrite(legible(opening), [("  +", " ")]))
        before = tf.cumsum(Matches.split(found.values, " ").count(), exclusive=True)
        fits = before - tf.gather(before, tf.searchsorted(found.rows, found.rows)) < limit
        self._is_split = found.count() > 1
        self._is_cut = self._is_split & ((found.count(~fits) > 0) | (opening != whole))
        alone = Matches(text, tf.range(found.size), found.size).where(~self._is_split)
        self._parts = Matches.together(
            [alone, found.where(fits & tf.gather(self._is_split, found.rows))]
        )
        self.texts = self._parts.values

    def demands(self, asked: Demands) -> Demands:
        """Returns each sentence's demands. Only a whole text has a length and required phrases."""
        wholes = asked._replace(
            max_chars=tf.where(self._is_split, 0, asked.max_chars),
            must_include=tf.where(self._is_split, "", asked.must_include),
        )
        return Demands(*(tf.gather(demand, self._parts.rows) for demand in wholes))

    def joined(self, ranked: Ranked, reading: Reading) -> tuple[Ranked, Reading]:
        """Joins the sentences' translations [S, n] rank by rank, with the mean of their scores."""
        segments = self._parts.rows, self._parts.size

        def has_any(flags: tf.Tensor) -> tf.Tensor:
            return tf.math.unsorted_segment_max(tf.cast(flags, tf.int32), *segments) > 0

        def merged(values: tf.Tensor) -> tf.Tensor:
            if values.dtype == tf.string:
                return tf.strings.unsorted_segment_join(values, *segments, " ")
            if values.dtype == tf.bool:
                return has_any(values)
            return tf.math.unsorted_segment_mean(values, *segments)

        is_missing = has_any(ranked["scores"] <= MASKED) & (
            tf.range(tf.shape(ranked["raw"])[1]) > 0
        )
        whole = {name: tf.where(is_missing, NOTHING[name], merged(x)) for name, x in ranked.items()}
        reading = Reading(*map(has_any, reading))
        return in_order(whole), reading._replace(cut=reading.cut | self._is_cut)
