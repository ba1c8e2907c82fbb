"""All that records, search and export know of a tokenizer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.joining import as_corpus, as_written, without_placeholders
from tfrecords_tools.features.splitting import Words
from tfrecords_tools.features.vocabulary import EOS_ID

ANY_LENGTH = 2**30


class Sources(ABC):
    """B texts as a tokenizer has read them. Their summaries are judged and spelled beside them.

    Attributes:
        words: The words that were kept, and which texts were cut.
        rows: `source`, the ids with EOS, and each feature that was asked for, all [B, (length)].
    """

    words: Words
    rows: dict[str, tf.RaggedTensor]

    def batch(self) -> dict[str, tf.Tensor]:
        """What a search takes: `rows`, padded with 0."""
        return {name: values.to_tensor() for name, values in self.rows.items()}

    @abstractmethod
    def banned(self, ids: tf.Tensor) -> tf.Tensor:
        """Maps ids [B, C] to true where that source's summary must not hold them."""

    @abstractmethod
    def sizes(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps ids [B, C] to about how many bytes and words each adds to a summary, in float32."""

    def ids_of(self, phrases: tf.Tensor) -> tf.Tensor:
        """The ids [B, P, L] in which each source's summary would have phrases [B, P].

        They have no EOS, and end in at least one 0.
        """
        size, count = tf.unstack(tf.shape(phrases))
        ids = self._phrase_ids(tf.reshape(phrases, [-1]), tf.repeat(tf.range(size), count))
        return tf.reshape(tf.where(ids == EOS_ID, 0, ids), [size, count, -1])

    @abstractmethod
    def _phrase_ids(self, phrases: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """The ids [N, L], with EOS, of phrases [N] whose sources have the numbers `source`."""

    @abstractmethod
    def texts(self, ids: tf.Tensor, source: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Spells summaries [N, T] for readers, and as the corpus does.

        `source` [N] gives the number of each summary's source.
        """


class Tokenizer(ABC):
    """One unit of text, in TensorFlow ops alone. Ids 0, 1 and 2 are padding, EOS and unknown.

    Args:
        featurizer: What was learned from the corpus.
        features: The names of the features that come with each source.

    Attributes:
        tokens: The name of each id.
    """

    tokens: Sequence[str]

    def __init__(self, featurizer: Featurizer, features: Sequence[str] = ()) -> None:
        self.featurizer = featurizer
        self.features = tuple(features)
        self.uses_annotator = featurizer.uses_annotator(features)

    @abstractmethod
    def read(self, text: tf.Tensor, words: Words, given: Annotations | None = None) -> Sources:
        """Reads sources [B], which the featurizer has split into `words`."""

    @abstractmethod
    def target_ids(self, text: tf.Tensor, words: Words) -> tf.RaggedTensor:
        """The ids, with EOS, of summaries [B] that the featurizer has split into `words`."""

    @abstractmethod
    def token_bytes(self, ids: tf.Tensor) -> tf.Tensor:
        """About how many bytes each id adds to any summary, in float32."""

    def sources(self, text: tf.Tensor, given: Annotations | None = None) -> Sources:
        """Splits and reads raw strings [B]."""
        return self.read(text, self.featurizer.split_source(text), given)

    def resources(self) -> list[Any]:
        """The tables and variables that a SavedModel must track."""
        annotator = self.featurizer.annotator.weights if self.uses_annotator else ()
        return [*self.featurizer.tables, *(weight.value for weight in annotator)]


def joined(
    words: tf.RaggedTensor, sources: Words, source: tf.Tensor, featurizer: Featurizer
) -> tuple[tf.Tensor, tf.Tensor]:
    """`Sources.texts` for summaries that are words in the corpus's spelling, [N, (words)]."""
    words, conventions = without_placeholders(words), featurizer.conventions
    restored = featurizer.restorer(words, Words(*(tf.gather(part, source) for part in sources)))
    return as_written(restored, conventions), as_corpus(words, conventions)
