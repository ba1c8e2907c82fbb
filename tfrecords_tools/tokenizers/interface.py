"""The tokenizer interface that record writing, search and export depend on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.functions import tables_of
from tfrecords_tools.features.vocabulary import EOS_ID
from tfrecords_tools.text.joining import as_corpus, as_written, without_placeholders
from tfrecords_tools.text.splitting import Words

ANY_LENGTH = 2**30


class Sources(ABC):
    """A batch of B tokenized source texts, which also constrains and decodes their summaries.

    Attributes:
        words: The words that were kept, and which texts were cut.
        rows: The ids with EOS under the key `source`, and each requested feature under its name.
            All have the shape [B, (length)].
    """

    words: Words
    rows: dict[str, tf.RaggedTensor]

    def batch(self) -> dict[str, tf.Tensor]:
        """Returns `rows` as dense tensors padded with 0, which is the input to a search."""
        return {name: values.to_tensor() for name, values in self.rows.items()}

    def unknown_share(self) -> tf.Tensor:
        """Returns the share [B] of each source's characters that the model has no way to read."""
        return tf.zeros_like(self.words.cut, tf.float32)

    @abstractmethod
    def banned(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns a mask over ids [B, C], true for those that the source's summary may not use."""

    @abstractmethod
    def sizes(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns about how many bytes and words each of ids [B, C] adds to a summary (float32)."""

    def ids_of(self, phrases: tf.Tensor) -> tf.Tensor:
        """Returns the ids [B, P, L] that spell phrases [B, P] in each source's summary.

        A phrase's ids have no EOS, and are padded with at least one 0.
        """
        size, count = tf.unstack(tf.shape(phrases))
        ids = self._phrase_ids(tf.reshape(phrases, [-1]), tf.repeat(tf.range(size), count))
        return tf.reshape(tf.where(ids == EOS_ID, 0, ids), [size, count, -1])

    def summary_ids(self, summaries: tf.Tensor) -> tf.Tensor:
        """Returns the ids [B, T] of a summary of each source, with EOS and padded with 0."""
        return self._phrase_ids(summaries, tf.range(tf.size(summaries)))

    @abstractmethod
    def _phrase_ids(self, phrases: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Returns the ids [N, L] of phrases [N], with EOS. `source` indexes each one's source."""

    @abstractmethod
    def texts(self, ids: tf.Tensor, source: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Decodes summaries [N, T] twice: as text for readers, and in the corpus's spelling.

        `source` [N] gives the index in the batch of each summary's source.
        """


class Tokenizer(ABC):
    """Converts between text and ids using only TensorFlow ops.

    Ids 0, 1 and 2 are padding, EOS and unknown.

    Args:
        featurizer: The vocabularies, conventions and annotator that were learned from the corpus.
        features: The names of the features that come with each source.

    Attributes:
        tokens: The token that each id stands for.
    """

    tokens: Sequence[str]

    def __init__(self, featurizer: Featurizer, features: Sequence[str] = ()) -> None:
        self.featurizer = featurizer
        self.features = tuple(features)
        self.uses_annotator = featurizer.uses_annotator(features)
        featurizer.check_functions(features)

    @abstractmethod
    def read(self, text: tf.Tensor, words: Words, given: Annotations | None = None) -> Sources:
        """Tokenizes sources [B], which the featurizer has already split into `words`."""

    @abstractmethod
    def target_ids(self, text: tf.Tensor, words: Words) -> tf.RaggedTensor:
        """Returns the ids, with EOS, of summaries [B] that are already split into `words`."""

    @abstractmethod
    def token_bytes(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns about how many bytes each id adds to a summary of any source, in float32."""

    def sources(self, text: tf.Tensor, given: Annotations | None = None) -> Sources:
        """Splits raw strings [B] into words and tokenizes them."""
        return self.read(text, self.featurizer.split_source(text), given)

    def resources(self) -> list[Any]:
        """Returns the tables and variables that a SavedModel must track."""
        annotator = self.featurizer.annotator.weights if self.uses_annotator else ()
        own = self.featurizer.functions.keys() & self.features
        tables = [*self.featurizer.tables, *(x for name in sorted(own) for x in tables_of(name))]
        return [*tables, *(weight.value for weight in annotator)]


def joined(
    words: tf.RaggedTensor, sources: Words, source: tf.Tensor, featurizer: Featurizer
) -> tuple[tf.Tensor, tf.Tensor]:
    """Joins summaries [N, (words)] twice: as text for readers, and in the corpus's spelling.

    `words` must be in the corpus's spelling. `source` [N] gives each summary's index in `sources`.
    """
    words, conventions = without_placeholders(words), featurizer.conventions
    restored = featurizer.restorer(words, Words(*(tf.gather(part, source) for part in sources)))
    return as_written(restored, conventions), as_corpus(words, conventions)
