"""UMST's encoder and its graphs, for padded batches."""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.layout import Layout
from tfsum.layers.public import PublicLayer, check_same_length, register
from tfsum.layers.umst.encoder import MultiscaleEncoderStack
from tfsum.layers.umst.graphs import Grouping
from tfsum.settings.model import ModelSettings


@register
class MultiscaleEncoder(PublicLayer):
    """UMST's encoder (Li et al., 2022), which attends over subwords and over words at once.

    Each layer convolves over the subwords of each word, pools them into words, and convolves over
    the words' dependency tree. It then averages the attention of subwords with that of words, and
    ends in a feed-forward network. The outputs of padding are zeros.

    The encoder adds no absolute positions. Add them to its input, or set `relative_distance`.

    Args:
        hidden_size: The width of the input and of the output. It must be even.
        num_heads: The number of attention heads, which must divide `hidden_size`.
        filter_size: The inner width of the feed-forward networks.
        num_layers: The number of layers.
        dropout: The rate of every dropout in the encoder.
        relative_distance: Attention learns relative positions up to this distance. 0 turns that
            off.

    Example:
        >>> encoder = MultiscaleEncoder(64, num_heads=4, filter_size=256, num_layers=2)
        >>> states = encoder(states, word_ids, heads)
    """

    def __init__(
        self,
        hidden_size: int,
        num_heads: int,
        filter_size: int,
        num_layers: int,
        dropout: float = 0.0,
        relative_distance: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_size = hidden_size
        self.num_heads = num_heads
        self.filter_size = filter_size
        self.num_layers = num_layers
        self.dropout = dropout
        self.relative_distance = relative_distance
        settings = ModelSettings(
            model="umst",
            hidden_size=hidden_size,
            num_heads=num_heads,
            filter_size=filter_size,
            encoder_layers=num_layers,
            dropout=dropout,
            attention_dropout=dropout,
            relu_dropout=dropout,
            rpr=bool(relative_distance),
            rpr_distance=relative_distance or 1,
        )
        self.stack = MultiscaleEncoderStack(settings, ends_in_eos=False, dtype=self.dtype_policy)

    def call(
        self,
        states: tf.Tensor,
        word_ids: tf.Tensor,
        heads: tf.Tensor,
        training: bool = False,
        states_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns the encoded subwords, `[batch, length, hidden_size]`.

        Args:
            states: The subwords' embeddings, `[batch, length, hidden_size]`.
            word_ids: Each subword's word, `[batch, length]`, counted from 1 in each text. Padding
                has 0. So "un" "lock" "it" and one pad are `[1, 1, 2, 0]`.
            heads: Each word's head in the dependency tree, `[batch, words]`, counted from 1 as in
                CoNLL-U. A root and padding have 0. A head past the text's last word is ignored.
        """
        self._check(states, word_ids, heads)
        check_same_length("word_ids", word_ids, states)
        word_ids = tf.cast(word_ids, tf.int32)
        if states_mask is not None:
            message = "`word_ids` must count from 1, but an unmasked subword has 0"
            tf.debugging.assert_positive(word_ids[states_mask], message)
            word_ids = tf.where(states_mask, word_ids, 0)
        _check_structure(word_ids, heads)
        # Attention needs something to attend to, so a text of padding alone keeps its first place.
        is_token, is_first = word_ids > 0, tf.range(tf.shape(word_ids)[1]) == 0
        word_ids = tf.where(is_first & ~tf.reduce_any(is_token, 1, keepdims=True), 1, word_ids)
        layout = Layout.of(word_ids > 0)
        subwords = tf.cast(layout.pick(states), self.compute_dtype)
        encoded = self.stack(subwords, word_ids, tf.cast(heads, tf.int32), training=training)
        return layout.pad(encoded) * tf.cast(is_token[:, :, None], encoded.dtype)

    def compute_output_spec(
        self, states: Any, word_ids: Any, heads: Any, **_: Any
    ) -> keras.KerasTensor:
        self._check(states, word_ids, heads)
        return keras.KerasTensor(states.shape, self.compute_dtype)

    def _check(self, states: Any, word_ids: Any, heads: Any) -> None:
        self.check_shape("states", states, "batch", "length", self.hidden_size)
        self.check_shape("word_ids", word_ids, "batch", "length")
        self.check_shape("heads", heads, "batch", "words")


@register
class MultiscaleGraphs(PublicLayer):
    """Builds UMST's two graphs, as sparse adjacency matrices for `GraphConvolution`.

    `MultiscaleEncoder` builds them by itself, so only an encoder of your own design needs this.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def call(
        self, word_ids: tf.Tensor, heads: tf.Tensor
    ) -> tuple[tf.SparseTensor, tf.SparseTensor]:
        """Returns the subword graph and the dependency graph. Both are undirected, and have loops.

        The first, `[batch, length, length]`, links the subwords of each word. The second,
        `[batch, words, words]`, links each word with its head.

        Args:
            word_ids: Each subword's word, `[batch, length]`, as `MultiscaleEncoder` takes them.
            heads: Each word's head, `[batch, words]`, as `MultiscaleEncoder` takes them.
        """
        word_ids, heads = tf.cast(word_ids, tf.int32), tf.cast(heads, tf.int32)
        _check_structure(word_ids, heads)
        grouping = Grouping.from_ids(word_ids)
        return (
            _by_text(grouping.subword_graph(), grouping.subwords, word_ids),
            _by_text(grouping.phrase_graph(heads, ends_in_eos=False), grouping.words, heads),
        )

    def compute_output_spec(self, word_ids: Any, heads: Any) -> tuple[keras.KerasTensor, ...]:
        self.check_shape("word_ids", word_ids, "batch", "length")
        self.check_shape("heads", heads, "batch", "words")
        shapes = (word_ids.shape, heads.shape)
        return tuple(keras.KerasTensor((*s, s[1]), "float32", sparse=True) for s in shapes)


def _check_structure(word_ids: tf.Tensor, heads: tf.Tensor) -> None:
    """Fails when the batch runs, unless word ids count up from 1, and every word has a head."""
    layout = Layout.of(word_ids != 0)
    ids = layout.pick(word_ids)
    starts_text = layout.example != tf.pad(layout.example, [[1, 0]], constant_values=-1)[:-1]
    rises = ids - tf.where(starts_text, 0, tf.pad(ids, [[1, 0]])[:-1])
    message = "`word_ids` must start at 1 in each text, and then rise by 0 or 1"
    tf.debugging.Assert(tf.reduce_all((rises == 0) | (rises == 1)), [message])
    message = "`heads` must have a column for every word that `word_ids` counts"
    tf.debugging.assert_less_equal(ids, tf.shape(heads)[1], message)


def _by_text(graph: tf.SparseTensor, layout: Layout, padded: tf.Tensor) -> tf.SparseTensor:
    """Splits a graph [N, N] over all of a batch's nodes into one graph for each text.

    The result is [batch, length, length], where `padded` is [batch, length].
    """
    text = tf.gather(layout.example, graph.indices[:, :1])
    indices = tf.concat([text, tf.gather(layout.position, graph.indices)], axis=1)
    size, length = tf.unstack(tf.shape(padded, tf.int64))
    return tf.SparseTensor(tf.cast(indices, tf.int64), graph.values, [size, length, length])
