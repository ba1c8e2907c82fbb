"""Computes term frequency and inverse document frequency, binned at the training deciles."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfrecords_tools.text.conventions import UNKNOWN

BINS = 10


def occurrences(words: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns, for each word of a batch, its count in its own text and that text's length."""
    rows = words.value_rowids()
    _, word = tf.unique(words.values, out_idx=tf.int64)
    _, pair, counts = tf.unique_with_counts(rows * tf.size(word, tf.int64) + word)
    return tf.gather(counts, pair), tf.cast(tf.gather(words.row_lengths(), rows), tf.int32)


def term_frequency(words: tf.RaggedTensor) -> tf.Tensor:
    counts, lengths = occurrences(words)
    return tf.cast(counts, tf.float64) / tf.cast(lengths, tf.float64)


def _edges(values: np.ndarray, weights: Sequence[int]) -> list[float]:
    order = np.argsort(values)
    seen = np.cumsum(np.asarray(weights)[order])
    return values[order][np.searchsorted(seen, seen[-1] * np.arange(1, BINS) / BINS)].tolist()


@dataclasses.dataclass(frozen=True)
class TfIdf:
    """The learned TF and IDF bins. A value's bin is the number of edges at or below it.

    Attributes:
        tf_edges: The deciles of TF over the words of the training sources.
        idf_edges: The deciles of IDF over the words of the training sources.
        idf_bins: The IDF bin of each word in the word list.
    """

    tf_edges: Sequence[float]
    idf_edges: Sequence[float]
    idf_bins: Sequence[int]

    @classmethod
    def learn(
        cls,
        words: Sequence[str],
        sources: int,
        source_counts: Counter[str],
        document_counts: Counter[str],
        frequencies: Counter[float],
    ) -> "TfIdf":
        """Learns the bins from how often, and in how many of the sources, each word occurs."""
        listed = set(words) - {UNKNOWN}

        def idf(of: Sequence[str]) -> np.ndarray:
            # An unknown word gets a document count of 0: it stands for a rare word, however common
            # the placeholder is.
            found_in = np.array([document_counts[word] if word in listed else 0 for word in of])
            return np.log((1 + sources) / (1 + found_in))

        idf_edges = _edges(idf(list(source_counts)), list(source_counts.values()))
        return cls(
            tf_edges=_edges(np.array(list(frequencies)), list(frequencies.values())),
            idf_edges=idf_edges,
            idf_bins=np.searchsorted(idf_edges, idf(words), side="right").tolist(),
        )

    def tf_bin(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        reached = term_frequency(words)[:, None] >= tf.constant(list(self.tf_edges), tf.float64)
        return words.with_values(tf.reduce_sum(tf.cast(reached, tf.int32), axis=1))

    def idf_bin(self, word_ids: tf.RaggedTensor) -> tf.RaggedTensor:
        return tf.gather(np.array(self.idf_bins, np.int32), word_ids)
