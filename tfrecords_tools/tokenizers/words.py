"""The tokenizer for whole words or WordPiece subwords, with vocabularies learned from a corpus."""

from collections.abc import Sequence

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import EOS_ID, PAD_ID, UNKNOWN_ID
from tfrecords_tools.text.joining import token_sizes
from tfrecords_tools.text.splitting import Words
from tfrecords_tools.tokenizers.interface import ANY_LENGTH, Sources, Tokenizer, joined


class WordTokenizer(Tokenizer):
    """Tokenizes text as words or subwords. `Tokenizer` describes the other arguments.

    Args:
        unit: `words` or `subwords`.
        copies: Whether each unknown word of a source gets an id of its own, past the vocabulary.
    """

    def __init__(
        self, featurizer: Featurizer, unit: str, features: Sequence[str] = (), copies: bool = False
    ) -> None:
        super().__init__(featurizer, features)
        self.unit = unit
        self.copies = copies
        self.vocabulary = featurizer.vocabularies[unit]
        self.tokens = self.vocabulary.tokens

    def read(self, text: tf.Tensor, words: Words, given: Annotations | None = None) -> Sources:
        return _Sources(self, words, given)

    def target_ids(self, text: tf.Tensor, words: Words) -> tf.RaggedTensor:
        return self.featurizer.ids(words.words, self.unit)

    def token_bytes(self, ids: tf.Tensor) -> tf.Tensor:
        return token_sizes(self.vocabulary.spell(ids), self.featurizer.conventions)[0]


class _Sources(Sources):
    def __init__(self, tokenizer: WordTokenizer, words: Words, given: Annotations | None) -> None:
        self._featurizer, self._vocabulary = tokenizer.featurizer, tokenizer.vocabulary
        self.words, self._unit = words, tokenizer.unit
        self.rows = self._featurizer.features(words, tokenizer.features, given)
        self.rows["source"] = self._featurizer.ids(words.words, tokenizer.unit)
        self._known = self._extended = self.rows["source"].to_tensor()
        self._copied = None
        if tokenizer.copies:
            self._extended, self._copied = self._vocabulary.extended(words.words, self._known)

    def batch(self) -> dict[str, tf.Tensor]:
        return {**super().batch(), "source": self._extended}

    def banned(self, ids: tf.Tensor) -> tf.Tensor:
        banned = (ids == PAD_ID) | (ids == UNKNOWN_ID)
        if self._featurizer.conventions.digits != "kept":
            listed = tf.where(ids < len(self._vocabulary.tokens), ids, EOS_ID)
            banned |= self._vocabulary.unfounded_numbers(listed, self.words.words, self._known)
        return banned

    def sizes(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return token_sizes(self._vocabulary.spell(ids, self._copied), self._featurizer.conventions)

    def _phrase_ids(self, phrases: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        words = self._featurizer.splitter.target(phrases, ANY_LENGTH).words
        ids = self._featurizer.ids(words, self._unit).to_tensor()
        if self._copied is None:
            return ids
        _, spelled = self._vocabulary.extended(words, ids)
        is_there = spelled[:, :, None] == tf.gather(self._copied, source)[:, None]
        copies = tf.gather(tf.gather(self._extended, source), tf.argmax(is_there, 2), batch_dims=1)
        return tf.where((ids == UNKNOWN_ID) & tf.reduce_any(is_there, axis=2), copies, ids)

    def texts(self, ids: tf.Tensor, source: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        copied = None if self._copied is None else tf.gather(self._copied, source)
        return joined(self._vocabulary.decode(ids, copied), self.words, source, self._featurizer)
