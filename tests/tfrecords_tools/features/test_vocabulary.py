import random
from collections import Counter

import pytest
import tensorflow as tf

from tfrecords_tools.features.vocabulary import (
    RESERVED,
    UNKNOWN_ID,
    SubwordVocabulary,
    Vocabulary,
    _just_enough,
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
        [list(range(8))] * 3, words, vocabulary.encode(words).merge_dims(1, 2).to_tensor()
    )
    assert tf.ragged.boolean_mask([range(8)] * 3, unfounded).to_list() == [
        [4, 7],
        [4, 5, 6],
        [4, 5, 6, 7],
    ]


@pytest.mark.parametrize("guess", [2, 40, 5000])
def test_the_threshold_is_found_in_few_tries(guess):
    tries = []

    def learn(threshold):
        tries.append(threshold)
        return ["piece"] * int(2e5 / threshold**0.8)

    assert 9800 <= len(_just_enough(learn, guess, 10_000)) <= 11_000
    assert len(tries) <= 3
    assert len(_just_enough(learn, guess, 10**6)) == len(learn(2))
    assert len(_just_enough(learn, guess, 100_000)) == len(learn(2))  # 3 gives far too few.
