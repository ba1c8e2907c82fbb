"""Constant lookup tables that a SavedModel can carry."""

from collections.abc import Sequence

import tensorflow as tf


def index_table(keys: Sequence[str], first: int, default: int) -> tf.lookup.StaticHashTable:
    """Maps `keys`, of which there is at least one, to the numbers from `first`."""
    values = tf.range(first, first + len(keys))
    pairs = tf.lookup.KeyValueTensorInitializer(tf.constant(list(keys), tf.string), values)
    return tf.lookup.StaticHashTable(pairs, default)
