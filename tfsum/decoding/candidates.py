"""The ids that a search chooses among: the whole vocabulary, or each source's shortlist."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfsum.layers.embedding import EmbeddingSharedWeights
from tfsum.layers.layout import MASKED
from tfsum.store.shortlist import Shortlist

BLOCK = 32  # The number of columns is a multiple of this.

# Maps ids [B, C] to true where a source's summary must not hold them.
Ban = Callable[[tf.Tensor], tf.Tensor]


class Own(NamedTuple):
    """What differs between B sources. E is 0 without a shortlist.

    Attributes:
        ids: [B, E]: the candidates that aren't shared, padded with 0.
        rows: [B, E, d]: their rows of the table.
        penalty: [B, 1, C]: what a ban adds to the log-probability of each column.
    """

    ids: tf.Tensor
    rows: tf.Tensor
    penalty: tf.Tensor


class Candidates:
    """The C columns of a search: first the ids that all sources share, then each source's own.

    A reserved id is its own column. No column depends on another source of the batch.

    Args:
        table: The softmax's.
        shortlist: If given, only its `size` most frequent ids are shared, and a source adds its own
            ids and their partners.
    """

    def __init__(
        self, table: EmbeddingSharedWeights, shortlist: Shortlist | None = None, size: int = 0
    ) -> None:
        self._table = table
        self._shortlist = shortlist if 0 < size < table.vocab_size else None
        shared = self._shortlist.ranked[:size] if self._shortlist else np.arange(table.vocab_size)
        padding = [(0, -len(shared) % BLOCK)]
        self._shared = np.pad(shared, padding).astype(np.int32)
        self._rows = table.rows(self._shared)
        self._bias = np.pad(np.zeros(len(shared), np.float32), padding, constant_values=MASKED)

    def of_sources(self, source: tf.Tensor, ban: Ban | None) -> Own:
        """From the sources' ids, [B, S]."""
        own = self._own_ids(source, self._shortlist) if self._shortlist else source[:, :0]
        ids = tf.concat([tf.tile(self._shared[None], [tf.shape(own)[0], 1]), own], axis=1)
        penalty = tf.where(ban(ids), MASKED, 0.0) if ban else tf.zeros_like(ids, tf.float32)
        return Own(own, self._table.rows(own), penalty[:, None])

    def _own_ids(self, source: tf.Tensor, shortlist: Shortlist) -> tf.Tensor:
        size, vocab_size = tf.shape(source, tf.int64)[0], self._table.vocab_size
        ids = tf.concat([source[:, :, None], tf.gather(shortlist.partners, source)], axis=2)
        keys = tf.range(size)[:, None, None] * vocab_size + tf.cast(ids, tf.int64)
        is_own = ~np.isin(np.arange(vocab_size), self._shared)
        keys, _ = tf.unique(tf.boolean_mask(keys, tf.gather(is_own, ids)))
        own = tf.RaggedTensor.from_value_rowids(
            tf.cast(keys % vocab_size, tf.int32), keys // vocab_size, size, validate=False
        ).to_tensor()
        return tf.pad(own, [[0, 0], [0, BLOCK - tf.shape(own)[1] % BLOCK]])

    def log_probabilities(self, hidden: tf.Tensor, own: Own) -> tf.Tensor:
        """Maps the states of K hypotheses of each source, [B·K, d], to float32 [B, K, C]."""
        size, width = tf.shape(own.ids)[0], self._table.hidden_size
        logits = tf.cast(tf.matmul(hidden, self._rows, transpose_b=True), tf.float32)
        logits = tf.reshape(tf.nn.bias_add(logits, self._bias), [size, -1, len(self._shared)])
        if self._shortlist:
            more = tf.matmul(tf.reshape(hidden, [size, -1, width]), own.rows, transpose_b=True)
            more = tf.cast(more, tf.float32) + tf.where(own.ids == 0, MASKED, 0.0)[:, None]
            logits = tf.concat([logits, more], axis=2)
        return tf.nn.log_softmax(logits)

    def ids(self, columns: tf.Tensor, own: Own) -> tf.Tensor:
        """The ids of columns [B, T]."""
        if not self._shortlist:
            return columns
        past = columns - len(self._shared)
        return tf.where(
            past < 0,
            tf.gather(self._shared, tf.minimum(columns, len(self._shared) - 1)),
            tf.gather(own.ids, tf.maximum(past, 0), batch_dims=1),
        )
