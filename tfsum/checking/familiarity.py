"""Detects source texts that are unlike the ones that a model was trained on."""

import tensorflow as tf

from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import RESERVED, UNKNOWN_ID
from tfrecords_tools.text.matching import Matches

LEAST_WORDS = 4


def is_unfamiliar(words: Matches, featurizer: Featurizer, least_words: int) -> tf.Tensor:
    """Returns true for each source that is too short, or mostly unknown words."""
    is_word = words.match(r".*\pL.*")
    total = words.count(is_word)
    found = total < least_words
    vocabulary = featurizer.vocabularies["words"]
    if len(vocabulary.tokens) > len(RESERVED):  # A T5 without fine-tuning has no word list.
        is_unknown = vocabulary.encode(words.ragged()).flat_values == UNKNOWN_ID
        found |= 2 * words.count(is_unknown & is_word) > total
    return found
