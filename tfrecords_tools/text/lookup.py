"""Constant lookup tables that a SavedModel can carry."""

from collections.abc import Sequence

import tensorflow as tf


def index_table(keys: Sequence[str], first: int, default: int) -> tf.lookup.StaticHashTable:
    """Returns a table that numbers `keys` from `first`. There must be at least one key."""
    values = tf.range(first, first + len(keys))
    pairs = tf.lookup.KeyValueTensorInitializer(tf.constant(list(keys), tf.string), values)
    return tf.lookup.StaticHashTable(pairs, default)
