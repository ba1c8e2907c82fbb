import numpy as np
import pytest
import tensorflow as tf

from tfsum.layers.embedding import Classes, Copying
from tfsum.training import loss


@pytest.mark.parametrize(
    ("count", "chunk", "shifted", "copies"),
    [
        (50, 2**25, False, False),
        (50, 200, True, False),
        (1024, 3000, False, False),
        (50, 200, True, True),
    ],
)
def test_the_fused_loss_and_its_gradients_equal_the_one_hot_formula(
    monkeypatch, count, chunk, shifted, copies
):
    monkeypatch.setattr(loss, "CHUNK_LOGITS", chunk)
    rng = np.random.default_rng(0)
    hidden, rows, offsets = (
        tf.constant(rng.normal(size=shape), tf.float32)
        for shape in ((11, 8), (count, 8), (11, count))
    )
    labels = tf.constant([3, 3, *rng.integers(0, count, 8), count - 1], tf.int32)
    gate, copied = tf.unstack(tf.constant(rng.random((2, 11)) * [[1], [0.01]], tf.float32))
    copying = Copying(gate, copied) if copies else None
    classes = Classes(rows, labels, tf.ones([11]), offsets if shifted else None, copying)
    inputs = [hidden, rows, *(copying or ())]

    def formula():
        log_p = tf.nn.log_softmax(hidden @ tf.transpose(rows) + offsets * shifted)
        wanted = tf.one_hot(labels, count, 0.9, 0.1 / (count - 1))
        generated = tf.reduce_sum(tf.one_hot(labels, count) * log_p, axis=1)
        mixed = tf.math.log(gate * tf.exp(generated) + copied) if copies else generated
        saved = (0.9 - 0.1 / (count - 1)) * tf.reduce_sum(mixed - generated)
        return tf.reduce_sum(wanted * (tf.math.log(wanted) - log_p)) - saved, -tf.reduce_sum(mixed)

    def with_gradients(compute):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            smoothed, plain = compute()
            scaled = 3 * smoothed
        return [smoothed, plain, *tape.gradient(scaled, inputs)]

    fused = tf.function(lambda: with_gradients(lambda: loss.smoothed_loss(hidden, classes, 0.1)))
    expected = with_gradients(formula)
    for ours, theirs in zip(fused(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(loss.plain_loss(hidden, classes), expected[1], rtol=1e-5)


def test_a_hopeless_label_has_a_finite_loss_and_its_whole_gradient():
    hidden, classes = (
        tf.constant([[500.0]]),
        Classes(tf.constant([[1.0], [-1.0]]), tf.constant([1]), tf.ones([1])),
    )
    with tf.GradientTape() as tape:
        tape.watch(hidden)
        smoothed, _ = loss.smoothed_loss(hidden, classes, 0.0)
    assert 80 < smoothed < 90
    assert tape.gradient(smoothed, hidden) == 2
    assert np.isnan(loss.smoothed_loss(hidden * np.nan, classes, 0.0)[0])
