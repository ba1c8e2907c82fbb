"""tf-models' label-smoothed cross-entropy, without its dense one-hot labels."""

from typing import Any

import tensorflow as tf


def smoothed_loss(
    logits: tf.Tensor, labels: tf.Tensor, smoothing: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the loss and the plain cross-entropy, each summed over the N tokens.

    The loss is the cross-entropy against 1 - smoothing on the label and an equal share of
    `smoothing` on every other class, less that distribution's entropy. Only it has a gradient.

    Args:
        logits: float32 [N, classes].
        labels: int32 [N].
        smoothing: From 0 to below 1.
    """
    low = smoothing / tf.cast(tf.shape(logits)[1] - 1, tf.float32)
    entropy = -tf.math.xlogy(1 - smoothing, 1 - smoothing) - tf.math.xlogy(smoothing, low)
    at_labels = tf.stack([tf.range(tf.size(labels)), labels], axis=1)

    # Automatic differentiation would make four more arrays of the logits' size.
    @tf.custom_gradient
    def compute(logits: tf.Tensor) -> tuple[Any, Any]:
        plain, softmax_less_one_hot = tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(
            features=logits, labels=labels
        )
        label_logits = tf.gather_nd(logits, at_labels)
        shift = (smoothing + low) * label_logits - low * tf.reduce_sum(logits, axis=1)

        def gradient(upstream: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            extra = tf.fill(tf.shape(labels), smoothing + low)
            return tf.tensor_scatter_nd_add(softmax_less_one_hot - low, at_labels, extra) * upstream

        return (tf.reduce_sum(plain + shift - entropy), tf.reduce_sum(plain)), gradient

    return tuple(compute(logits))
