"""The large vocabulary trick (Jean et al., 2015; Nallapati et al., 2016).

`LvtEmbedding` serves tfsum's models, and `LvtOutput` wraps it for any Keras model.

C is a batch's own vocabulary, and q is the probability that a word is in C. In shapes, B is the
batch size, and S and T are the lengths of the sources and the targets.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfrecords_tools.base.processor import cores
from tfrecords_tools.features.vocabulary import RESERVED
from tfsum.layers.embedding import Classes, EmbeddingSharedWeights
from tfsum.layers.layout import Layout
from tfsum.layers.projection import Projection
from tfsum.layers.public import PublicLayer, check_same_length, register
from tfsum.layers.room import EXACT, Room

_MARGIN = 0.1  # Batches with as many tokens differ by a few per cent in their number of words.


class BatchVocabulary(NamedTuple):
    """A batch's own vocabulary C.

    Attributes:
        words: The ids in C, and then any zeros that pad it to a fixed size.
        is_word: Whether each of them is in C.
        source: The source's ids as positions in C, [B, S].
        target: The target's ids as positions in C, [B, T].
    """

    words: tf.Tensor
    is_word: tf.Tensor
    source: tf.Tensor
    target: tf.Tensor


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

    def top_up(self) -> tf.Tensor:
        """Returns the most frequent words, as they stand in the weights when this is called.

        They are a constant, so that `tf.data` never has to fetch them from a GPU.
        """
        if self.ranked:
            return tf.range(min(self.lvt_size, self.vocab_size))
        with tf.init_scope():
            frequent = self.frequent.numpy()
        return tf.constant(frequent, tf.int32)

    def candidates(
        self, source: tf.Tensor, target: tf.Tensor, frequent: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        """Returns C, and `source` and `target` as positions in C.

        C holds the reserved ids and every word of the batch, topped up from `frequent`.
        """
        parts = [tf.range(len(RESERVED)), tf.reshape(source, [-1]), tf.reshape(target, [-1])]
        own, positions = tf.unique(tf.concat(parts, axis=0))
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
        vocabularies = batches.map(
            lambda batch: self.candidates(batch["source"], batch["target"], self.top_up())[0],
            num_parallel_calls=cores(),
        )
        counts, total = np.zeros(self.vocab_size), 0
        for words in tqdm(vocabularies, "counting LVT candidates", disable=None, leave=False):
            counts[words.numpy()] += 1
            total += 1
        undrawn = (1 - 1 / self.vocab_size) ** self.negatives
        self.log_q.assign(np.log(1 - (1 - np.maximum(counts, 1) / total) * undrawn))

    def batch_vocabulary(
        self, source: tf.Tensor, target: tf.Tensor, frequent: tf.Tensor, room: Room = EXACT
    ) -> BatchVocabulary:
        """Returns the `candidates` with the random negatives."""
        # The batch is the seed, so replicas, accumulation and resuming don't change its negatives.
        seed = [tf.reduce_sum(tf.cast(ids, tf.int64)) for ids in (source, target)]
        drawn = tf.random.stateless_uniform([self.negatives], seed, 0, self.vocab_size, tf.int32)
        words, source, target = self.candidates(source, target, frequent)
        words, _ = tf.unique(tf.concat([words, drawn], axis=0))
        count = tf.size(words)
        size = room.size("vocabulary", count, _MARGIN)
        padded = tf.pad(words, [[0, size - count]])
        return BatchVocabulary(padded, tf.range(size) < count, source, target)

    def arrange(self, source: tf.Tensor, target: tf.Tensor, room: Room) -> dict[str, Any]:
        return {"vocabulary": self.batch_vocabulary(source, target, self.top_up(), room)}

    def training_classes(self, batch: Mapping[str, Any], layout: Layout) -> Classes:
        """Returns C as the softmax's classes."""
        words, is_word, source, target = batch["vocabulary"]
        rows, offsets = tf.where(is_word[:, None], self.rows(words), 0), None
        if self.corrected:
            # Given the example, its source and the target so far are always in C: their q is 1.
            first_seen = tf.gather(_first_seen(source, target, tf.size(words)), layout.example)
            is_sampled = tf.cast(
                first_seen >= tf.cast(layout.position[:, None], tf.float32), tf.float32
            )
            log_q = tf.where(is_word, tf.gather(self.log_q.value, words), 0.0)
            offsets = tf.stop_gradient(is_sampled * -log_q)
        return Classes(rows, layout.pick(target), layout.is_real(), offsets, is_class=is_word)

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


