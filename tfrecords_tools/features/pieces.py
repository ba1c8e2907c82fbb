"""The interface to a pretrained model's vocabulary."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.base.piece_files import PieceFile


class Pieces(NamedTuple):
    """The pieces of B texts. Both fields have the shape [B, (pieces)].

    Attributes:
        surface: The characters of the text that each piece stands for, without spaces. They differ
            from the piece where it is unknown, or where the tokenizer has normalized them.
    """

    ids: tf.RaggedTensor
    surface: tf.RaggedTensor


class PieceVocabulary(ABC):
    """Maps text to the pieces that a model was pretrained with, and their ids back to text.

    Ids 0, 1 and 2 are padding, EOS and unknown, whatever they are in the model's own files.

    Args:
        file: The tokenizer as it is stored.
        tokens: The name of each piece.
        spellings: The bytes that each piece adds to a text.
    """

    def __init__(self, file: PieceFile, tokens: Sequence[str], spellings: Sequence[bytes]) -> None:
        self.file, self.tokens = file, tuple(tokens)
        # A model's embedding table may have more rows than there are pieces. All those extra ids
        # map to the empty last entry.
        self._spellings = tf.constant([*spellings, b""])

    @abstractmethod
    def encode(self, text: tf.Tensor) -> Pieces:
        """Splits strings [B] into pieces. They must be valid UTF-8 without control characters."""

    def spell(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns each id's text, with a leading space if it starts a word. Special ids give ""."""
        return self.mapped(lambda spellings: spellings, ids)

    def mapped(self, function: Callable[[tf.Tensor], tf.Tensor], ids: tf.Tensor) -> tf.Tensor:
        """Returns a function of each id's text. A search asks about every id for every source."""
        return tf.gather(function(self._spellings), tf.minimum(ids, len(self.tokens)))

    def resources(self) -> list[Any]:
        """Returns what a SavedModel must track."""
        return []
