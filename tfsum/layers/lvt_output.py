"""The large vocabulary trick as the output layer of any Keras model."""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.embedding import Classes
from tfsum.layers.layout import Layout
from tfsum.layers.lvt import LvtEmbedding
from tfsum.layers.projection import Projection
from tfsum.layers.public import PublicLayer, check_same_length, register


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
            classes = self.embedding.batch_classes(batch["source"], batch["target"], layout)
        else:
            classes = Classes(self.embedding.all_rows(), layout.pick(batch["target"]))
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
