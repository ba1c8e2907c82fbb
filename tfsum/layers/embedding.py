"""The embedding table, which is also the softmax's weights, and sinusoidal positions."""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf


class Copying(NamedTuple):
    """A label's probability is gate · its softmax + copied. Both are float32 [N]."""

    gate: tf.Tensor
    copied: tf.Tensor


class Classes(NamedTuple):
    """What N tokens choose among: their logits are h · rowsᵀ + offsets.

    Attributes:
        rows: [classes, d].
        labels: [N]: the right class of each token.
        offsets: float32 [N, classes], without a gradient, or None.
        copying: None in a model that doesn't copy.
    """

    rows: tf.Tensor
    labels: tf.Tensor
    offsets: tf.Tensor | None = None
    copying: Copying | None = None


class EmbeddingSharedWeights(keras.layers.Layer):
    """Maps ids to √d · E[id], and lends its rows to the softmax.

    Args:
        vocab_size: The number of rows.
        hidden_size: The model's width d, which sets the scale.
        width: The width of a row, if it is not d.
        lazy: Whether training touches only some rows at a step. TensorFlow then copies the table
            whenever all of it is read.
    """

    def __init__(
        self,
        vocab_size: int,
        hidden_size: int,
        width: int | None = None,
        lazy: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.hidden_size = hidden_size
        self.width = width
        self.lazy = lazy
        self.table = self.add_weight(
            shape=(vocab_size, width or hidden_size),
            initializer=keras.initializers.RandomNormal(stddev=hidden_size**-0.5),
            autocast=False,
            name="table",
        )
        self.built = True

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Gathers before casting, so that the gradient holds these rows alone."""
        table = self.table.value if self.lazy else tf.convert_to_tensor(self.table.value)
        return tf.cast(tf.gather(table, ids), self.compute_dtype)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return self.rows(ids) * self.hidden_size**0.5

    def all_rows(self) -> tf.Tensor:
        return tf.cast(tf.convert_to_tensor(self.table.value), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        names = ("vocab_size", "hidden_size", "width", "lazy")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def sinusoids(positions: tf.Tensor, hidden_size: int) -> tf.Tensor:
    """[T] to float32 [T, d]: all the sines, then all the cosines."""
    half = hidden_size // 2
    frequencies = tf.exp(tf.range(half, dtype=tf.float32) * -(math.log(1e4) / (half - 1)))
    angles = tf.cast(positions, tf.float32)[:, None] * frequencies
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)
