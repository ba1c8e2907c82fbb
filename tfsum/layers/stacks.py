"""The encoder and decoder stacks of the pre-norm Transformer.

They work on a batch's N tokens without padding, [N, d], where d is the hidden size. H is the number
of heads.
"""

import dataclasses
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from tfsum.layers.attention import Attention, SelfAttention
from tfsum.layers.cache import Cache, KeysValues
from tfsum.layers.dropout import Dropout
from tfsum.layers.feed_forward import FeedForwardNetwork
from tfsum.layers.layout import Layout
from tfsum.layers.normalization import LayerNormalization
from tfsum.layers.sharing import Layer, SharedTraces
from tfsum.settings.model import ModelSettings


class Memory(NamedTuple):
    """The encoder's output, in the form that the decoder attends to.

    Attributes:
        layers: The source's keys and values for each decoder layer.
        bias: The attention bias that hides the source's padding.
        pointer: The pointer's keys, or an empty list if the model doesn't copy.
    """

    layers: list[KeysValues]
    bias: tf.Tensor
    pointer: list[tf.Tensor]

    def for_steps(self) -> "Memory":
        """Transposes the keys, which saves a third of each decoding step's product with them."""
        layers = [(tf.linalg.matrix_transpose(keys), values) for keys, values in self.layers]
        return self._replace(layers=layers)


class PrePostProcessingWrapper(keras.layers.Layer):
    """Wraps a layer in a pre-norm residual block: x + dropout(layer(layer_norm(x), ...)).

    If `norm` is given, it replaces the layer normalization.
    """

    def __init__(
        self,
        layer: keras.layers.Layer,
        settings: ModelSettings,
        norm: keras.layers.Layer | None = None,
    ) -> None:
        super().__init__(dtype=layer.dtype_policy, autocast=False)
        self.layer = layer
        self.layer_norm = norm or LayerNormalization(settings.hidden_size, dtype=self.dtype_policy)
        self._drop = Dropout(settings.dropout, dtype=self.dtype_policy)
        self.built = True

    def call(self, x: tf.Tensor, *args: Any, training: bool = False) -> tf.Tensor:
        y = self.layer(self.before(x), *args, training=training)
        return self.after(x + self._drop(y, training=training))

    def before(self, x: tf.Tensor) -> tf.Tensor:
        """Returns the layer's input."""
        return self.layer_norm(x)

    def after(self, summed: tf.Tensor) -> tf.Tensor:
        """Returns the block's output, given the sum of its input and the layer's output."""
        return summed


def make_feed_forward(
    settings: ModelSettings, policy: keras.DTypePolicy
) -> PrePostProcessingWrapper:
    sizes = settings.hidden_size, settings.filter_size
    network = FeedForwardNetwork(*sizes, settings.relu_dropout, dtype=policy)
    return PrePostProcessingWrapper(network, settings)


class Stack(keras.layers.Layer):
    """A stack of `depth` layers, each built by `make_layer`, followed by a normalization."""

    settings_class = ModelSettings
    wrapper_class = PrePostProcessingWrapper
    has_attention_biases = False

    def __init__(self, settings: ModelSettings, depth: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self._settings, self._shared = settings, SharedTraces()
        self.layers = [self.make_layer() for _ in range(depth)]
        self.output_normalization = self.make_output_normalization()
        self.built = True

    def make_layer(self) -> Any:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self._settings)
        return {"settings": settings, "name": self.name, "dtype": self.dtype_policy.name}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "settings": cls.settings_class(**config["settings"])})

    def make_normalization(self) -> keras.layers.Layer:
        return LayerNormalization(self._settings.hidden_size, dtype=self.dtype_policy)

    def make_output_normalization(self) -> keras.layers.Layer:
        return self.make_normalization()

    def make_feed_forward(self) -> PrePostProcessingWrapper:
        return make_feed_forward(self._settings, self.dtype_policy)

    def position_bias(self, distances: tf.Tensor) -> tf.Tensor | None:
        """Returns self-attention's bias [..., H] for keys `distances` after their queries.

        The base stack has no such bias, and returns None.
        """
        return None

    def _with_positions(self, mask: tf.Tensor, layout: Layout) -> tf.Tensor:
        bias = self.position_bias(layout.distances())
        return mask if bias is None else mask + tf.transpose(bias, [2, 0, 1])

    def _attention(
        self, kind: type[Attention], relative_distance: int = 0
    ) -> PrePostProcessingWrapper:
        settings = self._settings
        layer = kind(
            settings.hidden_size,
            settings.num_heads,
            settings.attention_dropout,
            relative_distance,
            head_size=settings.head_size,
            use_bias=self.has_attention_biases,
            dtype=self.dtype_policy,
        )
        return self.wrapper_class(layer, settings, self.make_normalization())


