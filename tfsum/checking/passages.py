"""Finds the passages of a source that bear on a claim."""

from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.matching import Matches, find_all
from tfsum.checking.phrases import WORD

_PREMISE_CHARACTERS = 1000
_NEIGHBOURS = 0.3  # A sentence gets this share of its neighbours' scores, as they name its subject.


class Passages(NamedTuple):
    """What the sources say about C claims.

    Attributes:
        premise: [C]: the sentences that match a claim best, in the order of its source.
        evidence: [C]: the one that matches best, or "" if none shares a word with the claim.
        new_words: [C]: how many of a claim's words the whole source lacks, in float32.
    """

    premise: tf.Tensor
    evidence: tf.Tensor
    new_words: tf.Tensor


def passages(claims: Matches, theirs: Matches) -> Passages:
    """Finds the passages for the claims of N summaries, among the sentences of their sources."""
    their_stems, our_stems = (
        find_all(each.values, WORD).lowered().rewritten([("^(.{5}).*", r"\1")]).ragged()
        for each in (theirs, claims)
    )

    def of_claim(number: tf.Tensor) -> Passages:
        own = tf.where(theirs.rows == claims.rows[number])[:, 0]
        # A blank sentence comes first, so that it is the evidence where nothing matches.
        texts = tf.concat([[""], tf.gather(theirs.values, own)], axis=0)
        claim, source = our_stems[number], tf.gather(their_stems, own)
        score = tf.pad(_scores(claim, source), [[1, 0]])
        is_new = tf.reduce_all(source.values[:, None] != claim, axis=0)
        new_words = tf.math.count_nonzero(is_new, dtype=tf.float32)
        return Passages(_premise(texts, score), texts[tf.argmax(score)], new_words)

    kinds = Passages(tf.string, tf.string, tf.float32)
    of_claim = tf.autograph.experimental.do_not_convert(of_claim)
    return tf.map_fn(of_claim, tf.range(tf.size(claims.rows)), fn_output_signature=kinds)


def _scores(claim: tf.Tensor, source: tf.RaggedTensor) -> tf.Tensor:
    """Scores each sentence by the claim's stems that it has. Long and rare ones count most."""
    stems = tf.unique(claim).y
    is_same = tf.cast(source.values[:, None] == stems, tf.float32)
    has = tf.minimum(
        tf.math.unsorted_segment_sum(is_same, source.value_rowids(), source.nrows()), 1
    )
    size = tf.cast(tf.strings.length(stems), tf.float32)
    return tf.reduce_sum(has * size / tf.sqrt(tf.maximum(tf.reduce_sum(has, axis=0), 1)), axis=1)


def _premise(texts: tf.Tensor, score: tf.Tensor) -> tf.Tensor:
    padded = tf.pad(score, [[1, 1]])
    order = tf.nn.top_k(score + _NEIGHBOURS * (padded[:-2] + padded[2:]), tf.size(score)).indices
    spent = tf.cumsum(tf.gather(tf.strings.length(texts, unit="UTF8_CHAR"), order))
    fits = tf.gather(spent <= _PREMISE_CHARACTERS, tf.math.invert_permutation(order))
    return tf.strings.strip(tf.strings.reduce_join(tf.boolean_mask(texts, fits), separator=" "))
