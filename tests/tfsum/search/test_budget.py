import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import find, random_batch, small_model
from tfrecords_tools.base.errors import InputError
from tfsum.layers.layout import Layout
from tfsum.search.budget import within_budget
from tfsum.settings.decoding import Decoding

BYTES = np.array([0, 0, *np.random.default_rng(0).integers(2, 12, 48)], np.float32)


def measure(ids):
    return tf.gather(BYTES, ids), tf.cast(ids > 1, tf.float32)


@pytest.mark.parametrize("beams", [1, 4])
def test_summaries_come_close_to_the_budget_or_to_a_shorter_source(beams):
    model = small_model(copy=True, length_control=True)
    batch = random_batch(model, seed=0, size=30, source=20)
    sources = BYTES[batch["source"]].sum(axis=1) - 1
    assert sources.min() < 30 and sources.max() > 100
    found = find(
        model, batch, lambda ids: ids == 0, measure=measure, budget_bytes=60, beam_size=beams
    )
    sizes = BYTES[found.ids].sum(axis=1) - 1
    assert sizes.max() <= 60
    assert (sizes >= np.minimum(sources, 60) - 8).all()
    assert (found.score > -1000).numpy().all()


def test_a_budget_in_words_is_met():
    model = small_model()
    batch = random_batch(model, seed=0, size=30, source=20)
    found = find(model, batch, lambda ids: ids == 0, measure=measure, budget_words=6)
    sources, summaries = (np.count_nonzero(ids > 1, axis=1) for ids in (batch["source"], found.ids))
    assert summaries.max() == 6
    assert (summaries >= np.minimum(sources, 6)).all()


def test_training_tells_half_of_the_examples_the_bytes_that_are_left():
    layer = small_model(length_control=True).length_embedding
    layer.kernel.assign(np.eye(32))
    layer.token_bytes.assign(BYTES)
    target = tf.constant([[7, 8, 1, 0]] * 400)
    told = layer.of_targets(target, Layout.of(target > 0)).numpy().reshape(400, 3, 32)
    told = told[told.any(axis=(1, 2))]
    assert 170 < len(told) < 230
    left = np.argmin(np.abs(told[:, :, None] - layer(tf.range(40)).numpy()).sum(axis=3), axis=2)
    assert set(left[:, 2]) == set(range(9))
    assert (-np.diff(left) == BYTES[[7, 8]]).all()


@pytest.mark.parametrize(
    ("text", "budget", "expected"),
    [
        ("one two six", {"budget_bytes": 11}, "one two six"),
        ("one two six", {"budget_bytes": 7}, "one two"),
        ("one two six", {"budget_bytes": 6}, "one"),
        ("one é", {"budget_bytes": 4}, "one"),
        ("北京下雨", {"budget_bytes": 8}, "北京"),
        ("one two six", {"budget_words": 2}, "one two"),
    ],
)
def test_what_outgrew_the_budget_is_cut_between_words(text, budget, expected):
    assert within_budget(tf.constant([text]), Decoding(**budget))[0].numpy().decode() == expected


def test_one_budget_replaces_the_other():
    assert Decoding(budget_bytes=75).replaced({"budget_words": 9}) == Decoding(budget_words=9)
    with pytest.raises(InputError, match="not both"):
        Decoding().replaced({"budget_words": 9, "budget_bytes": 75})
