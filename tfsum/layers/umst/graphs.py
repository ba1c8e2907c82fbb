"""A batch's graphs, each stored as one block-diagonal `SparseTensor` over all its examples.

A batch's N subwords are the nodes of one graph, and its M words are the nodes of another. EOS is a
word of its own. G [N, M] is 1 where a subword belongs to a word, and n is each word's number of
subwords. B is the batch size, S the padded length in subwords, and d the hidden size.
"""

from typing import NamedTuple

import tensorflow as tf

from tfsum.layers import steady
from tfsum.layers.layout import Layout
from tfsum.layers.room import EXACT, Room

# By how much a batch's words, and its edges, may outnumber those of the batches in a sample. One
# word of n subwords has n² edges.
_WORDS_MARGIN, _EDGES_MARGIN = 0.05, 0.5


class Edges(NamedTuple):
    """A graph's E edges, as a batch carries them. Each field is [E]."""

    rows: tf.Tensor
    columns: tf.Tensor
    weights: tf.Tensor

    @classmethod
    def of(cls, rows: tf.Tensor, columns: tf.Tensor) -> "Edges":
        return cls(rows, columns, tf.ones_like(rows, tf.float32))

    def padded(self, size: tf.Tensor) -> "Edges":
        """Repeats the edges with a weight of 0, until there are `size`.

        If all that padding met at one node, a GPU's threads would queue to add to it.
        """
        count, places = tf.size(self.rows), tf.range(size)
        rows, columns, weights = (tf.gather(field, places % count) for field in self)
        return Edges(rows, columns, tf.where(places < count, weights, 0.0))

    def matrix(self, nodes: tf.Tensor) -> tf.SparseTensor:
        indices = tf.cast(tf.stack([self.rows, self.columns], axis=1), tf.int64)
        return tf.SparseTensor(indices, self.weights, [tf.cast(nodes, tf.int64)] * 2)


class Grouping(NamedTuple):
    """Records which subwords make up which words.

    Attributes:
        ids: Each subword's word, [B, S], counted from 1 in each text. Padding has 0.
        subwords: The layout of the N subwords.
        owners: The index of each subword's word, [N]. A filler has that of some word, but is no
            part of it.
        sizes: Each word's number of subwords n, as float32 [M]. It is 0 for any words that pad M.
    """

    ids: tf.Tensor
    subwords: Layout
    owners: tf.Tensor
    sizes: tf.Tensor

    @classmethod
    def from_ids(cls, ids: tf.Tensor, room: Room = EXACT) -> "Grouping":
        subwords, counts = room.layout("source", ids > 0), tf.reduce_max(ids, axis=1)
        before = tf.gather(tf.cumsum(counts, exclusive=True), subwords.example)
        owners = before + tf.maximum(subwords.pick(ids), 1) - 1
        owners = tf.minimum(owners, tf.reduce_sum(counts) - 1)
        words = room.size("words", tf.reduce_sum(counts), _WORDS_MARGIN)
        sizes = tf.math.unsorted_segment_sum(subwords.is_real(), owners, words)
        return cls(ids, subwords, owners, sizes)

    def words(self) -> Layout:
        return Layout.of(tf.sequence_mask(tf.reduce_max(self.ids, axis=1)))

    def own_sizes(self) -> tf.Tensor:
        """Returns the number of subwords in each subword's word, [N]."""
        return tf.gather(self.sizes, self.owners)

    def down(self, x: tf.Tensor) -> tf.Tensor:
        """Pools the subwords' states [N, d] into the words' states [M, d], as Gᵀ·x / √n."""
        weights = self.subwords.is_real() * steady.applied(tf.math.rsqrt, self.own_sizes())
        scaled = tf.cast(x, tf.float32) * weights[:, None]
        pooled = tf.math.unsorted_segment_sum(scaled, self.owners, tf.size(self.sizes))
        return tf.cast(pooled, x.dtype)

    def up(self, u: tf.Tensor) -> tf.Tensor:
        """Copies each word's state in `u` [M, d] to its subwords, as G·u [N, d]."""
        return tf.cast(tf.gather(tf.cast(u, tf.float32), self.owners), u.dtype)

    def subword_edges(self) -> Edges:
        """Returns the graph G·Gᵀ [N, N], which links all subwords of a word and has loops."""
        sizes = tf.cast(self.sizes, tf.int32)
        first = tf.gather(tf.cumsum(sizes, exclusive=True), self.owners)
        count = tf.cast(self.own_sizes() * self.subwords.is_real(), tf.int32)
        mates = tf.ragged.range(first, first + count)
        return Edges.of(tf.cast(mates.value_rowids(), tf.int32), mates.values)

    def phrase_edges(self, heads: tf.Tensor, ends_in_eos: bool = True) -> Edges:
        """Returns the undirected dependency graph [M, M], with a loop at every word.

        `heads` [B, words] gives each word's head, counted from 1. A head that is 0, or past the end
        of its text, makes no edge. With `ends_in_eos`, each text's last word is EOS, which is no
        word's head.
        """
        layout = self.words()
        words, heads = tf.range(tf.size(layout.example)), layout.pick(heads)
        lengths = tf.gather(tf.reduce_max(self.ids, axis=1), layout.example)
        arcs = tf.stack([words, words - layout.position + heads - 1], axis=1)
        arcs = arcs[(heads > 0) & (heads <= lengths - int(ends_in_eos))]
        edges = tf.concat([tf.stack([words, words], axis=1), arcs, arcs[:, ::-1]], axis=0)
        return Edges.of(*tf.unstack(edges, 2, axis=1))


class Structure(NamedTuple):
    """A batch's words, and those of its graphs `subwords` and `phrases` that the encoder uses."""

    grouping: Grouping
    graphs: dict[str, Edges]

    @classmethod
    def of(cls, grouping: Grouping, graphs: dict[str, Edges], room: Room) -> "Structure":
        margins = {"subwords": _EDGES_MARGIN, "phrases": _WORDS_MARGIN}
        padded = {
            name: edges.padded(room.size(name, tf.size(edges.rows), margins[name]))
            for name, edges in graphs.items()
        }
        return cls(grouping, padded)

    def subword_graph(self) -> tf.SparseTensor:
        return self.graphs["subwords"].matrix(tf.size(self.grouping.owners))

    def phrase_graph(self) -> tf.SparseTensor:
        return self.graphs["phrases"].matrix(tf.size(self.grouping.sizes))


def degrees(graph: tf.SparseTensor) -> tf.Tensor:
    """Returns the sum of each node's edges. A filler has none, and gets 1 to be divided by."""
    sums = tf.math.unsorted_segment_sum(graph.values, graph.indices[:, 0], graph.dense_shape[0])
    return tf.where(sums > 0, sums, 1.0)


def product(matrix: tf.SparseTensor, x: tf.Tensor) -> tf.Tensor:
    """Multiplies a sparse `matrix` [I, J] by `x` [J, d], and returns [I, d].

    The product is computed in float32, since bfloat16 can't count past 256.
    """
    rows, columns = tf.unstack(matrix.indices, 2, axis=1)
    terms = tf.gather(tf.cast(x, tf.float32), columns) * matrix.values[:, None]
    return tf.cast(tf.math.unsorted_segment_sum(terms, rows, matrix.dense_shape[0]), x.dtype)
