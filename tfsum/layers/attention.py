"""Multi-head attention, with tf-models' variable shapes."""

import math
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.dropout import Dropout

MASKED = -1e9

KeysValues = tuple[tf.Tensor, tf.Tensor]  # Each [B, H, S, d/H].


class Attention(keras.layers.Layer):
    """Scaled dot-product attention without biases (Vaswani et al., 2017).

    Keys and values are projected apart from the call, so that decoding can keep them.

    Args:
        hidden_size: The width d.
        num_heads: The number of heads H.
        dropout: The rate on the attention weights.
    """

    def __init__(self, hidden_size: int, num_heads: int, dropout: float, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.hidden_size = hidden_size
        self.num_heads = num_heads
        self.dropout = dropout
        self._depth = hidden_size // num_heads
        self._drop = Dropout(dropout, dtype=self.dtype_policy)
        limit = math.sqrt(3 / hidden_size)  # Glorot's, for a d by d matrix.
        inward, outward = (
            (hidden_size, num_heads, self._depth),
            (num_heads, self._depth, hidden_size),
        )
        self.query, self.key, self.value, self.output_transform = (
            self.add_weight(
                shape=outward if name == "output_transform" else inward,
                initializer=keras.initializers.RandomUniform(-limit, limit),
                name=name,
            )
            for name in ("query", "key", "value", "output_transform")
        )
        self.built = True

    def _project(self, x: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        """Multiplies the last d values of `x` by a kernel: [N, d]."""
        matrix = tf.reshape(tf.cast(kernel.value, x.dtype), [self.hidden_size] * 2)
        return tf.reshape(x, [-1, self.hidden_size]) @ matrix

    def _heads(self, x: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        """[B, T, d] to [B, H, T, d/H]."""
        shape = [tf.shape(x)[0], tf.shape(x)[1], self.num_heads, self._depth]
        return tf.transpose(tf.reshape(self._project(x, kernel), shape), [0, 2, 1, 3])

    def keys_values(self, source: tf.Tensor) -> KeysValues:
        return self._heads(source, self.key), self._heads(source, self.value)

    def attend(
        self, x: tf.Tensor, source: KeysValues, bias: tf.Tensor | None, training: bool = False
    ) -> tf.Tensor:
        """Attends from `x` [B, T, d]. `bias` is float32, and broadcasts to [B, H, T, S]."""
        keys, values = source
        queries = self._heads(x, self.query) * self._depth**-0.5
        scores = tf.cast(tf.matmul(queries, keys, transpose_b=True), tf.float32)
        weights = tf.cast(tf.nn.softmax(scores if bias is None else scores + bias), x.dtype)
        mixed = self._drop(weights, training=training) @ values  # [B, H, T, d/H]
        output = self._project(tf.transpose(mixed, [0, 2, 1, 3]), self.output_transform)
        return tf.reshape(output, [tf.shape(x)[0], tf.shape(x)[1], self.hidden_size])

    def call(
        self, x: tf.Tensor, source: tf.Tensor, bias: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        return self.attend(x, self.keys_values(source), bias, training)

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "num_heads", "dropout")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


class SelfAttention(Attention):
    """Attention from a sequence to itself."""

    def call(self, x: tf.Tensor, bias: tf.Tensor, training: bool = False) -> tf.Tensor:  # type: ignore[override]
        return self.attend(x, self.keys_values(x), bias, training)


def padding_bias(ids: tf.Tensor) -> tf.Tensor:
    """[B, S] to [B, 1, 1, S]: hides id 0."""
    return tf.where(ids == 0, MASKED, 0.0)[:, None, None, :]


def causal_bias(length: tf.Tensor) -> tf.Tensor:
    """[T, T]: hides later positions."""
    return tf.where(tf.range(length) > tf.range(length)[:, None], MASKED, 0.0)
