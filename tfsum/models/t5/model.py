"""T5 as a subclass of the base Transformer."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfrecords_tools.features.featurizer import PIECE_WORDS, PIECES
from tfsum.layers.dropout import Dropout
from tfsum.layers.embedding import Classes, EmbeddingSharedWeights
from tfsum.layers.feature_embedding import AddedFeatures
from tfsum.layers.layout import Layout
from tfsum.layers.lvt import LvtEmbedding
from tfsum.layers.stacks import Memory
from tfsum.models.interface import Batch
from tfsum.models.t5.layers import T5Decoder, T5Encoder
from tfsum.models.t5.settings import T5Settings
from tfsum.models.transformer import Transformer
from tfsum.models.weights import TOKEN_TABLES


class T5(Transformer):
    """A Transformer with T5's stacks, a task's wording and, unless it is turned off, corrected LVT.

    Like the base Transformer, and unlike the original T5, it scales embeddings by √(hidden size)
    and queries by 1/√(head size). Pretrained weights are rescaled to match as they are read.
    """

    unit = PIECES
    word_index = PIECE_WORDS
    settings_class = T5Settings
    settings: T5Settings

    def __init__(self, settings: T5Settings, sizes: Mapping[str, int], **kwargs: Any) -> None:
        super().__init__(settings, {**sizes, PIECES: settings.table_rows}, **kwargs)
        if not settings.tied:
            self.source_embedding = EmbeddingSharedWeights(
                self.vocab_size, settings.hidden_size, dtype=self.dtype_policy
            )
        self._drop_outputs = Dropout(settings.dropout, dtype=self.dtype_policy)
        # These options suit only tables that are updated row by row. Without LVT, the softmax's
        # table is updated as a whole.
        lazy = TOKEN_TABLES if settings.lvt else TOKEN_TABLES[1:]
        self.without_momentum = self.one_moment_per_row = lazy
        if settings.lora_rank:
            self.add_adapters(settings.lora_rank)

    @property
    def wording_ids(self) -> tuple[Sequence[int], Sequence[int]]:
        return self.settings.prefix_ids, self.settings.suffix_ids

    def make_embedding(self) -> EmbeddingSharedWeights:
        settings = self.settings
        if not settings.lvt:
            return super().make_embedding()
        return LvtEmbedding(
            self.vocab_size,
            settings.hidden_size,
            settings.lvt_size,
            corrected=True,
            negatives=settings.lvt_negatives,
            ranked=False,
            dtype=self.dtype_policy,
        )

    def make_encoder(self) -> T5Encoder:
        return T5Encoder(self.settings, dtype=self.dtype_policy)

    def make_decoder(self) -> T5Decoder:
        return T5Decoder(self.settings, dtype=self.dtype_policy)

    def make_feature_embedding(self, counts: list[int]) -> AddedFeatures:
        return AddedFeatures(self.settings.hidden_size, counts, dtype=self.dtype_policy)

    def source_table(self) -> EmbeddingSharedWeights:
        return self.embedding_softmax_layer if self.settings.tied else self.source_embedding

    def target_table(self) -> EmbeddingSharedWeights:
        return self.source_table()

    def positions(self, places: tf.Tensor) -> tf.Tensor:
        """Returns zeros, because T5 encodes positions only in its attention biases."""
        return tf.zeros([tf.size(places), self.settings.hidden_size])

    def encode(self, batch: Batch, layout: Layout, training: bool = False) -> tf.Tensor:
        return self._drop_outputs(super().encode(batch, layout, training), training=training)

    def encode_sources(self, batch: Batch, training: bool = False) -> Memory:
        """Encodes each source in the task's wording, which like EOS has no word features."""
        source = batch["source"]
        size, length = tf.shape(source)[0], tf.shape(source)[1]
        prefix, suffix = (tf.tile(tf.constant([x], tf.int32), [size, 1]) for x in self.wording_ids)
        # Each row's suffix moves from behind the padding to the place of its EOS.
        count = len(self.wording_ids[1])
        place = tf.range(length + count)
        past = place - (tf.math.count_nonzero(source, 1, keepdims=True, dtype=tf.int32) - 1)
        order = tf.where(past < 0, place, tf.where(past < count, length + past, place - count))

        def surrounded(before: tf.Tensor, rows: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
            return tf.concat(
                [before, tf.gather(tf.concat([rows, after], 1), order, batch_dims=1)], 1
            )

        batch = {**batch, "source": surrounded(prefix, source, suffix)}
        if self.features:
            end = tf.reduce_max(batch[PIECE_WORDS], axis=1, keepdims=True)
            batch[PIECE_WORDS] = surrounded(0 * prefix + end, batch[PIECE_WORDS], 0 * suffix + end)
        return super().encode_sources(batch, training)

    def decode(
        self, batch: Batch, layout: Layout, memory: Memory, training: bool = False
    ) -> tf.Tensor:
        hidden = super().decode(batch, layout, memory, training)
        return self._drop_outputs(hidden, training=training)

    def training_classes(self, batch: Batch, layout: Layout) -> Classes:
        if not self.settings.lvt:
            return super().training_classes(batch, layout)
        return self._lvt().batch_classes(batch["source"], batch["target"], layout)

    def observe_batches(self, batches: tf.data.Dataset) -> None:
        if self.settings.lvt:
            self._lvt().observe(batches)

    def _lvt(self) -> Any:
        return self.embedding_softmax_layer
