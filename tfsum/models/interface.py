"""All that training, search and export know of a model."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

import keras
import tensorflow as tf

from tfsum.layers.embedding import Classes
from tfsum.settings.model import ModelSettings

# int32 [B, length] by name, padded with 0: "source", the model's features, and "target".
Batch = Mapping[str, tf.Tensor]
# A training batch for a model that copies also has these. They are the source's and the target's
# ids, with a negative number of its own for each unknown word.
COPY_KEYS = ("source_copy_keys", "target_copy_keys")
# Nests of tensors, which a search only gathers from: a memory has the sources on axis 0, and a
# cache has the hypotheses on axis 1.
Memory: TypeAlias = Any
Cache: TypeAlias = Any


class Model(Protocol):
    """A Keras model whose weights `named_weights` can name.

    Attributes:
        unit: The tokenizer that it reads, which is also the name of its ids in a record.
        vocab_size: The number of ids.
        prefix: The ids that it puts before every source by itself.
        copies: Whether a source may have ids past the vocabulary, for it to copy.
        without_momentum: The names of tables that `LazyAdam` is to update without momentum.
        one_moment_per_row: Those of them that also keep one second moment for a whole row.
    """

    settings: ModelSettings
    unit: str
    vocab_size: int
    prefix: tuple[int, ...]
    copies: bool
    without_momentum: tuple[str, ...]
    one_moment_per_row: tuple[str, ...]
    compute_dtype: str
    weights: list[keras.Variable]

    @property
    def features(self) -> tuple[str, ...]:
        """What else a batch must hold of each source."""

    def count_params(self) -> int:
        """The size of all weights."""

    def observe_tokens(self, token_bytes: Callable[[tf.Tensor], tf.Tensor]) -> None:
        """Lets a new model ask how many bytes each id adds to a summary."""

    def observe_batches(self, batches: tf.data.Dataset) -> None:
        """Lets a new model take what statistics it needs from one epoch of batches."""

    def predictions(self, batch: Batch, training: bool = False) -> tuple[tf.Tensor, Classes]:
        """The states [N, d] of the target ids that aren't padding, and what they choose among."""

    def start_decoding(self, batch: Batch, beams: int) -> tuple[Memory, Cache]:
        """Encodes the sources, and makes an empty cache for `beams` hypotheses of each."""

    def decode_step(
        self,
        ids: tf.Tensor,
        position: tf.Tensor,
        memory: Memory,
        cache: Cache,
        bytes_left: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, Cache]:
        """Maps each hypothesis's last id [B·K] to its state [B·K, d] and the grown cache."""

    def output_rows(self, ids: tf.Tensor) -> tf.Tensor:
        """The rows [..., d] whose products with a state are the logits of these ids."""

    def log_probabilities(
        self, logits: tf.Tensor, hidden: tf.Tensor, memory: Memory, source_columns: tf.Tensor
    ) -> tf.Tensor:
        """Normalizes the logits [B, K, C] of the states `hidden`, [B·K, d].

        `source_columns` [B, S] has the column of each source token, for a model that copies.
        """
