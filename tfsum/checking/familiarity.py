"""Tells a text that is unlike those that a model learned from."""

import tensorflow as tf

from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import RESERVED, UNKNOWN_ID
from tfsum.checking import english
from tfsum.checking.matching import Matches

LEAST_WORDS = 4
_NOTICE_SHARE = 0.08  # Of a text's words. A story about cookies has fewer such words.


def is_unfamiliar(words: Matches, featurizer: Featurizer, least_words: int) -> tf.Tensor:
    """[B]: true for a source that is too short, mostly of unknown words, or a website's notice."""
    is_word, lower = words.match(r".*\pL.*"), words.lowered()
    total = words.count(is_word)
    is_notice = words.count(lower.match(english.NOTICES)) >= tf.maximum(_NOTICE_SHARE * total, 2)
    is_notice &= words.count(lower.match(english.NOTICE_SUBJECTS)) > 0
    found = is_notice | (total < least_words)
    vocabulary = featurizer.vocabularies["words"]
    if len(vocabulary.tokens) > len(RESERVED):  # A pretrained model as it is has no word list.
        is_unknown = vocabulary.encode(words.ragged()).flat_values == UNKNOWN_ID
        found |= 2 * words.count(is_unknown & is_word) > total
    return found
