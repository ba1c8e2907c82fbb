"""The large vocabulary trick (Jean et al., 2015; Nallapati et al., 2016).

C is a batch's own vocabulary, and q is the probability that a word is in C. In shapes, B is the
batch size, and S and T are the lengths of the sources and the targets.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfrecords_tools.features.vocabulary import RESERVED
from tfsum.layers.embedding import Classes, EmbeddingSharedWeights
from tfsum.layers.layout import Layout


class LvtEmbedding(EmbeddingSharedWeights):
    """An embedding table whose training logits cover only the batch's own vocabulary C.

    `all_rows` still returns the whole table.

    Args:
        vocab_size: The number of words.
        hidden_size: The width of the embeddings.
        lvt_size: C is topped up to this size with frequent words.
        corrected: Whether to subtract log q from the training logits. Without that, rare words are
            seldom pushed down, and flood the full softmax.
        negatives: How many more words to draw at random into C.
        ranked: Whether ids run from the most frequent word down. If not, `observe` finds the most
            frequent words of the targets.
    """

    def __init__(
        self,
        vocab_size: int,
        hidden_size: int,
        lvt_size: int,
        corrected: bool,
        negatives: int = 0,
        ranked: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocab_size, hidden_size, **kwargs)
        self.lvt_size = lvt_size
        self.corrected = corrected
        self.negatives = negatives
        self.ranked = ranked
        if not ranked:
            self.frequent = self.add_weight(
                (min(lvt_size, vocab_size),), "zeros", dtype="int64", trainable=False
            )
        if corrected:
            self.log_q = self.add_weight(
                shape=(vocab_size,), initializer="zeros", trainable=False, autocast=False
            )

    def candidates(self, source: tf.Tensor, target: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Returns C, and `source` and `target` as positions in C.

        C holds the reserved ids and every word of the batch, topped up with the most frequent.
        """
        parts = [tf.range(len(RESERVED)), tf.reshape(source, [-1]), tf.reshape(target, [-1])]
        own, positions = tf.unique(tf.concat(parts, axis=0))
        frequent = tf.range(min(self.lvt_size, self.vocab_size))
        if not self.ranked:
            frequent = tf.cast(self.frequent.value, tf.int32)
        topped_up, _ = tf.unique(tf.concat([own, frequent], axis=0))
        _, in_source, in_target = tf.split(positions, [tf.size(part) for part in parts])
        return (
            topped_up[: tf.maximum(self.lvt_size, tf.size(own))],
            tf.reshape(in_source, tf.shape(source)),
            tf.reshape(in_target, tf.shape(target)),
        )

    def observe(self, batches: tf.data.Dataset) -> None:
        """Takes word statistics from one epoch of batches.

        Unless the ids are ranked, it finds the most frequent target words. If the logits are
        corrected, it estimates q as the share of batches whose C has the word, counting at least
        one batch. The probability of being drawn as a negative is known, so a formula adds it to q.
        """
        if not self.ranked:
            counts = np.zeros(self.vocab_size)
            for batch in batches.as_numpy_iterator():
                np.add.at(counts, batch["target"], 1)
            self.frequent.assign(np.argsort(-counts, kind="stable")[: self.lvt_size])
        if not self.corrected:
            return
        vocabularies = batches.map(lambda b: self.candidates(b["source"], b["target"])[0])
        counts, total = np.zeros(self.vocab_size), 0
        for words in tqdm(vocabularies, "counting LVT candidates", disable=None, leave=False):
            counts[words.numpy()] += 1
            total += 1
        undrawn = (1 - 1 / self.vocab_size) ** self.negatives
        self.log_q.assign(np.log(1 - (1 - np.maximum(counts, 1) / total) * undrawn))

    def batch_words(self, source: tf.Tensor, target: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Returns the same as `candidates`, with the random negatives added to C."""
        # The batch is the seed, so replicas, accumulation and resuming don't change its negatives.
        seed = [tf.reduce_sum(tf.cast(ids, tf.int64)) for ids in (source, target)]
        drawn = tf.random.stateless_uniform([self.negatives], seed, 0, self.vocab_size, tf.int32)
        words, source, target = self.candidates(source, target)
        return tf.unique(tf.concat([words, drawn], axis=0))[0], source, target

    def batch_classes(self, source: tf.Tensor, target: tf.Tensor, layout: Layout) -> Classes:
        """Returns C as the softmax classes for the ids `source` [B, S] and `target` [B, T]."""
        words, source, target = self.batch_words(source, target)
        offsets = None
        if self.corrected:
            # Given the example, its source and the target so far are always in C: their q is 1.
            first_seen = tf.gather(_first_seen(source, target, tf.size(words)), layout.example)
            is_sampled = tf.cast(
                first_seen >= tf.cast(layout.position[:, None], tf.float32), tf.float32
            )
            offsets = tf.stop_gradient(is_sampled * -tf.gather(self.log_q.value, words))
        return Classes(self.rows(words), layout.pick(target), offsets)

    def get_config(self) -> dict[str, Any]:
        names = ("lvt_size", "corrected", "negatives", "ranked")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _first_seen(source: tf.Tensor, target: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns [B, |C|]: the first position at which each example's target has each word.

    That is -1 for a word of the example's source, and huge for a word of neither side. The result
    is float32, because TensorFlow computes int32 on the host even beside a GPU.
    """
    batch, length = tf.shape(target)[0], tf.shape(target)[1]
    times = tf.concat([-tf.ones_like(source), tf.zeros_like(target) + tf.range(length)], axis=1)
    slots = tf.concat([source, target], axis=1) + tf.range(batch)[:, None] * size
    first = tf.math.unsorted_segment_min(tf.cast(times, tf.float32), slots, batch * size)
    return tf.reshape(first, [batch, size])
