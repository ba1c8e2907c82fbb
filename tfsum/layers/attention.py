"""Multi-head attention, with tf-models' variable shapes.

In shapes, B is the batch size, H the number of heads and d the hidden size. T and S are the padded
lengths of the queries and the keys, and N is the number of tokens without padding.
"""

import math
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers import steady
from tfsum.layers.cache import Cache, KeysValues
from tfsum.layers.dropout import Dropout
from tfsum.layers.layout import Layout, wide
from tfsum.layers.projection import Projection


class AttentionMap(keras.layers.Layer):
    """Computes the attention weights softmax(Q·Kᵀ / √(d/H)).

    Args:
        hidden_size: The width d.
        num_heads: The number of heads H.
        relative_distance: The limit k of self-attention's relative positions (Shaw et al., 2018).
            For query i, the learned vector R[clip(j - i, -k, k)] is added to key j. All heads
            share R. 0 turns this off.
        head_size: The width of a head, if it is not d/H.
        use_bias: Whether the projections have biases, which tf-models' lack.
    """

    def __init__(
        self,
        hidden_size: int,
        num_heads: int,
        relative_distance: int = 0,
        head_size: int | None = None,
        use_bias: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.hidden_size = hidden_size
        self.num_heads = num_heads
        self.relative_distance = relative_distance
        self.head_size = head_size or hidden_size // num_heads
        self.use_bias = use_bias
        self.query = self._kernel("query", (hidden_size, num_heads, self.head_size))
        self.key = self._kernel("key", self.query.shape)
        self.query_bias, self.key_bias = self._bias(), self._bias()
        self.to_queries = Projection(self.query, hidden_size, self.query_bias)
        self.to_keys = Projection(self.key, hidden_size, self.key_bias)
        if relative_distance:
            shape = (2 * relative_distance + 1, self.head_size)
            self.relative_keys = self.add_weight(shape, "glorot_uniform", name="relative_keys")
        self.built = True

    def _kernel(self, name: str, shape: tuple[int, ...]) -> keras.Variable:
        limit = math.sqrt(3 / self.hidden_size)  # Glorot's limit for a d by d matrix.
        return self.add_weight(shape, keras.initializers.RandomUniform(-limit, limit), name=name)

    def _bias(self, width: int = 0) -> keras.Variable | None:
        shape = (width or self.num_heads * self.head_size,)
        return self.add_weight(shape, "zeros") if self.use_bias else None

    def _heads(self, x: tf.Tensor, layout: Layout, *projections: Projection) -> list[tf.Tensor]:
        """Applies all `projections` to tokens [N, d] at once. Each result is [B, H, T, d/H]."""
        if self._is_steady:
            heads = (layout.split_heads(each(x), 1, self.num_heads)[0] for each in projections)
            return list(map(self._rounded, heads, projections))
        joined = Projection.jointly(projections, x)
        return layout.split_heads(joined, len(projections), self.num_heads)

    @property
    def _is_steady(self) -> bool:
        return bool(self.to_queries.int8)

    def _rounded(self, heads: tf.Tensor, projection: Projection) -> tf.Tensor:
        """Rounds keys and values for `steady`'s sums, once for all steps that attend to them."""
        if projection is self.to_queries:
            return heads
        return steady.vectors(heads) if projection is self.to_keys else steady.values(heads)

    def attention_weights(
        self,
        queries: tf.Tensor,
        keys: tf.Tensor,
        bias: tf.Tensor,
        places: tf.Tensor | None = None,
        is_transposed: bool = False,
    ) -> tf.Tensor:
        """Returns the attention weights, [B, H, T, S].

        `bias` is float32, and broadcasts to that shape. Relative distances are measured between the
        positions `places` [B, T], which default to 0, 1, 2 and so on. With `is_transposed`, the
        keys are [B, H, d/H, S].
        """
        queries *= self.head_size**-0.5
        if self._is_steady:
            queries = steady.vectors(queries)
        scores = tf.matmul(queries, keys, transpose_b=not is_transposed)
        if self.relative_distance:
            if places is None:
                size, _, length, _ = tf.unstack(tf.shape(queries))
                places = tf.broadcast_to(tf.range(length), [size, length])
            scores += self._relative_scores(queries, places)
        softmax = steady.softmax if self._is_steady else tf.nn.softmax
        return tf.cast(softmax(tf.cast(scores, tf.float32) + bias), queries.dtype)

    def _relative_scores(self, queries: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        limit, places = self.relative_distance, wide(places)
        distances = tf.clip_by_value(places[:, None, :] - places[:, :, None], -limit, limit) + limit
        keys = tf.cast(self.relative_keys.value, queries.dtype)
        each = tf.einsum(
            "bhid,rd->birh", queries, steady.vectors(keys) if self._is_steady else keys
        )
        return tf.transpose(tf.gather(each, distances, axis=2, batch_dims=2), [0, 3, 1, 2])

    def call(
        self, x: tf.Tensor, layout: Layout, bias: tf.Tensor, places: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Returns the self-attention weights [B, H, T, T] of the tokens `x` [N, d]."""
        queries, keys = self._heads(x, layout, self.to_queries, self.to_keys)
        return self.attention_weights(queries, keys, bias, places)

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "num_heads", "relative_distance", "head_size", "use_bias")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


class Attention(AttentionMap):
    """Scaled dot-product attention (Vaswani et al., 2017).

    `keys_values` projects the keys and values separately from `call`, so that decoding can reuse
    them. The layer takes the arguments of `AttentionMap`, and `dropout`, the dropout rate of the
    attention weights.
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
            "output_transform", (self.num_heads, self.head_size, self.hidden_size)
        )
        self.value_bias, self.output_bias = self._bias(), self._bias(hidden_size)
        self.to_values = Projection(self.value, hidden_size, self.value_bias)
        joined = num_heads * self.head_size
        self.to_output = Projection(self.output_transform, joined, self.output_bias)

    def keys_values(self, source: tf.Tensor, layout: Layout) -> KeysValues:
        """Returns the keys and the values of the source's tokens [N, d], each [B, H, S, d/H]."""
        keys, values = self._heads(source, layout, self.to_keys, self.to_values)
        return keys, values

    def _mix(
        self, weights: tf.Tensor, values: tf.Tensor, layout: Layout, training: bool
    ) -> tf.Tensor:
        mixed = layout.merge_heads(self._drop(weights, training=training) @ values)
        return self._output(mixed)

    def _output(self, mixed: tf.Tensor) -> tf.Tensor:
        """Joins the heads' outputs, whose last axes are the heads', and projects them to [N, d]."""
        return self.to_output(tf.reshape(mixed, [-1, self.to_output.inputs]))

    def call(  # type: ignore[override]
        self,
        x: tf.Tensor,
        layout: Layout,
        source: KeysValues,
        bias: tf.Tensor,
        training: bool = False,
    ) -> tf.Tensor:
        """Attends from the tokens `x` [N, d] to the source's keys and values. Returns [N, d]."""
        (queries,) = self._heads(x, layout, self.to_queries)
        return self._mix(
            self.attention_weights(queries, source[0], bias), source[1], layout, training
        )

    def step(self, x: tf.Tensor, source: KeysValues, bias: tf.Tensor) -> tf.Tensor:
        """Attends to each source from one position of its K hypotheses, `x` [B·K, d].

        The hypotheses are treated as K queries, so they share their source's keys and values. The
        keys are transposed, as `Memory.for_steps` leaves them.
        """
        shape = [tf.shape(bias)[0], -1, self.num_heads, self.head_size]
        queries = tf.transpose(tf.reshape(self.to_queries(x), shape), [0, 2, 1, 3])
        weights = self.attention_weights(queries, source[0], bias, is_transposed=True)
        return self._output(tf.transpose(weights @ source[1], [0, 2, 1, 3]))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dropout": self.dropout}


class SelfAttention(Attention):
    """Attention from a sequence to itself."""

    def call(  # type: ignore[override]
        self, x: tf.Tensor, layout: Layout, bias: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        queries, keys, values = self._heads(
            x, layout, self.to_queries, self.to_keys, self.to_values
        )
        return self._mix(self.attention_weights(queries, keys, bias), values, layout, training)

    def extend(
        self, x: tf.Tensor, cache: Cache, bias: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, KeysValues]:
        """Attends from the next position of R hypotheses, `x` [R, d], to themselves.

        `cache` has only this layer. `bias` [positions, R·H, 1] is added to the scores. With only
        one query per hypothesis, elementwise products and sums are faster than batched matrix
        products.

        Returns:
            The outputs [R, d], and the keys and values to store.
        """
        query, key, value = self.to_queries(x), self.to_keys(x), self.to_values(x)
        stored, (keys, values) = zip(
            *map(cache.extended, cache.layers[0], (key, value)), strict=True
        )
        by_head = [tf.shape(keys)[0], -1, self.head_size]
        products = tf.reshape(keys * (query * self.head_size**-0.5), by_head)
        scores = tf.reduce_sum(tf.cast(products, tf.float32), axis=2, keepdims=True)
        if bias is not None:
            scores += bias
        weights = (
            steady.applied(_softmax_down, scores) if self._is_steady else _softmax_down(scores)
        )
        weights = tf.cast(weights, x.dtype)
        mixed = tf.reduce_sum(weights * tf.reshape(values, by_head), axis=0)
        return self._output(mixed), stored


def _softmax_down(scores: tf.Tensor) -> tf.Tensor:
    """Returns the softmax over the first axis."""
    weights = tf.exp(scores - tf.reduce_max(scores, axis=0))
    return weights / tf.reduce_sum(weights, axis=0)
