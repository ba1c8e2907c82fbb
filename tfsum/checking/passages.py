"""Splits texts into sentences, and finds the passages of a source that bear on a claim."""

from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.marks import ABBREVIATIONS
from tfsum.checking.matching import Matches, find_all
from tfsum.checking.phrases import WORD

_KEPT, _END = "\x02", "\x03"  # A cleaned text has no control characters.
_CLOSERS = "[\"'”’»)\\]]"
_MARKING_ENDS = (
    (rf"(?i)\b((?:{ABBREVIATIONS}|[a-z]) ?\.) ", rf"\1{_KEPT}"),
    (rf"([.!?]{_CLOSERS}) (\p{{Ll}})", rf"\1{_KEPT}\2"),
    (rf"([.!?]{_CLOSERS}* |[。！？]」?)", rf"\1{_END}"),
    (_KEPT, " "),
)
# A sentence of over 400 characters is read in parts, which end at a space if there is one.
_SENTENCE = rf"[^ {_END}][^{_END}]{{0,399}}(?:{_END}| |$)|[^ {_END}]{{1,400}}"
_PREMISE_CHARACTERS = 1000
_NEIGHBOURS = 0.3  # A sentence gets this share of its neighbours' scores, as they name its subject.


class Passages(NamedTuple):
    """What the sources say about C claims.

    Attributes:
        premise: [C]: the sentences that match a claim best, in the order of its source.
        evidence: [C]: the one that matches best, or "" if none shares a word with the claim.
    """

    premise: tf.Tensor
    evidence: tf.Tensor


def sentences(text: tf.Tensor) -> Matches:
    """Returns the sentences of cleaned texts [B] that have a letter or a digit."""
    found = find_all(rewrite(text, _MARKING_ENDS), _SENTENCE).rewritten([(f"[ {_END}]+$", "")])
    return found.where(found.match(r".*[\pL\pN].*"))


def passages(claims: Matches, sources: tf.Tensor) -> Passages:
    """Finds the passages for claims, whose `rows` are indices of cleaned sources [N]."""
    theirs = sentences(sources)
    their_stems, our_stems = (
        find_all(each.values, WORD).lowered().rewritten([("^(.{5}).*", r"\1")]).ragged()
        for each in (theirs, claims)
    )

    def of_claim(number: tf.Tensor) -> Passages:
        own = tf.where(theirs.rows == claims.rows[number])[:, 0]
        # A blank sentence comes first, so that it is the evidence where nothing matches.
        texts = tf.concat([[""], tf.gather(theirs.values, own)], axis=0)
        score = tf.pad(_scores(our_stems[number], tf.gather(their_stems, own)), [[1, 0]])
        return Passages(_premise(texts, score), texts[tf.argmax(score)])

    kinds = Passages(tf.string, tf.string)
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