@register
class LvtOutput(PublicLayer):
    """A softmax over a large vocabulary that trains on each batch's own words (Jean et al., 2015).

    In training, the softmax covers the words of the batch, topped up with the most frequent and a
    few random ones. Only those rows of the table are read, and only they get a gradient. Outside
    training it covers the whole vocabulary.

    Because the layer needs the targets to choose its words, it computes the loss itself and adds it
    to the model's losses: compile the model without one. Call `adapt` once before training.

    Args:
        vocab_size: The number of ids. Id 0 is padding.
        hidden_size: The width of the states.
        lvt_size: A batch's vocabulary is topped up to this size.
        corrected: Whether to correct the training logits for how seldom a word is in a batch's
            vocabulary. Without that, as in the paper, rare words flood the full softmax.
        negatives: How many more words to draw at random for each batch.

    Example:
        >>> output = LvtOutput(50_000, 64)
        >>> output.adapt(train_targets, batch_size=32)
        >>> trainer = keras.Model([ids, targets], output(states, targets))
        >>> predictor = keras.Model(ids, output(states))
    """

    def __init__(
        self,
        vocab_size: int,
        hidden_size: int,
        lvt_size: int = 2000,
        corrected: bool = True,
        negatives: int = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.hidden_size = hidden_size
        self.lvt_size = lvt_size
        self.corrected = corrected
        self.negatives = negatives
        self.embedding = LvtEmbedding(
            vocab_size, hidden_size, lvt_size, corrected, negatives, False, dtype=self.dtype_policy
        )
        self.is_adapted = self.add_weight(
            (), "zeros", trainable=False, autocast=False, name="is_adapted"
        )

    @property
    def table(self) -> keras.Variable:
        """The weights, `[vocab_size, hidden_size]`, with one row for each id."""
        return self.embedding.table

    def adapt(self, targets: Any, sources: Any = None, batch_size: int = 32) -> None:
        """Counts which words are frequent, and how often each is in a batch's vocabulary.

        Args:
            targets: The training targets, `[examples, length]`. Or a finite `tf.data.Dataset` of
                training's batches, each of them targets or a pair of targets and sources.
            sources: The source ids, `[examples, source length]`, if the layer is called with them.
            batch_size: The size of a batch on one device in training. A dataset has its own.
        """
        batches = targets
        if not isinstance(targets, tf.data.Dataset):
            arrays = targets if sources is None else (targets, sources)
            batches = tf.data.Dataset.from_tensor_slices(arrays).batch(batch_size)
        elif sources is not None:
            raise ValueError("a dataset must hold its own sources, as pairs (targets, sources)")
        self.embedding.observe(batches.map(_as_batch))
        self.is_adapted.assign(1.0)

    def call(
        self,
        states: tf.Tensor,
        targets: tf.Tensor | None = None,
        sources: tf.Tensor | None = None,
        training: bool = False,
        states_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns each target's cross-entropy or, without targets, the logits of every id.

        The cross-entropies are `[batch, length]`, with 0 for padding, and their mean is the layer's
        loss. The logits are `[batch, length, vocab_size]`. Both are float32.

        Args:
            states: The vectors to predict from, `[batch, length, hidden_size]`.
            targets: The right ids, `[batch, length]`. Those that are 0 or masked don't count.
            sources: Further ids of this vocabulary, `[batch, any length]`, to put in the batch's
                vocabulary. A summarizer passes its source texts.
        """
        self._check(states, targets, sources)
        states = tf.cast(states, self.compute_dtype)
        if targets is None:
            if training:
                raise ValueError("LvtOutput needs `targets` in training, to choose a batch's words")
            return tf.cast(Projection(self.embedding.all_rows())(states), tf.float32)
        check_same_length("targets", targets, states)
        if states_mask is not None:
            targets = tf.where(states_mask, targets, tf.zeros_like(targets))
        batch = _as_batch(targets, sources)
        layout = Layout.of(batch["target"] != 0)
        if training:
            tf.debugging.assert_positive(self.is_adapted.value, "call LvtOutput.adapt before fit")
            frequent = tf.cast(self.embedding.frequent.value, tf.int32)  # `adapt` may run again.
            words = self.embedding.batch_vocabulary(batch["source"], batch["target"], frequent)
            classes = self.embedding.training_classes({"vocabulary": words}, layout)
        else:
            classes = self.embedding.all_classes(batch["target"], layout)
        logits = tf.cast(Projection(classes.rows)(layout.pick(states)), tf.float32)
        if classes.offsets is not None:
            logits += classes.offsets
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(classes.labels, logits)
        self.add_loss(tf.reduce_sum(losses) / tf.cast(tf.maximum(tf.size(losses), 1), tf.float32))
        return layout.pad(losses)

    def compute_output_spec(
        self, states: Any, targets: Any = None, sources: Any = None, **_: Any
    ) -> keras.KerasTensor:
        self._check(states, targets, sources)
        last = (self.vocab_size,) if targets is None else ()
        return keras.KerasTensor((*states.shape[:2], *last), "float32")

    def _check(self, states: Any, targets: Any, sources: Any) -> None:
        self.check_shape("states", states, "batch", "length", self.hidden_size)
        for name, ids in (("targets", targets), ("sources", sources)):
            if ids is not None:
                self.check_shape(name, ids, "batch", "length")


@tf.autograph.experimental.do_not_convert
def _as_batch(targets: tf.Tensor, sources: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
    sources = targets[:, :0] if sources is None else sources
    return {"source": tf.cast(sources, tf.int32), "target": tf.cast(targets, tf.int32)}
