"""A batch's graphs, each one block-diagonal `SparseTensor` over all its examples.

Sparse products have rank 2, so a batch's subwords are the B·S nodes of one graph, and its words
the B·M nodes of another. EOS is a word of its own. Padding has no edge.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tfsum.layers.gradients import custom_gradient


class Words(NamedTuple):
    """Which subwords make up which words.

    Attributes:
        ids: [B, S]: each subword's word, counted from 1 in order, or 0 for padding.
        members: Gᵀ, [B·M, B·S]: 1 where a word holds a subword.
        sizes: n, float32 [B, M]: each word's number of subwords, 0 for padding.
    """

    ids: tf.Tensor
    members: tf.SparseTensor
    sizes: tf.Tensor

    @classmethod
    def from_ids(cls, ids: tf.Tensor) -> "Words":
        size, length = tf.unstack(tf.shape(ids, tf.int64))
        word_ids = tf.cast(ids, tf.int64)
        count = tf.reduce_max(word_ids)
        places = tf.where(word_ids > 0)
        words = places[:, 0] * count + tf.gather_nd(word_ids, places) - 1
        indices = tf.stack([words, places[:, 0] * length + places[:, 1]], axis=1)
        ones = tf.ones_like(words, tf.float32)
        return cls(
            ids,
            tf.SparseTensor(indices, ones, [size * count, size * length]),
            tf.reshape(tf.math.unsorted_segment_sum(ones, words, size * count), [size, count]),
        )

    def down(self, x: tf.Tensor) -> tf.Tensor:
        """Gᵀx / √n: [B, S, d] to [B, M, d]."""
        sizes = tf.gather(tf.reshape(self.sizes, [-1]), self.members.indices[:, 0])
        return product(self.members.with_values(tf.math.rsqrt(sizes)), x)

    def up(self, u: tf.Tensor) -> tf.Tensor:
        """G·u: [B, M, d] to [B, S, d], where each subword has its word's value."""
        return product(tf.sparse.transpose(self.members), u)

    def subword_graph(self) -> tf.SparseTensor:
        """A_w = G·Gᵀ, [B·S, B·S]: an edge between any two subwords of a word, and each loop."""
        words, subwords = tf.unstack(self.members.indices, axis=1)
        sizes = tf.cast(tf.reshape(self.sizes, [-1]), tf.int64)
        ends = tf.gather(tf.cumsum(sizes), words)
        mates = tf.ragged.range(ends - tf.gather(sizes, words), ends)
        edges = tf.gather(subwords, tf.stack([mates.value_rowids(), mates.values], axis=1))
        return _graph(edges, self.members.dense_shape[1])

    def phrase_graph(self, heads: tf.Tensor) -> tf.SparseTensor:
        """A_p + I, [B·M, B·M], from each word's head [B, M], counted from 1.

        Edges are undirected. A word whose head is 0, or past its text's end, has no edge to it.
        """
        count = tf.shape(self.sizes, tf.int64)[1]
        places = tf.where(self.sizes > 0)
        first = places[:, 0] * count
        words, heads = first + places[:, 1], tf.cast(tf.gather_nd(heads, places), tf.int64)
        lengths = tf.gather(tf.math.count_nonzero(self.sizes, axis=1), places[:, 0])
        # The last word is EOS, which is no head.
        arcs = tf.stack([words, first + heads - 1], axis=1)[(heads > 0) & (heads < lengths)]
        edges = tf.concat([tf.stack([words, words], axis=1), arcs, arcs[:, ::-1]], axis=0)
        return tf.sparse.reorder(_graph(edges, self.members.dense_shape[0]))


def _graph(edges: tf.Tensor, nodes: tf.Tensor) -> tf.SparseTensor:
    return tf.SparseTensor(edges, tf.ones_like(edges[:, 0], tf.float32), [nodes, nodes])


def row_sums(graph: tf.SparseTensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(graph.values, graph.indices[:, 0], graph.dense_shape[0])


def product(matrix: tf.SparseTensor, x: tf.Tensor) -> tf.Tensor:
    """[B·I, B·J], with its entries in row-major order, by [B, J, d] to [B, I, d].

    It computes in float32, since bfloat16 can't count past 256.
    """

    # The op's own gradient for the entries would be a dense [B·I, B·J] array.
    @custom_gradient
    def multiply(values: tf.Tensor, flat: tf.Tensor) -> tuple[tf.Tensor, Any]:
        def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows, columns = tf.unstack(matrix.indices, axis=1)
            return (
                tf.reduce_sum(tf.gather(upstream, rows) * tf.gather(flat, columns), axis=1),
                _compressed_product(tf.sparse.transpose(matrix.with_values(values)), upstream),
            )

        return _compressed_product(matrix.with_values(values), flat), gradients

    result = multiply(matrix.values, tf.cast(tf.reshape(x, [-1, x.shape[-1]]), tf.float32))
    return tf.cast(tf.reshape(result, [tf.shape(x)[0], -1, x.shape[-1]]), x.dtype)


def _compressed_product(matrix: tf.SparseTensor, x: tf.Tensor) -> tf.Tensor:
    """Several times as fast as `tf.sparse.sparse_dense_matmul`, which keeps to one core."""
    rows = tf.raw_ops.SparseTensorToCSRSparseMatrix(
        indices=matrix.indices, values=matrix.values, dense_shape=matrix.dense_shape
    )
    return tf.ensure_shape(tf.raw_ops.SparseMatrixMatMul(a=rows, b=x), [None, x.shape[1]])
