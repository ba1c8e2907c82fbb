"""BART's encoder and decoder (Lewis et al., 2020).

They differ from the base stacks in their learned positions, biases and GELU, and normalize after
each layer instead of before it.
"""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.cache import Cache
from tfsum.layers.feed_forward import FeedForwardNetwork
from tfsum.layers.layout import Layout
from tfsum.layers.normalization import LayerNormalization
from tfsum.layers.stacks import DecoderStack, EncoderStack, Memory, PrePostProcessingWrapper, Stack
from tfsum.models.bart.settings import BartSettings

_EPSILON = 1e-5
_UNUSED_POSITIONS = 2


class PostNormWrapper(PrePostProcessingWrapper):
    """Wraps a layer in a post-norm residual block: layer_norm(x + dropout(layer(x, ...)))."""

    def before(self, x: tf.Tensor) -> tf.Tensor:
        return x

    def after(self, summed: tf.Tensor) -> tf.Tensor:
        return self.layer_norm(summed)


class _BartStack(Stack):
    """A post-norm stack that adds its own positions to its input, and normalizes the sum."""

    settings_class = BartSettings
    wrapper_class = PostNormWrapper
    has_attention_biases = True
    _settings: BartSettings

    def __init__(self, settings: BartSettings, **kwargs: Any) -> None:
        super().__init__(settings, **kwargs)
        shape = (_UNUSED_POSITIONS + settings.positions, settings.hidden_size)
        self.position_table = self.add_weight(shape, "zeros", autocast=False, name="positions")
        self.input_normalization = self.make_normalization()

    def make_normalization(self) -> LayerNormalization:
        return LayerNormalization(self._settings.hidden_size, _EPSILON, dtype=self.dtype_policy)

    def make_output_normalization(self) -> keras.layers.Layer:
        return keras.layers.Identity(dtype=self.dtype_policy)

    def make_feed_forward(self) -> PrePostProcessingWrapper:
        settings = self._settings
        sizes = settings.hidden_size, settings.filter_size
        network = FeedForwardNetwork(*sizes, settings.relu_dropout, "gelu", dtype=self.dtype_policy)
        return PostNormWrapper(network, settings, self.make_normalization())

    def learned_positions(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.position_table.value)[_UNUSED_POSITIONS:]

    def _placed(self, x: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
        """Adds positions to embeddings that the base model has scaled by √d.

        A summary that outgrows the table keeps its last position.
        """
        settings = self._settings
        if not settings.scaled:
            x *= settings.hidden_size**-0.5
        positions = tf.gather(self.learned_positions(), tf.minimum(places, settings.positions - 1))
        return self.input_normalization(x + tf.cast(positions, x.dtype))


class BartEncoder(_BartStack, EncoderStack):
    """BART's encoder."""

    def call(self, x: tf.Tensor, layout: Layout, training: bool = False) -> tf.Tensor:
        return super().call(self._placed(x, layout.position), layout, training)


class BartDecoder(_BartStack, DecoderStack):
    """BART's decoder."""

    def last_normalization(self) -> keras.layers.Layer:
        return self.layers[-1][-1].layer_norm

    def call(
        self, x: tf.Tensor, layout: Layout, memory: Memory, training: bool = False
    ) -> tf.Tensor:
        return super().call(self._placed(x, layout.position), layout, memory, training)

    def step(self, x: tf.Tensor, memory: Memory, cache: Cache) -> tuple[tf.Tensor, Cache]:
        return super().step(self._placed(x, cache.length[None]), memory, cache)
