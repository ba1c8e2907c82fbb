"""A SentencePiece vocabulary, such as T5's."""

from typing import Any

import tensorflow as tf
import tensorflow_text as tf_text
from tensorflow_text.python.ops.sentencepiece_tokenizer import gen_sentencepiece_tokenizer

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.piece_files import BYTE, SENTINEL, SPACE, PieceFile, sentencepiece_model
from tfrecords_tools.features.pieces import Pieces, PieceVocabulary
from tfrecords_tools.features.vocabulary import RESERVED
from tfrecords_tools.text.cleaning import any_of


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


class SentencePieces(PieceVocabulary):
    """The pieces of a `spiece.model`."""

    def __init__(self, file: PieceFile) -> None:
        pieces = sentencepiece_model(file.content).pieces
        tokens = tuple(piece.piece for piece in pieces)
        if tokens[: len(RESERVED)] != RESERVED:
            raise InputError(f"{file.name} must start with {', '.join(RESERVED)}, as T5's does")
        super().__init__(file, tokens, [*map(_spelling, tokens)])
        try:
            self._tokenizer = tf_text.SentencepieceTokenizer(file.content)
            self._tokenizer._model_resource = _Resource(file.content, file.digest)
        except tf.errors.OpError as error:
            raise InputError(f"{file.name} is damaged: {first_line(error)}") from error
        defined = (_spelling(x.piece).decode() for x in pieces if x.type == x.USER_DEFINED)
        self._added = [word[1:] for word in defined if word.startswith(" ")]

    def encode(self, text: tf.Tensor) -> Pieces:
        if self._added:
            text = tf.strings.regex_replace(text, any_of(self._added), r" \0 ")
        ids, starts, ends = self._tokenizer.tokenize_with_offsets(text)
        spans = tf.cast(tf.stack([starts.values, ends.values - starts.values]), tf.int64)
        offsets = tf.cumsum(tf.cast(tf.strings.length(text), tf.int64), exclusive=True)
        first = spans[0] + tf.gather(offsets, ids.value_rowids())
        surface = tf.strings.substr(tf.strings.reduce_join(text), first, spans[1])
        return Pieces(ids, ids.with_values(tf.strings.regex_replace(surface, " ", "")))

    def resources(self) -> list[Any]:
        return [self._tokenizer]


def _spelling(token: str) -> bytes:
    if token in RESERVED or SENTINEL.fullmatch(token):
        return b""
    byte = BYTE.fullmatch(token)
    return bytes.fromhex(byte[1]) if byte else token.replace(SPACE, " ").encode()
