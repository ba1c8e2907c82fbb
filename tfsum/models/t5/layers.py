"""T5's encoder and decoder (Raffel et al., 2020).

They differ from the base stacks in their normalization, positions and feed-forward network.
"""

import functools
import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfsum.layers.dropout import Dropout
from tfsum.layers.gradients import custom_gradient
from tfsum.layers.normalization import RmsNormalization
from tfsum.layers.projection import Dense
from tfsum.layers.stacks import DecoderStack, EncoderStack, PrePostProcessingWrapper, Stack
from tfsum.models.t5.settings import T5Settings

# GELU's tanh form is x · sigmoid(_LINEAR · x + _CUBIC · x³).
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR


class RelativeBias(keras.layers.Layer):
    """A learned attention bias for each head, chosen by how far a key lies after its query.

    Distances are grouped in buckets. In each direction, half of the buckets hold one distance each.
    The other buckets widen logarithmically, and the last holds every distance from `max_distance`
    on.

    Args:
        num_heads: The number of heads H.
        buckets: The number of buckets, for both directions together.
        max_distance: All distances from this one on share a bucket.
        causal: Whether keys never lie after their queries, so that one direction gets all buckets.
    """

    def __init__(
        self, num_heads: int, buckets: int, max_distance: int, causal: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.num_heads = num_heads
        self.buckets = buckets
        self.max_distance = max_distance
        self.causal = causal
        self.table = self.add_weight((buckets, num_heads), "zeros", autocast=False, name="table")
        self.built = True

    def call(self, distances: tf.Tensor) -> tf.Tensor:
        """Returns each head's bias for distances of any shape, as float32 [..., H]."""
        limit = self.max_distance
        # The lookup is written as a matrix product, so that the table's gradient is a dense tensor.
        by_distance = tf.one_hot(self._bucket_of_each(), self.buckets) @ self.table.value
        return tf.gather(by_distance, tf.clip_by_value(distances, -limit, limit) + limit)

    def _bucket_of_each(self) -> np.ndarray:
        """Returns the bucket of each distance from -max_distance to max_distance."""
        signed = np.arange(-self.max_distance, self.max_distance + 1)
        count = self.buckets if self.causal else self.buckets // 2
        size, exact = np.maximum(-signed, 0) if self.causal else np.abs(signed), count // 2
        share = np.log(np.maximum(size, 1) / exact) / np.log(self.max_distance / exact)
        # The small term keeps a distance at a bucket's very edge from being rounded out of it.
        wide = np.minimum(exact + (share * (count - exact) + 1e-6).astype(int), count - 1)
        return np.where(size < exact, size, wide) + count * (signed > 0) * (not self.causal)

    def get_config(self) -> dict[str, Any]:
        names = ("num_heads", "buckets", "max_distance", "causal")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


class T5FeedForward(keras.layers.Layer):
    """T5's feed-forward network, which has no biases.

    Args:
        hidden_size: The width of the input and the output.
        filter_size: The width of the inner layer.
        dropout: The rate of the dropout on the inner layer.
        gated: Whether it has the gated GELU of T5 v1.1 (Shazeer, 2020) in place of a ReLU.
    """

    def __init__(
        self, hidden_size: int, filter_size: int, dropout: float, gated: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_size = hidden_size
        self.filter_size = filter_size
        self.dropout = dropout
        self.gated = gated
        dense = functools.partial(Dense, use_bias=False, dtype=self.dtype_policy)
        if gated:
            self.gate_layer = dense(hidden_size, filter_size)
        self.filter_layer = dense(hidden_size, filter_size)
        self.output_layer = dense(filter_size, hidden_size)
        self._drop = Dropout(dropout, dtype=self.dtype_policy)
        self.built = True

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        inner = self.filter_layer(x)
        inner = inner * _gelu(self.gate_layer(x)) if self.gated else tf.nn.relu(inner)
        return self.output_layer(self._drop(inner, training=training))

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "filter_size", "dropout", "gated")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@custom_gradient
def _gelu(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """Computes `tf.nn.gelu(x, approximate=True)` in half as many passes over x."""
    squared = tf.square(x)
    share = tf.sigmoid(x * (_LINEAR + _CUBIC * squared))
    y = x * share
    return (
        y,
        lambda upstream: upstream * (share + (y - y * share) * (_LINEAR + 3 * _CUBIC * squared)),
    )


class _T5Stack(Stack):
    """A stack with T5's normalization and feed-forward, and one relative bias for all layers."""

    settings_class = T5Settings
    _settings: T5Settings
    causal: bool

    def __init__(self, settings: T5Settings, **kwargs: Any) -> None:
        super().__init__(settings, **kwargs)
        self.relative_bias = RelativeBias(
            settings.num_heads, settings.buckets, settings.max_distance, self.causal
        )

    def make_normalization(self) -> RmsNormalization:
        settings = self._settings
        return RmsNormalization(settings.hidden_size, settings.epsilon, dtype=self.dtype_policy)

    def make_feed_forward(self) -> PrePostProcessingWrapper:
        settings = self._settings
        network = T5FeedForward(
            settings.hidden_size,
            settings.filter_size,
            settings.relu_dropout,
            settings.gated,
            dtype=self.dtype_policy,
        )
        return PrePostProcessingWrapper(network, settings, self.make_normalization())

    def position_bias(self, distances: tf.Tensor) -> tf.Tensor:
        return self.relative_bias(distances)


class T5Encoder(_T5Stack, EncoderStack):
    """T5's encoder, whose relative bias covers both directions."""

    causal = False


class T5Decoder(_T5Stack, DecoderStack):
    """T5's decoder, whose relative bias covers only earlier positions."""

    causal = True
