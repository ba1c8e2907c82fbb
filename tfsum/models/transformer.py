"""The base of every model: tf-models' Transformer, for Keras 3."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from tfsum.layers.attention import KeysValues, padding_bias
from tfsum.layers.dropout import Dropout
from tfsum.layers.embedding import EmbeddingSharedWeights, sinusoids
from tfsum.layers.stacks import DecoderStack, EncoderStack, Stack
from tfsum.settings.model import ModelSettings

# int32 [B, length] by name, padded with 0: "source", the model's features, and "target".
Batch = Mapping[str, tf.Tensor]


class Memory(NamedTuple):
    """What decoding keeps of the encoder's output."""

    layers: list[KeysValues]
    bias: tf.Tensor


class Transformer(keras.Model):
    """`official.legacy.transformer.Transformer`, with its structure and variable shapes.

    One table serves the source, the target and the softmax. A subclass changes what it must of
    `make_embedding`, `make_encoder`, `embed_source`, `encode` and `training_logits`.

    Args:
        settings: The model's size.
        sizes: The number of `words`, `subwords` and `tags` in the data.

    Attributes:
        unit: Whether the ids are `words` or `subwords`.
        features: What else the batch must hold of each source.
    """

    unit = "subwords"
    features: tuple[str, ...] = ()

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
        return EmbeddingSharedWeights(self.vocab_size, width, dtype=self.dtype_policy)

    def make_encoder(self) -> Stack:
        return EncoderStack(self.settings, dtype=self.dtype_policy)

    def embed_source(self, batch: Batch) -> tf.Tensor:
        """[B, S, d], before positions are added."""
        return self.embedding_softmax_layer(batch["source"])

    def _with_positions(self, x: tf.Tensor, positions: tf.Tensor | None = None) -> tf.Tensor:
        positions = tf.range(tf.shape(x)[1]) if positions is None else positions
        return x + tf.cast(sinusoids(positions, self.settings.hidden_size), x.dtype)

    def encoder_input(self, batch: Batch, training: bool = False) -> tf.Tensor:
        return self._drop_source(self._with_positions(self.embed_source(batch)), training=training)

    def encode(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """[B, S, d]."""
        x = self.encoder_input(batch, training)
        return self.encoder_stack(x, padding_bias(batch["source"]), training=training)

    def decode(self, batch: Batch, memory: tf.Tensor, training: bool = False) -> tf.Tensor:
        """[B, T, d]: the state that predicts each target id from the ids before it."""
        shifted = tf.pad(batch["target"], [[0, 0], [1, 0]])[:, :-1]
        x = self._with_positions(self.embedding_softmax_layer(shifted))
        x = self._drop_target(x, training=training)
        return self.decoder_stack(x, memory, padding_bias(batch["source"]), training=training)

    def call(self, batch: Batch, training: bool = False) -> tf.Tensor:
        """Returns float32 logits over the whole vocabulary, [B, T, V]."""
        hidden = self.decode(batch, self.encode(batch, training), training)
        return self.embedding_softmax_layer.output_layer()(hidden)

    def token_logits(self, batch: Batch, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns logits [N, classes] and labels [N] for the N target ids that aren't padding."""
        places = tf.cast(tf.where(batch["target"] != 0), tf.int32)
        hidden = tf.gather_nd(self.decode(batch, self.encode(batch, training), training), places)
        if training:
            return self.training_logits(hidden, places, batch)
        return Transformer.training_logits(self, hidden, places, batch)

    def training_logits(
        self, hidden: tf.Tensor, places: tf.Tensor, batch: Batch
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The output layer while training, from states [N, d] at (example, position) [N, 2]."""
        logits = self.embedding_softmax_layer.output_layer()(hidden)
        return logits, tf.gather_nd(batch["target"], places)

    def observe_batches(self, batches: tf.data.Dataset) -> None:
        """Lets a new model take what statistics it needs from one epoch of batches."""

    def start_decoding(self, batch: Batch, beams: int) -> tuple[Memory, list[KeysValues]]:
        """Encodes the sources, and makes an empty cache for `beams` hypotheses of each."""
        source, heads = batch["source"], self.settings.num_heads
        memory = Memory(self.decoder_stack.project_memory(self.encode(batch)), padding_bias(source))
        shape = [tf.shape(source)[0] * beams, heads, 0, self.settings.hidden_size // heads]
        empty = tf.zeros(shape, self.compute_dtype)
        return memory, [(empty, empty)] * self.settings.decoder_layers

    def decode_step(
        self, ids: tf.Tensor, position: tf.Tensor, memory: Memory, cache: list[KeysValues]
    ) -> tuple[tf.Tensor, list[KeysValues]]:
        """Maps each hypothesis's last id [B, K] to its state [B, K, d] and the grown cache."""
        x = self._with_positions(self.embedding_softmax_layer(ids), position[None])
        return self.decoder_stack.step(x, memory.layers, memory.bias, cache)

    def get_config(self) -> dict[str, Any]:
        return {
            "settings": dataclasses.asdict(self.settings),
            "sizes": dict(self.sizes),
            "dtype": self.dtype_policy.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "settings": ModelSettings(**config["settings"])})
