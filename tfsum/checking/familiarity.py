"""Detects source texts that are unlike the ones that a model was trained on."""

import tensorflow as tf

from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import RESERVED, UNKNOWN_ID
from tfrecords_tools.text.matching import Matches
from tfsum.checking import english

LEAST_WORDS = 4
# The share of a text's words that must be in `english.NOTICES`. A story about cookies has fewer.
_NOTICE_SHARE = 0.08


def is_unfamiliar(words: Matches, featurizer: Featurizer, least_words: int) -> tf.Tensor:
    """Returns true for each source that is too short, mostly unknown words, or a website notice."""
    is_word, lower = words.match(r".*\pL.*"), words.lowered()
    total = words.count(is_word)
    is_notice = words.count(lower.match(english.NOTICES)) >= tf.maximum(_NOTICE_SHARE * total, 2)
    is_notice &= words.count(lower.match(english.NOTICE_SUBJECTS)) > 0
    found = is_notice | (total < least_words)
    vocabulary = featurizer.vocabularies["words"]
    if len(vocabulary.tokens) > len(RESERVED):  # A T5 without fine-tuning has no word list.
        is_unknown = vocabulary.encode(words.ragged()).flat_values == UNKNOWN_ID
        found |= 2 * words.count(is_unknown & is_word) > total
    return found
