"""The interface through which training, search and export use a model.

In shapes, B is the batch size, K the number of hypotheses per source, S the source length, N the
number of target tokens without padding, C the number of classes and d the hidden size.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import keras
import tensorflow as tf

from tfsum.layers.cache import Cache
from tfsum.layers.embedding import Classes
from tfsum.layers.projection import Projection
from tfsum.layers.room import EXACT, Room
from tfsum.settings.model import ModelSettings

# A batch maps "source", "target" and the model's features to int32 [B, length], padded with 0.
# `Model.arrange` adds entries that are nests of tensors.
Batch = Mapping[str, Any]
# A training batch for a model that copies also has these two entries. They repeat the source's and
# the target's ids, but give each distinct unknown word its own negative number.
COPY_KEYS = ("source_copy_keys", "target_copy_keys")
# A memory is a nest of tensors with the sources on axis 0. A search only gathers from it.
Memory: TypeAlias = Any


class Model(Protocol):
    """A Keras model whose weights `named_weights` can name.

    Attributes:
        unit: The kind of token that the model reads, which also names its ids in a record.
        vocab_size: The number of ids.
        frozen: The names of the weights that training leaves as they are.
        copies: Whether a source may have ids past the vocabulary, for the model to copy.
        stop_training: A Keras callback sets it to end the run.
        decodes_compiled: Whether searches and the judge run the model in XLA.
        without_momentum: The names of the tables that `LazyAdam` updates without momentum.
        one_moment_per_row: The tables in `without_momentum` that keep one second moment per row.
    """

    settings: ModelSettings
    unit: str
    vocab_size: int
    frozen: frozenset[str]
    copies: bool
    stop_training: bool
    decodes_compiled: bool
    without_momentum: tuple[str, ...]
    one_moment_per_row: tuple[str, ...]
    compute_dtype: str
    weights: list[keras.Variable]

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the source features that a batch must hold besides the ids."""

    @property
    def prompt_ids(self) -> tuple[Sequence[int], Sequence[int]]:
        """The ids that the model itself puts before, and after, the text of every source."""

    def count_params(self) -> int:
        """Returns the total number of values in the model's weights."""

    def observe_tokens(self, token_bytes: Callable[[tf.Tensor], tf.Tensor]) -> None:
        """Lets a new model ask how many bytes each id adds to a summary."""

    def observe_batches(self, batches: tf.data.Dataset) -> None:
        """Lets a new model take any statistics that it needs from one epoch of batches."""

    def arrange(self, batch: Batch, room: Room = EXACT) -> Batch:
        """Adds all that `predictions` needs whose shape depends on the batch's values.

        It reads no variable, so it can run in `tf.data`. A row may be all padding.
        """

    def predictions(self, batch: Batch, training: bool = False) -> tuple[tf.Tensor, Classes]:
        """Returns the states [N, d] that predict the target tokens, and the softmax's classes.

        A batch that isn't arranged yet gets exactly the room that it needs.
        """

    def arrange_sources(self, batch: Batch, room: Room = EXACT) -> Batch:
        """Returns what the encoder reads. It is the entry `sources` of an arranged batch."""

    def first_logits(self, sources: Batch, ids: tf.Tensor) -> tf.Tensor:
        """Returns the logits [B, X] of ids [X] as the first token, for arranged sources."""

    def start_decoding(
        self, batch: Batch, beams: int, steps: tf.Tensor | None = None
    ) -> tuple[Memory, Cache]:
        """Encodes the sources, and makes an empty cache for `beams` hypotheses of each.

        Given the most `steps` that will be taken, the cache has a fixed size.
        """

    def decode_step(
        self,
        ids: tf.Tensor,
        position: tf.Tensor,
        memory: Memory,
        cache: Cache,
        bytes_left: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, Cache]:
        """Takes each hypothesis's last id [B·K]. Returns its state [B·K, d] and the new cache."""

    def output_rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the rows [..., d] whose products with a state are the logits of `ids`."""

    def output_projection(self, ids: tf.Tensor | None) -> Projection:
        """Returns the map from states to the logits of `ids` [X], or of all ids for None."""

    def log_probabilities(
        self, logits: tf.Tensor, hidden: tf.Tensor, memory: Memory, source_columns: tf.Tensor
    ) -> tf.Tensor:
        """Turns the logits [B, K, C] of the states `hidden` [B·K, d] into log-probabilities.

        `source_columns` [B, S] gives each source token's column in the logits. Only a model that
        copies uses it.
        """
