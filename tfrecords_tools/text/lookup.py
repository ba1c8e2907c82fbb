"""Constant lookup tables that a SavedModel can carry."""

import functools
from collections.abc import Callable, Iterable, Sequence

import tensorflow as tf


def index_table(keys: Sequence[str], first: int, default: int) -> tf.lookup.StaticHashTable:
    """Returns a table that numbers `keys` from `first`. There must be at least one key."""
    values = tf.range(first, first + len(keys))
    pairs = tf.lookup.KeyValueTensorInitializer(tf.constant(list(keys), tf.string), values)
    return tf.lookup.StaticHashTable(pairs, default)


@functools.cache
def word_set(words: Callable[[], Iterable[str]]) -> tf.lookup.StaticHashTable:
    """Returns the process's one table of a long list of words, in which any other has -1."""
    with tf.init_scope():
        keys = tf.unique(tf.strings.split(" ".join(words()))).y
        pairs = tf.lookup.KeyValueTensorInitializer(keys, tf.zeros_like(keys, tf.int32))
        return tf.lookup.StaticHashTable(pairs, -1)
