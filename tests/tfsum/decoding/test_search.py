import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import log_softmax, random_batch, small_model
from tfsum.decoding.search import search
from tfsum.settings.decoding import Decoding


def find(model, batch, banned=None, **settings):
    return tf.function(
        lambda: search(model, batch, Decoding(**settings), banned), autograph=False
    )()


def repeats(ids, size):
    ngrams = [tuple(ids[start : start + size]) for start in range(len(ids) - size + 1)]
    return len(set(ngrams)) < len(ngrams)


def test_blocking_forbids_repeated_trigrams_and_nothing_else():
    model = small_model()
    batch = random_batch(model, seed=0, size=2)
    ids = np.zeros((2, 14), np.int32)
    for t in range(14):
        for row, logits in enumerate(model(batch | {"target": ids})[:, t].numpy()):
            ranked = (word for word in np.argsort(-logits) if word in range(7, 17))
            ids[row, t] = next(word for word in ranked if not repeats([*ids[row, :t], word], 3))
    assert all(repeats(row, 2) for row in ids)
    banned = np.tile(~np.isin(np.arange(model.vocab_size), [1, *range(7, 17)]), (2, 1))
    found = find(model, batch, banned, beam_size=1, min_length=14, max_length=14, block_ngrams=3)
    np.testing.assert_array_equal(found.ids[:, :14], ids)


@pytest.mark.parametrize("name", ["bpe", "fre_f2h"])
def test_cached_logits_equal_uncached(name):
    model = small_model(name, decoder_layers=2)
    batch = random_batch(model, seed=0)
    uncached = model(batch)
    memory, cache = model.start_decoding(batch, beams=1)
    inputs = tf.pad(batch["target"], [[0, 0], [1, 0]])
    for t in range(5):
        hidden, cache = model.decode_step(inputs[:, t : t + 1], tf.constant(t), memory, cache)
        logits = model.embedding_softmax_layer.output_layer()(hidden)
        np.testing.assert_allclose(logits[:, 0], uncached[:, t], atol=1e-5)


def test_a_beam_of_one_is_uncached_greedy_decoding():
    model = small_model(seed=3)
    model.embedding_softmax_layer.table.assign(model.embedding_softmax_layer.table * 0.1)
    batch = random_batch(model, seed=0, size=12)
    ids = np.zeros((12, 7), np.int32)
    for t in range(6):
        ids[:, t] = np.argmax(model(batch | {"target": ids})[:, t], axis=-1)
    ids[:, 6] = 1
    ids[np.cumsum(ids == 1, axis=1) - (ids == 1) > 0] = 0
    assert len(np.unique(ids, axis=0)) > 1
    found = find(model, batch, beam_size=1, min_length=0, max_length=6).ids
    np.testing.assert_array_equal(found, ids[:, : found.shape[1]])


@pytest.mark.parametrize(
    ("least", "penalty", "offset", "block"), [(0, 0.0, 5, 0), (2, 0.6, 5, 1), (1, 6.0, 0, 2)]
)
def test_a_wide_beam_finds_the_best_of_all_allowed_sequences(least, penalty, offset, block):
    model = small_model()
    batch = random_batch(model, seed=1, size=1)
    allowed = [7, 8, 9]
    options = [
        [*words, 1] for n in range(least, 4) for words in itertools.product(allowed, repeat=n)
    ]
    options = [ids for ids in options if not (block and repeats(ids, block))]
    targets = tf.ragged.constant(options).to_tensor()
    log_probs = log_softmax(
        model({"source": tf.tile(batch["source"], [len(options), 1]), "target": targets})
    )
    scores = [
        log_probs[row, range(len(ids)), ids].sum() / ((offset + len(ids)) / (offset + 1)) ** penalty
        for row, ids in enumerate(options)
    ]
    banned = ~np.isin(np.arange(model.vocab_size), [1, *allowed])[None]
    found = find(
        model,
        batch,
        banned,
        beam_size=27,
        min_length=least,
        max_length=3,
        length_penalty=penalty,
        length_offset=offset,
        block_ngrams=block,
    )
    assert np.trim_zeros(found.ids[0].numpy()).tolist() == options[np.argmax(scores)]
    assert float(found.score[0]) == pytest.approx(max(scores), abs=1e-4)
