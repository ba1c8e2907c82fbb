"""The base of every model: tf-models' Transformer, for Keras 3."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from tfsum.layers.attention import KeysValues
from tfsum.layers.dropout import Dropout
from tfsum.layers.embedding import Classes, EmbeddingSharedWeights, sinusoids
from tfsum.layers.layout import Layout
from tfsum.layers.stacks import DecoderStack, EncoderStack, Memory, Stack
from tfsum.settings.model import ModelSettings

# int32 [B, length] by name, padded with 0: "source", the model's features, and "target".
Batch = Mapping[str, tf.Tensor]


class Transformer(keras.Model):
    """`official.legacy.transformer.Transformer`, with its structure and variable shapes.

    One table serves the source, the target and the softmax. A subclass changes what it must of
    `make_embedding`, `make_encoder`, `embed_source`, `encode` and `training_classes`. Between
    them, a side of the batch is its N tokens without padding, [N, d].

    Args:
        settings: The model's size.
        sizes: The number of `words`, `subwords` and `tags` in the data.

    Attributes:
        unit: Whether the ids are `words` or `subwords`.
        features: What else the batch must hold of each source.
        without_momentum: The names of tables that `LazyAdam` is to update without momentum.
    """

    unit = "subwords"
    features: tuple[str, ...] = ()
    without_momentum: tuple[str, ...] = ()

    def __init__(self, settings: ModelSettings, sizes: Mapping[str, int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.settings = settings
        self.sizes = dict(sizes)
        self.vocab_size = sizes[self.unit]
        self.embedding_softmax_layer = self.make_embedding()
        self.encoder_stack = self.make_encoder()
        self.decoder_stack = DecoderStack(settings, dtype=self.dtype_policy)
        self._drop_source = Dropout(settings.dropout, dtype=self.dtype_policy)
        self._drop_target = Dropout(settings.dropout, dtype=self.dtype_policy)
        self.built = True

    def make_embedding(self) -> EmbeddingSharedWeights:
        """Makes the table of the decoder and the softmax."""
        width = self.settings.hidden_size
        return EmbeddingSharedWeights(self.vocab_size, width, lazy=False, dtype=self.dtype_policy)

    def make_encoder(self) -> Stack:
        return EncoderStack(self.settings, dtype=self.dtype_policy)

    def embed_source(self, batch: Batch, layout: Layout) -> tf.Tensor:
        """Before positions are added."""
        return self.embedding_softmax_layer(layout.pick(batch["source"]))

    def _with_positions(self, x: tf.Tensor, layout: Layout) -> tf.Tensor:
        table = sinusoids(tf.range(tf.shape(layout.row)[1]), self.settings.hidden_size)
        return x + tf.gather(tf.cast(table, x.dtype), layout.position)

    def encoder_input(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        x = self._with_positions(self.embed_source(batch, layout), layout)
        return self._drop_source(x, training=training)

    def encode(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        x = self.encoder_input(batch, layout, training)
        return self.encoder_stack(x, layout, training=training)

    def remember(self, batch: Batch, training: bool = False) -> Memory:
        """Encodes the sources for the decoder."""
        layout = Layout.of(batch["source"] != 0)
        return self.decoder_stack.remember(self.encode(batch, layout, training), layout)

    def decode(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        """The state that predicts each target id from the source and the ids before it."""
        shifted = layout.pick(tf.pad(batch["target"], [[0, 0], [1, 0]]))
        x = self._with_positions(self.embedding_softmax_layer(shifted), layout)
        x = self._drop_target(x, training=training)
        return self.decoder_stack(x, layout, self.remember(batch, training), training=training)

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """Returns float32 logits over the whole vocabulary at every place, [B, T, V]."""
        layout = Layout.of(tf.ones_like(batch["target"], tf.bool))
        rows = self.embedding_softmax_layer.all_rows()
        logits = tf.matmul(self.decode(batch, layout, training), rows, transpose_b=True)
        return tf.gather(tf.cast(logits, tf.float32), layout.row)

    def predictions(self, batch: Batch, training: bool = False) -> tuple[tf.Tensor, Classes]:
        """The states [N, d] of the target ids that aren't padding, and what they choose among."""
        layout = Layout.of(batch["target"] != 0)
        hidden = self.decode(batch, layout, training)
        if training:
            return hidden, self.training_classes(batch, layout)
        return hidden, Transformer.training_classes(self, batch, layout)

    def training_classes(self, batch: Batch, layout: Layout) -> Classes:
        """The output layer while training."""
        return Classes(self.embedding_softmax_layer.all_rows(), layout.pick(batch["target"]))

    def observe_batches(self, batches: tf.data.Dataset) -> None:
        """Lets a new model take what statistics it needs from one epoch of batches."""

    def start_decoding(self, batch: Batch, beams: int) -> tuple[Memory, list[KeysValues]]:
        """Encodes the sources, and makes an empty cache for `beams` hypotheses of each."""
        shape = [0, tf.shape(batch["source"])[0] * beams, self.settings.hidden_size]
        empty = tf.zeros(shape, self.compute_dtype)
        return self.remember(batch), [(empty, empty)] * self.settings.decoder_layers

    def decode_step(
        self, ids: tf.Tensor, position: tf.Tensor, memory: Memory, cache: list[KeysValues]
    ) -> tuple[tf.Tensor, list[KeysValues]]:
        """Maps each hypothesis's last id [B·K] to its state [B·K, d] and the grown cache."""
        x = self.embedding_softmax_layer(ids)
        x += tf.cast(sinusoids(position[None], self.settings.hidden_size), x.dtype)
        return self.decoder_stack.step(x, memory, cache)

    def get_config(self) -> dict[str, Any]:
        return {
            "settings": dataclasses.asdict(self.settings),
            "sizes": dict(self.sizes),
            "dtype": self.dtype_policy.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "settings": ModelSettings(**config["settings"])})
