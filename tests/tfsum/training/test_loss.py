import numpy as np
import pytest
import tensorflow as tf

from tfsum.layers.embedding import Classes
from tfsum.training import loss


@pytest.mark.parametrize(
    ("count", "chunk", "shifted"), [(50, 2**25, False), (50, 200, True), (1024, 3000, False)]
)
def test_the_fused_loss_and_its_gradients_equal_the_one_hot_formula(
    monkeypatch, count, chunk, shifted
):
    monkeypatch.setattr(loss, "CHUNK_LOGITS", chunk)
    rng = np.random.default_rng(0)
    hidden, rows, offsets = (
        tf.constant(rng.normal(size=shape), tf.float32)
        for shape in ((11, 8), (count, 8), (11, count))
    )
    labels = tf.constant([3, 3, *rng.integers(0, count, 8), count - 1], tf.int32)
    classes = Classes(rows, labels, offsets if shifted else None)

    def formula():
        log_p = tf.nn.log_softmax(hidden @ tf.transpose(rows) + offsets * shifted)
        wanted = tf.one_hot(labels, count, 0.9, 0.1 / (count - 1))
        return (
            tf.reduce_sum(wanted * (tf.math.log(wanted) - log_p)),
            -tf.reduce_sum(tf.one_hot(labels, count) * log_p),
        )

    def with_gradients(compute):
        with tf.GradientTape() as tape:
            tape.watch([hidden, rows])
            smoothed, plain = compute()
            scaled = 3 * smoothed
        return [smoothed, plain, *tape.gradient(scaled, [hidden, rows])]

    fused = tf.function(lambda: with_gradients(lambda: loss.smoothed_loss(hidden, classes, 0.1)))
    expected = with_gradients(formula)
    for ours, theirs in zip(fused(), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(loss.plain_loss(hidden, classes), expected[1], rtol=1e-5)


def test_a_hopeless_label_has_a_finite_loss_and_its_whole_gradient():
    hidden, classes = (
        tf.constant([[500.0]]),
        Classes(tf.constant([[1.0], [-1.0]]), tf.constant([1])),
    )
    with tf.GradientTape() as tape:
        tape.watch(hidden)
        smoothed, _ = loss.smoothed_loss(hidden, classes, 0.0)
    assert 80 < smoothed < 90
    assert tape.gradient(smoothed, hidden) == 2
    assert np.isnan(loss.smoothed_loss(hidden * np.nan, classes, 0.0)[0])
