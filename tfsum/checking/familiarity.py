"""Tells a text that is unlike those that a model learned from."""

import tensorflow as tf

from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import RESERVED, UNKNOWN_ID
from tfsum.checking import english
from tfsum.checking.matching import matches

LEAST_WORDS = 4
_NOTICE_SHARE = 0.08  # Of a text's words. A story about cookies has fewer such words.


def is_unfamiliar(words: tf.RaggedTensor, featurizer: Featurizer, least_words: int) -> tf.Tensor:
    """[B]: true for a source that is too short, mostly of unknown words, or a website's notice."""

    def count(flags: tf.RaggedTensor) -> tf.Tensor:
        return tf.reduce_sum(tf.cast(flags, tf.float32), axis=1)

    is_word, lower = matches(words, r".*\pL.*"), tf.strings.lower(words)
    total = count(is_word)
    is_notice = count(matches(lower, english.NOTICES)) >= tf.maximum(_NOTICE_SHARE * total, 2)
    is_notice &= tf.reduce_any(matches(lower, english.NOTICE_SUBJECTS), axis=1)
    found = is_notice | (total < least_words)
    vocabulary = featurizer.vocabularies["words"]
    if len(vocabulary.tokens) > len(RESERVED):  # A pretrained model as it is has no word list.
        is_unknown = vocabulary.encode(words).merge_dims(1, 2) == UNKNOWN_ID
        found |= 2 * count(words.with_values(is_unknown.values & is_word.values)) > total
    return found