class EncoderStack(Stack):
    """The encoder. Each layer has self-attention and a feed-forward network."""

    def __init__(self, settings: ModelSettings, **kwargs: Any) -> None:
        super().__init__(settings, settings.encoder_layers, **kwargs)

    def make_layer(self) -> list[PrePostProcessingWrapper]:
        attention = self._attention(SelfAttention, self._settings.relative_distance)
        return [attention, self.make_feed_forward()]

    def call(self, x: tf.Tensor, layout: Layout, training: bool = False) -> tf.Tensor:
        bias = self._with_positions(layout.padding_bias(), layout)
        for layer in self.layers:
            x = self._shared(_encoded, layer, x, layout, bias, training=training)
        return self.output_normalization(x)


def _encoded(layer: Layer, x: tf.Tensor, layout: Layout, bias: tf.Tensor, training: bool) -> Any:
    self_attention, feed_forward = layer
    return feed_forward(self_attention(x, layout, bias, training=training), training=training)


class DecoderStack(Stack):
    """The decoder. Each layer has causal self-attention, cross-attention and a feed-forward net."""

    def __init__(self, settings: ModelSettings, **kwargs: Any) -> None:
        super().__init__(settings, settings.decoder_layers, **kwargs)

    def make_layer(self) -> list[PrePostProcessingWrapper]:
        attentions = [self._attention(kind) for kind in (SelfAttention, Attention)]
        return [*attentions, self.make_feed_forward()]

    def last_normalization(self) -> keras.layers.Layer:
        """Returns the normalization whose output the decoder returns."""
        return self.output_normalization

    def project_memory(self, encoded: tf.Tensor, layout: Layout) -> Memory:
        """Projects the encoder's output once, for all steps and beams."""
        layers = [self._shared(_keys_values, [x[1].layer], encoded, layout) for x in self.layers]
        return Memory(layers, layout.padding_bias(), [])

    def call(
        self, x: tf.Tensor, layout: Layout, memory: Memory, training: bool = False
    ) -> tf.Tensor:
        bias = self._with_positions(layout.causal_bias(), layout)
        for layer, source in zip(self.layers, memory.layers, strict=True):
            x = self._shared(
                _decoded, layer, x, layout, bias, source, memory.bias, training=training
            )
        return self.output_normalization(x)

    def step(self, x: tf.Tensor, memory: Memory, cache: Cache) -> tuple[tf.Tensor, Cache]:
        """Decodes one position of K hypotheses for each of B sources.

        Args:
            x: The inputs, [B·K, d].
            memory: The result of `Memory.for_steps`.
            cache: The keys and values of the earlier positions.

        Returns:
            The outputs [B·K, d], and the cache with this position added.
        """
        stored, bias = [], self.position_bias(cache.distances())
        bias = cache.masked(bias if bias is None else tf.tile(bias, [1, tf.shape(x)[0]])[..., None])
        for layer, source, past in zip(self.layers, memory.layers, cache.layers, strict=True):
            own = cache._replace(layers=[past])
            x, past = self._shared(_stepped, layer, x, own, bias, source, memory.bias)
            stored.append(past)
        return self.output_normalization(x), cache.advanced(stored)


def _keys_values(layer: Layer, encoded: tf.Tensor, layout: Layout) -> KeysValues:
    return layer[0].keys_values(encoded, layout)


def _decoded(
    layer: Layer, x: tf.Tensor, layout: Layout, bias: tf.Tensor, *source: Any, training: bool
) -> tf.Tensor:
    own, other, feed_forward = layer
    x = other(own(x, layout, bias, training=training), layout, *source, training=training)
    return feed_forward(x, training=training)


def _stepped(
    layer: Layer, x: tf.Tensor, cache: Cache, bias: tf.Tensor | None, *source: Any
) -> tuple[tf.Tensor, KeysValues]:
    own, other, feed_forward = layer
    attended, stored = own.layer.extend(own.before(x), cache, bias)
    x = own.after(x + attended)
    return feed_forward(other.after(x + other.layer.step(other.before(x), *source))), stored
