"""How many places a batch's arrays get: just those that it needs, or a number that is fixed.

A model arranges a batch in a `Room`, and names each array whose size depends on the data. That is
all that it has to know about fixed shapes.
"""

from collections.abc import Mapping

import tensorflow as tf

from tfsum.layers.layout import Layout

_ALIGNMENT = 16  # Tensor cores want matrices whose sides are multiples of this.


class Room:
    """Gives each array exactly the size that it needs."""

    def size(self, name: str, needed: tf.Tensor, margin: float = 0.0) -> tf.Tensor:
        """Returns the size for the array `name`, which is at least `needed`.

        `margin` is the share by which some batch may need more than the fullest of a sample.
        """
        return needed

    def width(self, needed: tf.Tensor, most: tf.Tensor) -> tf.Tensor:
        """Returns the size for an array that no batch of this shape needs more of than `most`."""
        return needed

    def layout(self, name: str, is_token: tf.Tensor) -> Layout:
        return Layout.of(is_token)


EXACT = Room()


class MeasuringRoom(Room):
    """Notes the size that would hold each array of this batch, and of others like it."""

    def __init__(self) -> None:
        self.sizes: dict[str, tf.Tensor] = {}

    def size(self, name: str, needed: tf.Tensor, margin: float = 0.0) -> tf.Tensor:
        self.sizes[name] = needed + tf.cast(margin * tf.cast(needed, tf.float32), tf.int32)
        return needed

    def layout(self, name: str, is_token: tf.Tensor) -> Layout:
        self.size(name, -(-_count(is_token) // _ALIGNMENT) * _ALIGNMENT)
        return Layout.of(is_token)


class FixedRoom(Room):
    """Gives each array its size in `sizes`. That is doubled until it fits, so nothing is lost."""

    def __init__(self, sizes: Mapping[str, tf.Tensor | int]) -> None:
        self._sizes = sizes

    def size(self, name: str, needed: tf.Tensor, margin: float = 0.0) -> tf.Tensor:
        doubled = tf.cast(self._sizes[name], tf.int64) * [2**times for times in range(32)]
        return tf.cast(tf.reduce_min(doubled[doubled >= tf.cast(needed, tf.int64)]), tf.int32)

    def width(self, needed: tf.Tensor, most: tf.Tensor) -> tf.Tensor:
        return most

    def layout(self, name: str, is_token: tf.Tensor) -> Layout:
        return Layout.of(is_token).filled(self.size(name, _count(is_token)))


def _count(is_token: tf.Tensor) -> tf.Tensor:
    return tf.math.count_nonzero(is_token, dtype=tf.int32)
