"""UMST's class embedding and its encoder (Li et al., 2022), for packed and for padded batches.

W-GCN is the paper's graph convolution over the subwords of each word, and P-GCN its convolution
over the words' dependency tree. In shapes, B is the batch size, S the padded length in subwords, N
the number of subwords without padding, and d the hidden size.
"""

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.embedding import EmbeddingSharedWeights
from tfsum.layers.layout import Layout
from tfsum.layers.normalization import LayerNormalization
from tfsum.layers.public import PublicLayer, check_same_length, register
from tfsum.layers.room import EXACT, Room
from tfsum.layers.stacks import PrePostProcessingWrapper, Stack, make_feed_forward
from tfsum.layers.umst.gcn import GraphAttention, GraphPooling, SparseGraphConvolution
from tfsum.layers.umst.graphs import Edges, Grouping, Structure
from tfsum.layers.umst.rectified_attention import Maps, RectifiedSelfAttention
from tfsum.settings.model import ModelSettings


class ClassEmbedding(EmbeddingSharedWeights):
    """Embeds whether a subword is a whole word (row 1) or a piece of a split word (row 2)."""

    def __init__(self, hidden_size: int, **kwargs: Any) -> None:
        super().__init__(3, hidden_size, **kwargs)

    def call(self, is_piece: tf.Tensor) -> tf.Tensor:
        """Returns the class embeddings [N, d], given which subwords are pieces, [N]."""
        classes = 1 + tf.cast(is_piece, tf.int32)
        table = tf.cast(self.table.value, self.compute_dtype) * self.hidden_size**0.5
        return tf.one_hot(classes, 3, dtype=table.dtype) @ table

    def get_config(self) -> dict[str, Any]:
        return {**keras.layers.Layer.get_config(self), "hidden_size": self.hidden_size}


class MultiscaleLayer(keras.layers.Layer):
    """One layer of UMST's encoder.

    It applies W-GCN, down-sampling to words, P-GCN, rectified self-attention and a feed-forward
    network, in that order.
    """

    def __init__(self, settings: ModelSettings, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        width, policy = settings.hidden_size, self.dtype_policy

        def graph_layer() -> PrePostProcessingWrapper:
            if settings.graph_layer == "pooling":
                return PrePostProcessingWrapper(GraphPooling(dtype=policy), settings)
            kind = GraphAttention if settings.graph_layer == "gat" else SparseGraphConvolution
            return PrePostProcessingWrapper(
                kind(width, settings.relu_dropout, dtype=policy), settings
            )

        self.word_gcn = graph_layer() if settings.intra_group else None
        self.phrase_gcn = graph_layer() if settings.inter_group else None
        self.word_norm = LayerNormalization(width, dtype=policy)
        attention = RectifiedSelfAttention(
            width,
            settings.num_heads,
            settings.attention_dropout,
            settings.relative_distance,
            normalized_lift=settings.normalized_lift,
            dtype=policy,
        )
        self.attention = PrePostProcessingWrapper(attention, settings)
        self.feed_forward = make_feed_forward(settings, policy)
        self.built = True

    def scales(
        self, x: tf.Tensor, structure: Structure, training: bool = False
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the subwords' states after W-GCN, and the words' after P-GCN and a layer norm."""
        if self.word_gcn is not None:
            x = self.word_gcn(x, structure.subword_graph(), training=training)
        u = structure.grouping.down(x)
        if self.phrase_gcn is not None:
            u = self.phrase_gcn(u, structure.phrase_graph(), training=training)
        return x, self.word_norm(u)

    def call(self, x: tf.Tensor, *, structure: Structure, training: bool = False) -> tf.Tensor:
        x, u = self.scales(x, structure, training)
        x = self.attention(x, u, structure.grouping, training=training)
        return self.feed_forward(x, training=training)

    def maps(self, x: tf.Tensor, structure: Structure) -> Maps:
        x, u = self.scales(x, structure)
        normalized = self.attention.layer_norm(x)
        return self.attention.layer.maps(normalized, u, structure.grouping)


class MultiscaleEncoderStack(Stack):
    """Encodes subwords [N, d], given the `structure` of their words.

    Args:
        settings: The model's size.
        ends_in_eos: Whether each text's last word is EOS, which is no word's head.
    """

    def __init__(self, settings: ModelSettings, ends_in_eos: bool = True, **kwargs: Any) -> None:
        super().__init__(settings, settings.encoder_layers, **kwargs)
        self.ends_in_eos = ends_in_eos

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "ends_in_eos": self.ends_in_eos}

    def make_layer(self) -> MultiscaleLayer:
        return MultiscaleLayer(self._settings, dtype=self.dtype_policy)

    def structure(
        self, word_ids: tf.Tensor, heads: tf.Tensor | None, room: Room = EXACT
    ) -> Structure:
        """Returns the structure of the subwords' `word_ids` [B, S] and the words' `heads`."""
        grouping, graphs = Grouping.from_ids(word_ids, room), {}
        if self._settings.intra_group:
            graphs["subwords"] = grouping.subword_edges()
        if self._settings.inter_group:
            graphs["phrases"] = grouping.phrase_edges(heads, self.ends_in_eos)
        return Structure.of(grouping, graphs, room)

    def call(self, x: tf.Tensor, *, structure: Structure, training: bool = False) -> tf.Tensor:
        for layer in self.layers:
            x = layer(x, structure=structure, training=training)
        return self.output_normalization(x)

    def maps(self, x: tf.Tensor, structure: Structure) -> Iterator[Maps]:
        """Yields each layer's attention maps. It must be called eagerly."""
        for layer in self.layers:
            yield layer.maps(x, structure)
            x = layer(x, structure=structure)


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
        structure = self.stack.structure(word_ids, tf.cast(heads, tf.int32))
        layout = structure.grouping.subwords
        subwords = tf.cast(layout.pick(states), self.compute_dtype)
        encoded = self.stack(subwords, structure=structure, training=training)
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
            _by_text(grouping.subword_edges(), grouping.subwords, word_ids),
            _by_text(grouping.phrase_edges(heads, ends_in_eos=False), grouping.words(), heads),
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


def _by_text(edges: Edges, layout: Layout, padded: tf.Tensor) -> tf.SparseTensor:
    """Splits a graph [N, N] over all of a batch's nodes into one graph for each text.

    The result is [batch, length, length], where `padded` is [batch, length].
    """
    graph = tf.sparse.reorder(edges.matrix(tf.size(layout.example)))
    text = tf.gather(layout.example, graph.indices[:, :1])
    indices = tf.concat([text, tf.gather(layout.position, graph.indices)], axis=1)
    size, length = tf.unstack(tf.shape(padded, tf.int64))
    return tf.SparseTensor(tf.cast(indices, tf.int64), graph.values, [size, length, length])
