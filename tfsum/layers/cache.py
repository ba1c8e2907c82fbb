"""The keys and values that a search's R hypotheses have so far, in each layer of the decoder.

In shapes, d is the width of all heads together.
"""

from typing import NamedTuple, Self, TypeAlias

import tensorflow as tf

from tfsum.layers.layout import MASKED

KeysValues = tuple[tf.Tensor, tf.Tensor]


class GrowingCache(NamedTuple):
    """A cache with just the t positions so far. Its keys and values are [t, R, d]."""

    layers: list[KeysValues]

    @property
    def length(self) -> tf.Tensor:
        return tf.shape(self.layers[0][0])[0]

    def distances(self) -> tf.Tensor:
        """Returns how far each position that `extended` shows lies after the new one."""
        return tf.range(-self.length, 1)

    def masked(self, bias: tf.Tensor | None) -> tf.Tensor | None:
        """Makes an attention bias [positions, ...] hide the positions that aren't written yet."""
        return bias

    def extended(self, past: tf.Tensor, new: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Adds a position [R, d] to keys or values. Returns them as stored, and as seen."""
        grown = tf.concat([past, new[None]], 0)
        return grown, grown

    def advanced(self, layers: list[KeysValues]) -> Self:
        """Returns the cache after a step, given each layer's extended keys and values."""
        return self._replace(layers=layers)

    def reordered(self, parents: tf.Tensor) -> Self:
        """Returns the cache of the hypotheses that continue those at the indices `parents`."""
        return tf.nest.map_structure(lambda x: tf.gather(x, parents, axis=1), self)


class FixedCache(NamedTuple):
    """A cache for XLA, which is written in place. Its keys and values are [T, R, d].

    They never move when the beam is reordered. XLA fuses the lookup of `rows` into attention.

    Attributes:
        rows: [T, R]: the row that holds each position of each hypothesis.
        length: The number of positions that are written.
    """

    layers: list[KeysValues]
    rows: tf.Tensor
    length: tf.Tensor

    def distances(self) -> tf.Tensor:
        return tf.range(tf.shape(self.rows)[0]) - self.length

    def masked(self, bias: tf.Tensor | None) -> tf.Tensor:
        mask = tf.where(self.distances() > 0, MASKED, 0.0)[:, None, None]
        return mask if bias is None else bias + mask

    def extended(self, past: tf.Tensor, new: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        written = tf.tensor_scatter_nd_update(past, [[self.length]], new[None])
        return written, tf.gather(written, self.rows, batch_dims=1)

    def advanced(self, layers: list[KeysValues]) -> Self:
        return self._replace(layers=layers, length=self.length + 1)

    def reordered(self, parents: tf.Tensor) -> Self:
        theirs = tf.gather(self.rows, parents, axis=1)
        return self._replace(rows=tf.where(self.distances()[:, None] < 0, theirs, self.rows))


Cache: TypeAlias = GrowingCache | FixedCache


def empty_cache(
    layers: int, size: tf.Tensor, width: int, dtype: str, positions: tf.Tensor | None
) -> Cache:
    """Returns the cache of `size` hypotheses. It is fixed if its number of `positions` is given."""
    empty = tf.zeros([0 if positions is None else positions, size, width], dtype)
    if positions is None:
        return GrowingCache([(empty, empty)] * layers)
    rows = tf.tile(tf.range(size)[None], [positions, 1])
    return FixedCache([(empty, empty)] * layers, rows, tf.constant(0))
