"""The embedding table, which is also the softmax's weights, and sinusoidal positions."""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


class EmbeddingSharedWeights(keras.layers.Layer):
    """Maps ids to √d · E[id], and hidden states to logits h · Eᵀ.

    Args:
        vocab_size: The number of rows.
        hidden_size: The model's width d, which sets the scale.
        width: The width of a row, if it is not d.
    """

    def __init__(
        self, vocab_size: int, hidden_size: int, width: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.hidden_size = hidden_size
        self.width = width
        self.table = self.add_weight(
            shape=(vocab_size, width or hidden_size),
            initializer=keras.initializers.RandomNormal(stddev=hidden_size**-0.5),
            autocast=False,
            name="table",
        )
        self.built = True

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Gathers before casting, so that the gradient holds these rows alone."""
        return tf.cast(tf.gather(self.table.value, ids), self.compute_dtype)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return self.rows(ids) * self.hidden_size**0.5

    def output_layer(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """Returns the map from hidden states [..., d] to float32 logits [..., V].

        Make it outside a loop: TensorFlow copies a table that is gathered from at each read.
        """
        table = tf.cast(tf.convert_to_tensor(self.table.value), self.compute_dtype)

        def logits(hidden: tf.Tensor) -> tf.Tensor:
            flat = tf.matmul(tf.reshape(hidden, [-1, table.shape[1]]), table, transpose_b=True)
            outer = tf.unstack(tf.shape(hidden), hidden.shape.rank)[:-1]
            return tf.reshape(tf.cast(flat, tf.float32), [*outer, self.vocab_size])

        return logits

    def get_config(self) -> dict[str, Any]:
        names = ("vocab_size", "hidden_size", "width")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def sinusoids(positions: tf.Tensor, hidden_size: int) -> tf.Tensor:
    """[T] to float32 [T, d]: all the sines, then all the cosines."""
    half = hidden_size // 2
    frequencies = tf.exp(tf.range(half, dtype=tf.float32) * -(math.log(1e4) / (half - 1)))
    angles = tf.cast(positions, tf.float32)[:, None] * frequencies
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)
