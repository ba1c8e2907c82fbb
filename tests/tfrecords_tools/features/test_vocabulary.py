import random
from collections import Counter

import pytest
import tensorflow as tf

from tfrecords_tools.features.vocabulary import (
    RESERVED,
    UNKNOWN_ID,
    SubwordVocabulary,
    Vocabulary,
    learn_subwords,
    learn_words,
)


def encode(vocabulary, words):
    return tf.function(vocabulary.encode, autograph=False)(words)


def test_words_run_from_the_most_frequent_down():
    counts = Counter({"rare": 1, "b": 5, "a": 5, "<unk>": 9, "</s>": 9, "top": 7})
    assert learn_words(counts, 6) == [*RESERVED, "top", "a", "b"]


@pytest.mark.parametrize("kind", [Vocabulary, SubwordVocabulary])
def test_text_never_becomes_padding_or_eos(kind):
    ids = encode(kind([*RESERVED, "a"]), tf.ragged.constant([["a", *RESERVED, "é" * 500]]))
    assert ids.flat_values.numpy().tolist() == [3] + [UNKNOWN_ID] * 4


@pytest.mark.parametrize("size", [64, 300])
def test_subwords_fill_the_size_and_spell_every_word(size):
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdeé#-", k=rng.randint(1, 8))) for _ in range(2000)]
    vocabulary = SubwordVocabulary(learn_subwords(Counter(words), size))
    assert 0.8 * size <= len(vocabulary.tokens) <= size
    sentences = tf.ragged.constant([["ab", "##-ded", "###"], words[:50]])
    ids = encode(vocabulary, sentences).merge_dims(1, 2).to_tensor()
    assert vocabulary.decode(ids).to_list() == sentences.to_list()


def test_a_number_needs_one_of_its_shape_in_the_source():
    vocabulary = Vocabulary([*RESERVED, "a", "#", "##", "##th", "#.#"])
    words = tf.ragged.constant([["a", "##-day"], ["#.#"], []], tf.string)
    unfounded = vocabulary.unfounded_numbers(
        words, vocabulary.encode(words).merge_dims(1, 2).to_tensor()
    )
    assert tf.ragged.boolean_mask([range(8)] * 3, unfounded).to_list() == [
        [4, 7],
        [4, 5, 6],
        [4, 5, 6, 7],
    ]
