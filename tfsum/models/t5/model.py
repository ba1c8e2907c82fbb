"""T5 as a subclass of the base Transformer."""

import tensorflow as tf

from tfsum.layers.dropout import Dropout
from tfsum.layers.embedding import EmbeddingSharedWeights
from tfsum.layers.layout import Layout
from tfsum.layers.stacks import Memory
from tfsum.models.interface import Batch
from tfsum.models.pretrained_transformer import PretrainedTransformer
from tfsum.models.t5.layers import T5Decoder, T5Encoder
from tfsum.models.t5.settings import T5Settings


class T5(PretrainedTransformer):
    """A Transformer with T5's stacks, and with an input table of its own unless it is tied.

    Like the base Transformer, and unlike the original T5, it scales embeddings by √(hidden size)
    and queries by 1/√(head size). Pretrained weights are rescaled to match as they are read.
    """

    kind, settings_class = "t5", T5Settings
    settings: T5Settings

    def add_own_layers(self) -> None:
        settings = self.settings
        if not settings.tied:
            self.source_embedding = EmbeddingSharedWeights(
                self.vocab_size, settings.hidden_size, dtype=self.dtype_policy
            )
        self._drop_outputs = Dropout(settings.dropout, dtype=self.dtype_policy)

    def make_encoder(self) -> T5Encoder:
        return T5Encoder(self.settings, dtype=self.dtype_policy)

    def make_decoder(self) -> T5Decoder:
        return T5Decoder(self.settings, dtype=self.dtype_policy)

    def source_table(self) -> EmbeddingSharedWeights:
        return self.embedding_softmax_layer if self.settings.tied else self.source_embedding

    def target_table(self) -> EmbeddingSharedWeights:
        return self.source_table()

    def encode(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        return self._drop_outputs(super().encode(batch, layout, training), training=training)

    def decode(
        self, batch: Batch, layout: Layout, memory: Memory, training: bool = False
    ) -> tf.Tensor:
        hidden = super().decode(batch, layout, memory, training)
        return self._drop_outputs(hidden, training=training)
