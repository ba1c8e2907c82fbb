"""UMST's graph layers, which serve both its subword graph and its dependency graph.

Each layer takes the states [N, d] of N nodes and a sparse adjacency matrix A [N, N] that has a loop
at every node. It returns new states [N, d].
"""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.dropout import Dropout
from tfsum.layers.projection import Dense
from tfsum.layers.umst.graphs import product, row_sums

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
        degrees = tf.gather(row_sums(graph), graph.indices)
        return graph.with_values(graph.values * tf.math.rsqrt(tf.reduce_prod(degrees, axis=1)))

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
        return _row_normalized(graph.with_values(tf.exp(scores - tf.gather(highest, rows))))


class GraphPooling(keras.layers.Layer):
    """Averages each node's state with its neighbours' states. It has no trainable weights."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.built = True

    def call(self, x: tf.Tensor, graph: tf.SparseTensor, training: bool = False) -> tf.Tensor:
        return product(_row_normalized(graph), x)


def _row_normalized(graph: tf.SparseTensor) -> tf.SparseTensor:
    return graph.with_values(graph.values / tf.gather(row_sums(graph), graph.indices[:, 0]))
