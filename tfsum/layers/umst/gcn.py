"""UMST's graph layers, which serve both its subword graph and its dependency graph.

Each layer takes the states [N, d] of N nodes and a sparse adjacency matrix A [N, N] that has a loop
at every node. It returns new states [N, d]. The public `GraphConvolution` takes padded batches.
"""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers import steady
from tfsum.layers.dropout import Dropout
from tfsum.layers.layout import Layout
from tfsum.layers.projection import Dense
from tfsum.layers.public import PublicLayer, check_same_length, register
from tfsum.layers.umst.graphs import degrees, product

_LEAK = 0.2


class SparseGraphConvolution(keras.layers.Layer):
    """Computes Â·dropout(relu(Â·x·W + b)), a graph convolution (Kipf and Welling, 2017).

    Â = D^-½·A·D^-½ is the normalized adjacency matrix, where D holds the nodes' degrees.

    Args:
        hidden_size: The width d.
        dropout: The rate of the dropout after the ReLU.
    """

    def __init__(self, hidden_size: int, dropout: float, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.hidden_size = hidden_size
        self.dropout = dropout
        self.dense = Dense(hidden_size, hidden_size, "relu", dtype=self.dtype_policy)
        self._drop = Dropout(dropout, dtype=self.dtype_policy)
        self.built = True

    def normalized_edges(self, x: tf.Tensor, graph: tf.SparseTensor) -> tf.SparseTensor:
        """Returns Â: the graph, with each edge divided by the root of both ends' degrees."""
        ends = tf.gather(degrees(graph), graph.indices)
        scales = steady.applied(tf.math.rsqrt, tf.reduce_prod(ends, axis=1))
        return graph.with_values(graph.values * scales)

    def call(self, x: tf.Tensor, graph: tf.SparseTensor, training: bool = False) -> tf.Tensor:
        weights = self.normalized_edges(x, graph)
        return product(weights, self._drop(self.dense(product(weights, x)), training=training))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "hidden_size": self.hidden_size, "dropout": self.dropout}


class GraphAttention(SparseGraphConvolution):
    """A graph convolution whose edge weights come from attention (Veličković et al., 2018).

    Row i of Â is replaced by the softmax of leaky_relu(a·x_i + b·x_j) over i's neighbours j.
    """

    def __init__(self, hidden_size: int, dropout: float, **kwargs: Any) -> None:
        super().__init__(hidden_size, dropout, **kwargs)
        self.scorer = Dense(hidden_size, 2, use_bias=False, dtype=self.dtype_policy)

    def normalized_edges(self, x: tf.Tensor, graph: tf.SparseTensor) -> tf.SparseTensor:
        halves = tf.cast(self.scorer(x), tf.float32)
        rows, columns = tf.unstack(graph.indices, axis=1)
        scores = tf.nn.leaky_relu(
            tf.gather(halves[:, 0], rows) + tf.gather(halves[:, 1], columns), _LEAK
        )
        highest = tf.math.unsorted_segment_max(tf.stop_gradient(scores), rows, graph.dense_shape[0])
        weights = steady.applied(tf.exp, scores - tf.gather(highest, rows))
        return _row_normalized(graph.with_values(graph.values * weights))


class GraphPooling(keras.layers.Layer):
    """Averages each node's state with its neighbours' states. It has no trainable weights."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.built = True

    def call(self, x: tf.Tensor, graph: tf.SparseTensor, training: bool = False) -> tf.Tensor:
        return product(_row_normalized(graph), x)


def _row_normalized(graph: tf.SparseTensor) -> tf.SparseTensor:
    return graph.with_values(graph.values / tf.gather(degrees(graph), graph.indices[:, 0]))


@register
class GraphConvolution(PublicLayer):
    """Mixes each node's state with its neighbours', as `Â·dropout(relu(Â·x·W + b))`.

    Â is the adjacency matrix with a loop of weight 1 at every node, and each edge divided by the
    root of both ends' degrees (Kipf and Welling, 2017). The products are sparse, so their cost
    grows with the number of edges. Masked nodes have no edges, and their outputs are zeros.

    Args:
        hidden_size: The width of the input and of the output.
        dropout: The rate of the dropout after the ReLU.

    Example:
        >>> subword_graph, _ = MultiscaleGraphs()(word_ids, heads)
        >>> states = states + GraphConvolution(64)(states, subword_graph)
    """

    def __init__(self, hidden_size: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden_size = hidden_size
        self.dropout = dropout
        self.convolution = SparseGraphConvolution(hidden_size, dropout, dtype=self.dtype_policy)

    def call(
        self,
        states: tf.Tensor,
        graph: tf.Tensor | tf.SparseTensor,
        training: bool = False,
        states_mask: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """Returns the new states, `[batch, nodes, hidden_size]`.

        Args:
            states: The nodes' states, `[batch, nodes, hidden_size]`.
            graph: The adjacency matrices, `[batch, nodes, nodes]`, dense or sparse. An entry is the
                weight of an edge, and must not be negative. The diagonal is replaced by the loops.
        """
        self._check(states, graph)
        check_same_length("graph", graph, states)
        tf.debugging.assert_equal(tf.shape(graph)[1], tf.shape(graph)[2], "`graph` must be square")
        layout = Layout.of(
            tf.ones(tf.shape(states)[:2], tf.bool) if states_mask is None else states_mask
        )
        nodes = tf.cast(layout.pick(states), self.compute_dtype)
        sparse = graph if isinstance(graph, tf.SparseTensor) else tf.sparse.from_dense(graph)
        return layout.pad(self.convolution(nodes, _joined(sparse, layout), training=training))

    def compute_output_spec(self, states: Any, graph: Any, **_: Any) -> keras.KerasTensor:
        self._check(states, graph)
        return keras.KerasTensor(states.shape, self.compute_dtype)

    def _check(self, states: Any, graph: Any) -> None:
        self.check_shape("states", states, "batch", "nodes", self.hidden_size)
        self.check_shape("graph", graph, "batch", "nodes", "nodes")


def _joined(graphs: tf.SparseTensor, layout: Layout) -> tf.SparseTensor:
    """Joins B graphs of T nodes, [B, T, T], into one graph [N, N] over the N unmasked nodes."""
    weights = tf.cast(graphs.values, tf.float32)
    tf.debugging.assert_non_negative(weights, "the edges of `graph` must not be negative")
    ends = tf.gather(graphs.indices, [[0, 1], [0, 2]], axis=1)  # Both ends, as (text, position).
    is_kept = tf.reduce_all(tf.gather_nd(layout.is_token, ends), axis=1)
    is_kept &= graphs.indices[:, 1] != graphs.indices[:, 2]
    edges = tf.gather_nd(tf.cast(layout.row, tf.int64), ends[is_kept])
    count = tf.size(layout.example, tf.int64)
    loops = tf.stack([tf.range(count)] * 2, axis=1)
    values = tf.concat([weights[is_kept], tf.ones([count])], axis=0)
    return tf.SparseTensor(tf.concat([edges, loops], 0), values, [count, count])
