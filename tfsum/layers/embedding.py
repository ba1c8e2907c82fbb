"""The embedding table, which is also the softmax's weights, and sinusoidal positions.

In shapes, N is the number of target tokens without padding, and d is the hidden size.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfsum.layers.layout import Layout
from tfsum.layers.room import Room


class Copying(NamedTuple):
    """The pointer's part in each label's probability, which is gate · softmax[label] + copied.

    Both fields are float32 [N].
    """

    gate: tf.Tensor
    copied: tf.Tensor


class Classes(NamedTuple):
    """The classes that N tokens are predicted among. A state h has logits h · rowsᵀ + offsets.

    Attributes:
        rows: The output embedding of each class, [classes, d].
        labels: The right class of each token, [N].
        is_real: 1 for a token that counts and 0 for a filler, float32 [N].
        offsets: Corrections to the logits, float32 [N, classes] without a gradient, or None.
        copying: The pointer's probabilities, or None if the model doesn't copy.
        is_class: Whether each row is a class, and not zeros that pad them, or None if all are.
    """

    rows: tf.Tensor
    labels: tf.Tensor
    is_real: tf.Tensor
    offsets: tf.Tensor | None = None
    copying: Copying | None = None
    is_class: tf.Tensor | None = None


class EmbeddingSharedWeights(keras.layers.Layer):
    """Embeds each id as √d times its row of a table. The softmax uses the same rows.

    Args:
        vocab_size: The number of rows.
        hidden_size: The model's width d, which sets the scale.
        width: The width of a row, if it is not d.
        lazy: Whether training touches only some rows at a step. TensorFlow then copies the table
            whenever all of it is read.

    Attributes:
        int8: The rows that take the table's place once the model is quantized.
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
        self.int8: Any = None
        self.table = self.add_weight(
            shape=(vocab_size, width or hidden_size),
            initializer=keras.initializers.RandomNormal(stddev=hidden_size**-0.5),
            autocast=False,
            name="table",
        )
        self.built = True

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the unscaled rows of `ids`.

        It gathers before it casts, so that a lazy table's gradient holds only these rows.
        """
        if self.int8:
            return self.int8.rows(ids)
        table = self.table.value if self.lazy else tf.convert_to_tensor(self.table.value)
        return tf.cast(tf.gather(table, ids), self.compute_dtype)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return self.rows(ids) * self.hidden_size**0.5

    def all_rows(self) -> tf.Tensor:
        return tf.cast(tf.convert_to_tensor(self.table.value), self.compute_dtype)

    def all_classes(self, target: tf.Tensor, layout: Layout) -> Classes:
        """Returns the whole vocabulary as the softmax's classes for the ids `target` [B, T]."""
        return Classes(self.all_rows(), layout.pick(target), layout.is_real())

    def observe(self, batches: tf.data.Dataset) -> None:
        """Takes any statistics that `training_classes` needs from one epoch of batches."""

    def arrange(self, source: tf.Tensor, target: tf.Tensor, room: Room) -> dict[str, Any]:
        """Returns the further entries of a batch that `training_classes` needs."""
        return {}

    def training_classes(self, batch: Mapping[str, Any], layout: Layout) -> Classes:
        return self.all_classes(batch["target"], layout)

    def get_config(self) -> dict[str, Any]:
        names = ("vocab_size", "hidden_size", "width", "lazy")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def sinusoids(positions: tf.Tensor, hidden_size: int) -> tf.Tensor:
    """Encodes positions [N] as float32 [N, d], with all the sines before all the cosines."""
    half = hidden_size // 2
    frequencies = tf.exp(tf.range(half, dtype=tf.float32) * -(math.log(1e4) / (half - 1)))
    angles = tf.cast(positions, tf.float32)[:, None] * frequencies
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)
