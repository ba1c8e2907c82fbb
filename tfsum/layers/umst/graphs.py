"""A batch's graphs, each stored as one block-diagonal `SparseTensor` over all its examples.

A batch's N subwords are the nodes of one graph, and its M words are the nodes of another. EOS is a
word of its own. G [N, M] is 1 where a subword belongs to a word, and n is each word's number of
subwords. B is the batch size, S the padded length in subwords, and d the hidden size.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tfsum.layers import steady
from tfsum.layers.gradients import custom_gradient
from tfsum.layers.layout import Layout


class Grouping(NamedTuple):
    """Records which subwords make up which words.

    Attributes:
        ids: Each subword's word, [B, S], counted from 1 in each text. Padding has 0.
        subwords: The layout of the N subwords.
        words: The layout of the M words.
        members: Gᵀ, [M, N], which is 1 where a word holds a subword.
        sizes: Each word's number of subwords n, as float32 [M].
    """

    ids: tf.Tensor
    subwords: Layout
    words: Layout
    members: tf.SparseTensor
    sizes: tf.Tensor

    @classmethod
    def from_ids(cls, ids: tf.Tensor) -> "Grouping":
        subwords = Layout.of(ids > 0)
        counts = tf.reduce_max(ids, axis=1)
        words, before = Layout.of(tf.sequence_mask(counts)), tf.cumsum(counts, exclusive=True)
        owners = tf.gather(before, subwords.example) + subwords.pick(ids) - 1
        indices = tf.cast(tf.stack([owners, tf.range(tf.size(owners))], axis=1), tf.int64)
        shape = [tf.size(layout.example, tf.int64) for layout in (words, subwords)]
        members = tf.SparseTensor(indices, tf.ones_like(owners, tf.float32), shape)
        return cls(ids, subwords, words, members, row_sums(members))

    def own_sizes(self) -> tf.Tensor:
        """Returns the number of subwords in each subword's word, [N]."""
        return tf.gather(self.sizes, self.members.indices[:, 0])

    def down(self, x: tf.Tensor) -> tf.Tensor:
        """Pools the subwords' states [N, d] into the words' states [M, d], as Gᵀ·x / √n."""
        return product(self.members.with_values(steady.applied(tf.math.rsqrt, self.own_sizes())), x)

    def up(self, u: tf.Tensor) -> tf.Tensor:
        """Copies each word's state in `u` [M, d] to its subwords, as G·u [N, d]."""
        return product(tf.sparse.transpose(self.members), u)

    def subword_graph(self) -> tf.SparseTensor:
        """Returns the graph G·Gᵀ [N, N], which links all subwords of a word and has loops."""
        owners, sizes = self.members.indices[:, 0], tf.cast(self.sizes, tf.int64)
        ends = tf.gather(tf.cumsum(sizes), owners)
        mates = tf.ragged.range(ends - tf.gather(sizes, owners), ends)
        edges = tf.stack([mates.value_rowids(), mates.values], axis=1)
        return _graph(edges, self.members.dense_shape[1])

    def phrase_graph(self, heads: tf.Tensor, ends_in_eos: bool = True) -> tf.SparseTensor:
        """Returns the undirected dependency graph [M, M], with a loop at every word.

        `heads` [B, words] gives each word's head, counted from 1. A head that is 0, or past the end
        of its text, makes no edge. With `ends_in_eos`, each text's last word is EOS, which is no
        word's head.
        """
        layout = self.words
        words, heads = tf.range(tf.size(layout.example)), layout.pick(heads)
        lengths = tf.gather(tf.reduce_max(self.ids, axis=1), layout.example)
        arcs = tf.stack([words, words - layout.position + heads - 1], axis=1)
        arcs = arcs[(heads > 0) & (heads <= lengths - int(ends_in_eos))]
        edges = tf.concat([tf.stack([words, words], axis=1), arcs, arcs[:, ::-1]], axis=0)
        return tf.sparse.reorder(_graph(tf.cast(edges, tf.int64), self.members.dense_shape[0]))


def _graph(edges: tf.Tensor, nodes: tf.Tensor) -> tf.SparseTensor:
    return tf.SparseTensor(edges, tf.ones_like(edges[:, 0], tf.float32), [nodes, nodes])


def row_sums(graph: tf.SparseTensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(graph.values, graph.indices[:, 0], graph.dense_shape[0])


def product(matrix: tf.SparseTensor, x: tf.Tensor) -> tf.Tensor:
    """Multiplies a sparse `matrix` [I, J] by `x` [J, d], and returns [I, d].

    The matrix's entries must be in row-major order. The product is computed in float32, since
    bfloat16 can't count past 256.
    """

    # The op's own gradient for the entries would be a dense [I, J] array.
    @custom_gradient
    def multiply(values: tf.Tensor, states: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows, columns = tf.unstack(matrix.indices, axis=1)
            return (
                tf.reduce_sum(tf.gather(upstream, rows) * tf.gather(states, columns), axis=1),
                _compressed_product(tf.sparse.transpose(matrix.with_values(values)), upstream),
            )

        return _compressed_product(matrix.with_values(values), states), gradients

    return tf.cast(multiply(matrix.values, tf.cast(x, tf.float32)), x.dtype)


def _compressed_product(matrix: tf.SparseTensor, x: tf.Tensor) -> tf.Tensor:
    """Multiplies in the CSR format, several times as fast as `tf.sparse.sparse_dense_matmul`."""

    def multiply() -> tf.Tensor:
        rows = tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=matrix.indices, values=matrix.values, dense_shape=matrix.dense_shape
        )
        return tf.raw_ops.SparseMatrixMatMul(a=rows, b=x)

    # An empty matrix would crash the process. Under `fit`, a replica's last batch can be empty.
    return tf.ensure_shape(tf.cond(tf.size(x) > 0, multiply, lambda: x), [None, x.shape[1]])
