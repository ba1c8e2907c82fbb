import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import all_but, find, log_softmax, random_batch, small_model
from tfsum.layers.cache import GrowingCache
from tfsum.layers.projection import Projection
from tfsum.search.beam import likeliest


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
    banned = all_but(range(7, 17))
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
        hidden, cache = model.decode_step(inputs[:, t], tf.constant(t), memory, cache)
        logits = hidden.numpy() @ model.embedding_softmax_layer.table.numpy().T
        np.testing.assert_allclose(logits, uncached[:, t], atol=1e-5)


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
    ("least", "penalty", "offset", "block", "copy"),
    [(0, 0.0, 5, 0, False), (2, 0.6, 5, 1, True), (1, 6.0, 0, 2, False)],
)
def test_a_wide_beam_finds_the_best_of_all_allowed_sequences(least, penalty, offset, block, copy):
    model = small_model(copy=copy)
    batch = {"source": tf.constant([[8, 30, 7, 8, 1]])}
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
    banned = all_but(allowed)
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
        n_best=5,
    )
    best = np.argsort(scores)[::-1][:5]
    assert [np.trim_zeros(ids).tolist() for ids in found.ids[0].numpy()] == [
        options[i] for i in best
    ]
    np.testing.assert_allclose(found.score[0], np.array(scores)[best], atol=1e-4)


def test_novelty_costs_each_word_and_bigram_that_the_source_lacks():
    model, source = small_model(), [8, 30, 7, 8, 1]
    batch, bigrams = {"source": tf.constant([source])}, set(itertools.pairwise([0, *source]))

    def scores(**penalties):
        search = {"beam_size": 27, "n_best": 27, "min_length": 3, "max_length": 3}
        found = find(model, batch, all_but([7, 8, 9]), length_penalty=0, **search, **penalties)
        return dict(zip(map(tuple, found.ids[0, :, :3].numpy()), found.score[0], strict=True))

    plain, penalized = scores(), scores(novel_word_penalty=1.5, novel_bigram_penalty=0.25)
    assert len(plain) == 27
    for ids, score in plain.items():
        cost = 1.5 * ids.count(9) + 0.25 * sum(
            pair not in bigrams for pair in itertools.pairwise([0, *ids])
        )
        np.testing.assert_allclose(penalized[ids], score - cost, atol=1e-4)


@pytest.mark.parametrize(("beams", "columns", "count"), [(4, 320, 8), (1, 64, 1), (3, 32, 6)])
def test_the_best_by_blocks_are_the_best_of_all(beams, columns, count):
    rng = np.random.default_rng(0)
    next_word, so_far = (np.float32(rng.normal(size=s)) for s in ((9, beams, columns), (9, beams)))
    next_word[0, 0, :count] += 9  # All in one block.
    totals = (next_word + so_far[:, :, None]).reshape(9, -1)
    log_prob, parent, word = likeliest(tf.constant(next_word), tf.constant(so_far), count)
    np.testing.assert_array_equal(parent * columns + word, np.argsort(-totals)[:, :count])
    np.testing.assert_array_equal(log_prob, -np.sort(-totals)[:, :count])


def test_stopping_early_finds_the_same_in_fewer_steps():
    model = small_model()
    batch, ban = random_batch(model, seed=1, size=6), all_but([7, 8, 9])
    early, late = (find(model, batch, ban, stop_early=stops) for stops in (True, False))
    steps = early.ids.shape[1]
    assert steps < late.ids.shape[1]
    np.testing.assert_array_equal(early.ids, late.ids[:, :steps])
    np.testing.assert_allclose(early.score, late.score, atol=1e-5)


class Rambler:
    """Most likely ends after one word. If it doesn't, it is sure to go on and on."""

    vocab_size, copies, unit, decodes_compiled = 6, False, "words", False
    BY_POSITION = np.log([[1e-9, 1e-9, 1e-9, 0.6, 0.3, 0.1], [1e-9, 0.9, 1e-9, 0.1, 1e-9, 1e-9]])
    LATER = np.log([1e-9, 0.02, 1e-9, 0.98, 1e-9, 1e-9])

    def output_rows(self, ids):
        return tf.one_hot(ids, self.vocab_size)

    def output_projection(self, ids):
        return Projection(tf.eye(self.vocab_size))

    def start_decoding(self, batch, beams):
        return (), GrowingCache([])

    def decode_step(self, ids, position, memory, cache):
        logits = tf.gather(np.float32([*self.BY_POSITION, self.LATER]), tf.minimum(position, 2))
        return tf.tile(logits[None], [tf.size(ids), 1]), cache

    def log_probabilities(self, logits, hidden, memory, source_columns):
        return tf.nn.log_softmax(logits)


def test_the_first_of_several_is_the_single_best_even_where_length_pays():
    def summaries(**settings):
        batch = {"source": tf.constant([[3, 1]])}
        found = find(Rambler(), batch, length_penalty=2.2, max_length=40, **settings)
        return tf.RaggedTensor.from_tensor(found.ids[0], padding=0).to_list()

    assert summaries(n_best=1, stop_early=False) == [[3] * 40 + [1]]  # So length does pay.
    assert summaries(n_best=1, stop_early=True) == [[3, 1]]
    several = summaries(n_best=3, stop_early=True)
    assert several[:2] == [[3, 1], [4, 1]]
    assert 2 <= len(several[2]) < 15
