"""The ids that a search chooses among: the whole vocabulary, or each source's shortlist.

A column is a token's index among the C candidates of its source. In shapes, B is the sources, S is
their length, K is the hypotheses of each source, X is any number of ids, and d is the hidden size.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrecords_tools.features.vocabulary import UNKNOWN_ID
from tfsum.layers.layout import MASKED
from tfsum.layers.projection import Projection
from tfsum.models.decoders import decoder_of
from tfsum.models.interface import Memory, Model
from tfsum.store.shortlist import Shortlist

BLOCK = 32  # The number of columns is a multiple of this.


class SourceCandidates(NamedTuple):
    """The E candidates that each source has of its own. E is 0 without a shortlist or copying.

    Attributes:
        ids: [B, E]: the candidates that aren't shared by all sources, padded with 0.
        rows: [B, E, d]: those candidates' rows of the output table.
        source_columns: [B, S]: the column of each source token.
    """

    ids: tf.Tensor
    rows: tf.Tensor
    source_columns: tf.Tensor


class Candidates:
    """The C columns of a search: first the ids that all sources share, then each source's own.

    A reserved id is its own column. No column depends on another source of the batch. An id past
    the vocabulary stands for an unknown word of the source, which can only be copied.

    Args:
        model: The model whose vocabulary and output table are used.
        shortlist: If given, only its `size` most frequent ids are shared, and a source adds its own
            ids and their partners, the target ids that occur most with them in training.
    """

    def __init__(self, model: Model, shortlist: Shortlist | None = None, size: int = 0) -> None:
        self._model = model
        self._shortlist = shortlist if 0 < size < model.vocab_size else None
        self._has_own = bool(self._shortlist) or model.copies
        shared = self._shortlist.ranked[:size] if self._shortlist else np.arange(model.vocab_size)
        padding = [(0, -len(shared) % BLOCK)]
        self._shared = np.pad(shared, padding).astype(np.int32)
        self._to_shared = model.output_projection(self._shared if self._shortlist else None)
        self._missing = 0 if self._shortlist else padding[0][1]
        self._bias = np.pad(np.zeros(len(shared), np.float32), padding, constant_values=MASKED)
        self._columns = np.full(model.vocab_size + 1, -1, np.int32)
        self._columns[shared] = np.arange(len(shared))

    def known(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the ids as the model reads them: an id past the vocabulary becomes unknown."""
        return tf.where(ids < self._model.vocab_size, ids, UNKNOWN_ID)

    def of_sources(self, source: tf.Tensor, more: tf.Tensor | None = None) -> SourceCandidates:
        """Returns the own candidates of sources [B, S]. Any `more` ids [B, X] are included too."""
        ids = source if more is None else tf.concat([source, more], axis=1)
        own = self._own_ids(ids) if self._has_own else source[:, :0]
        return SourceCandidates(
            own, self._model.output_rows(self.known(own)), self.columns(source, own)
        )

    def columns(self, ids: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        """Returns the column of each id [B, X], or 0 for an id that is not a candidate.

        `own` is `SourceCandidates.ids`.
        """
        columns = self._shared_columns(ids)
        if not self._has_own:
            return columns
        is_there = ids[:, :, None] == own[:, None]
        places = len(self._shared) + tf.argmax(is_there, axis=2, output_type=tf.int32)
        return tf.where(columns < 0, tf.where(tf.reduce_any(is_there, axis=2), places, 0), columns)

    def width(self, own: SourceCandidates) -> tf.Tensor:
        """Returns the number of columns C."""
        return len(self._shared) + tf.shape(own.ids)[1]

    def all_ids(self, own: tf.Tensor) -> tf.Tensor:
        """Returns the id of every column, [B, C]."""
        return tf.concat([tf.tile(self._shared[None], [tf.shape(own)[0], 1]), own], axis=1)

    def _shared_columns(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns each id's column among the shared candidates, or -1 if it isn't shared."""
        return tf.gather(self._columns, tf.minimum(ids, self._model.vocab_size))

    def _own_ids(self, source: tf.Tensor) -> tf.Tensor:
        size, length = tf.unstack(tf.shape(source, tf.int64))
        ids, span = source[:, :, None], self._model.vocab_size + length
        if self._shortlist:
            ids = tf.concat([ids, tf.gather(self._shortlist.partners, self.known(source))], axis=2)
        keys = tf.range(size)[:, None, None] * span + tf.cast(ids, tf.int64)
        keys, _ = tf.unique(tf.boolean_mask(keys, self._shared_columns(ids) < 0))
        own = tf.RaggedTensor.from_value_rowids(
            tf.cast(keys % span, tf.int32), keys // span, size, validate=False
        ).to_tensor()
        count = tf.shape(own)[1]
        width = decoder_of(self._model).room.size("own", count + BLOCK - count % BLOCK)
        return tf.pad(own, [[0, 0], [0, width - count]])

    def log_probabilities(
        self, hidden: tf.Tensor, own: SourceCandidates, memory: Memory
    ) -> tf.Tensor:
        """Maps decoder states [B·K, d] to the next token's float32 log-probabilities [B, K, C]."""
        size, width = tf.shape(own.ids)[0], self._to_shared.weight.shape[1]
        logits = tf.cast(self._to_shared(hidden), tf.float32)
        logits = tf.pad(logits, [[0, 0], [0, self._missing]]) if self._missing else logits
        logits = tf.reshape(tf.nn.bias_add(logits, self._bias), [size, -1, len(self._shared)])
        if self._has_own:
            more = Projection(own.rows)(tf.reshape(hidden, [size, -1, width]))
            has_row = (own.ids > 0) & (own.ids < self._model.vocab_size)
            more = tf.cast(more, tf.float32) + tf.where(has_row, 0.0, MASKED)[:, None]
            logits = tf.concat([logits, more], axis=2)
        return self._model.log_probabilities(logits, hidden, memory, own.source_columns)

    def ids(self, columns: tf.Tensor, own: SourceCandidates) -> tf.Tensor:
        """Returns the token ids of columns [B, ...]."""
        if not self._has_own:
            return columns
        past = columns - len(self._shared)
        return tf.where(
            past < 0,
            tf.gather(self._shared, tf.minimum(columns, len(self._shared) - 1)),
            tf.gather(own.ids, tf.maximum(past, 0), batch_dims=1),
        )
