"""Multi-head attention, with tf-models' variable shapes."""

import math
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.dropout import Dropout

MASKED = -1e9

KeysValues = tuple[tf.Tensor, tf.Tensor]  # Each [B, H, S, d/H].


class AttentionMap(keras.layers.Layer):
    """The half of attention that weighs: softmax(Q·Kᵀ / √(d/H)), without biases.

    Args:
        hidden_size: The width d.
        num_heads: The number of heads H.
        relative_distance: For self-attention, k in the relative positions of Shaw et al. (2018):
            key j gains R[clip(j - i, -k, k)] for query i, with one R for all heads. 0 is none.
    """

    def __init__(
        self,
        hidden_size: int,
        num_heads: int,
        relative_distance: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.hidden_size = hidden_size
        self.num_heads = num_heads
        self.relative_distance = relative_distance
        self._depth = hidden_size // num_heads
        self.query = self._kernel("query", (hidden_size, num_heads, self._depth))
        self.key = self._kernel("key", self.query.shape)
        if relative_distance:
            shape = (2 * relative_distance + 1, self._depth)
            self.relative_keys = self.add_weight(shape, "glorot_uniform", name="relative_keys")
        self.built = True

    def _kernel(self, name: str, shape: tuple[int, ...]) -> keras.Variable:
        limit = math.sqrt(3 / self.hidden_size)  # Glorot's, for a d by d matrix.
        return self.add_weight(shape, keras.initializers.RandomUniform(-limit, limit), name=name)

    def _project(self, x: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        """Multiplies [B, T, d] by a kernel."""
        matrix = tf.reshape(tf.cast(kernel.value, x.dtype), [self.hidden_size] * 2)
        product = tf.reshape(x, [-1, self.hidden_size]) @ matrix
        return tf.reshape(product, [tf.shape(x)[0], tf.shape(x)[1], self.hidden_size])

    def _split(self, x: tf.Tensor) -> tf.Tensor:
        """[B, T, d] to [B, H, T, d/H]."""
        shape = [tf.shape(x)[0], tf.shape(x)[1], self.num_heads, self._depth]
        return tf.transpose(tf.reshape(x, shape), [0, 2, 1, 3])

    def _merge(self, x: tf.Tensor) -> tf.Tensor:
        """[B, H, T, d/H] to [B, T, d]."""
        shape = [tf.shape(x)[0], tf.shape(x)[2], self.hidden_size]
        return tf.reshape(tf.transpose(x, [0, 2, 1, 3]), shape)

    def keys(self, source: tf.Tensor) -> tf.Tensor:
        return self._split(self._project(source, self.key))

    def weigh(
        self, x: tf.Tensor, keys: tf.Tensor, bias: tf.Tensor | None, places: tf.Tensor | None = None
    ) -> tf.Tensor:
        """The map [B, H, T, S] from `x` [B, T, d].

        `bias` is float32, and broadcasts to the map. Relative positions are taken between `places`
        [B, T], by default 0, 1, 2 and so on.
        """
        queries = self._split(self._project(x, self.query)) * self._depth**-0.5
        scores = tf.matmul(queries, keys, transpose_b=True)
        if self.relative_distance:
            if places is None:
                places = tf.broadcast_to(tf.range(tf.shape(x)[1]), tf.shape(x)[:2])
            scores += self._relative_scores(queries, places)
        scores = tf.cast(scores, tf.float32)
        return tf.cast(tf.nn.softmax(scores if bias is None else scores + bias), x.dtype)

    def _relative_scores(self, queries: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        limit = self.relative_distance
        distances = tf.clip_by_value(places[:, None, :] - places[:, :, None], -limit, limit) + limit
        each = tf.einsum("bhid,rd->birh", queries, tf.cast(self.relative_keys.value, queries.dtype))
        return tf.transpose(tf.gather(each, distances, axis=2, batch_dims=2), [0, 3, 1, 2])

    def call(self, x: tf.Tensor, bias: tf.Tensor, places: tf.Tensor | None = None) -> tf.Tensor:
        return self.weigh(x, self.keys(x), bias, places)

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "num_heads", "relative_distance")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


class Attention(AttentionMap):
    """Scaled dot-product attention (Vaswani et al., 2017).

    Keys and values are projected apart from the call, so that decoding can keep them. The
    arguments are `AttentionMap`'s, and `dropout`, the rate on the attention weights.
    """

    def __init__(
        self,
        hidden_size: int,
        num_heads: int,
        dropout: float,
        relative_distance: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(hidden_size, num_heads, relative_distance, **kwargs)
        self.dropout = dropout
        self._drop = Dropout(dropout, dtype=self.dtype_policy)
        self.value = self._kernel("value", self.query.shape)
        self.output_transform = self._kernel(
            "output_transform", (self.num_heads, self._depth, self.hidden_size)
        )

    def keys_values(self, source: tf.Tensor) -> KeysValues:
        return self.keys(source), self._split(self._project(source, self.value))

    def attend(
        self, x: tf.Tensor, source: KeysValues, bias: tf.Tensor | None, training: bool = False
    ) -> tf.Tensor:
        keys, values = source
        return self._mix(self.weigh(x, keys, bias), values, training)

    def _mix(self, weights: tf.Tensor, values: tf.Tensor, training: bool) -> tf.Tensor:
        mixed = self._merge(self._drop(weights, training=training) @ values)
        return self._project(mixed, self.output_transform)

    def call(  # type: ignore[override]
        self, x: tf.Tensor, source: tf.Tensor, bias: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        return self.attend(x, self.keys_values(source), bias, training)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dropout": self.dropout}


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
