"""A pretrained model's SentencePiece vocabulary."""

import re
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as tf_text
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.hub import SENTENCEPIECE, tokenizer_digest
from tfrecords_tools.features.vocabulary import RESERVED

SPACE = "▁"  # SentencePiece's mark on the first piece of a word.
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_SENTINEL = re.compile(rf"{SPACE}?<extra_id_\d+>")


class Pieces(NamedTuple):
    """The SentencePiece pieces of B texts. Both fields have the shape [B, (pieces)].

    Attributes:
        surface: The characters of the text that each piece stands for, without spaces. They differ
            from the piece where it is unknown, or where SentencePiece has normalized them.
    """

    ids: tf.RaggedTensor
    surface: tf.RaggedTensor


class _Resource(tf.saved_model.experimental.TrackableResource):
    """A loaded SentencePiece model, held as a named TensorFlow resource.

    tensorflow-text's own resource has no name, so it is deleted whenever TensorFlow clears its
    kernel cache, which happens each time a random seed is set.
    """

    def __init__(self, model: bytes, name: str) -> None:
        super().__init__()
        self._model, self._name = model, name
        _ = self.resource_handle  # Creates the resource now, outside any graph.

    def _create_resource(self) -> tf.Tensor:
        return gen_sentencepiece_tokenizer.sentencepiece_op(self._model, shared_name=self._name)


class PieceVocabulary:
    """Maps text to the ids that a model was pretrained with, and ids back to text.

    Args:
        model: The content of `spiece.model`.
    """

    def __init__(self, model: bytes) -> None:
        self.model = model
        self.digest = tokenizer_digest(model)
        try:
            self.tokenizer = tf_text.SentencepieceTokenizer(model)
            self.tokenizer._model_resource = _Resource(model, self.digest)
            tokens = self.tokenizer.id_to_string(tf.range(self.tokenizer.vocab_size()))
        except tf.errors.OpError as error:
            raise InputError(f"{SENTENCEPIECE} is damaged: {first_line(error)}") from error
        self.tokens = tuple(token.decode() for token in tokens.numpy())
        if self.tokens[: len(RESERVED)] != RESERVED:
            raise InputError(f"{SENTENCEPIECE} must start with {', '.join(RESERVED)}, as T5's does")
        # A model's embedding table may have more rows than there are pieces. All those extra ids
        # map to the empty last entry.
        self._spellings = tf.constant([*map(_spelling, self.tokens), b""])

    def encode(self, text: tf.Tensor) -> Pieces:
        """Splits strings [B], which must be valid UTF-8, into pieces."""
        ids, starts, ends = self.tokenizer.tokenize_with_offsets(text)
        spans = tf.cast(tf.stack([starts.values, ends.values - starts.values]), tf.int64)
        offsets = tf.cumsum(tf.cast(tf.strings.length(text), tf.int64), exclusive=True)
        first = spans[0] + tf.gather(offsets, ids.value_rowids())
        surface = tf.strings.substr(tf.strings.reduce_join(text), first, spans[1])
        return Pieces(ids, ids.with_values(tf.strings.regex_replace(surface, " ", "")))

    def spell(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns each id's text, with a leading space if it starts a word. Special ids give ""."""
        return tf.gather(self._spellings, tf.minimum(ids, len(self.tokens)))


def _spelling(token: str) -> bytes:
    if token in RESERVED or _SENTINEL.fullmatch(token):
        return b""
    byte = _BYTE.fullmatch(token)
    return bytes.fromhex(byte[1]) if byte else token.replace(SPACE, " ").encode()
