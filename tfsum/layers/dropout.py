"""Dropout whose masks are cheap to draw, and differ between replicas."""

import functools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrecords_tools.features.vocabulary import UNKNOWN_ID
from tfsum.layers.compiling import is_compiling

# The length of a run is prime, so that runs start at every offset into a tensor's last axis.
_RUNS, _RUN_LENGTH = 512, 509
# The distance between two replicas' seeds. It is odd, since XLA keeps only a seed's low 32 bits.
_SEED_STEP = 1_000_000_007


class Dropout(keras.layers.Layer):
    """Dropout with the replica's id in its seed. Keras's own draws one mask on every replica.

    Args:
        rate: The share of values to zero while training.
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate
        self.seed_generator = keras.random.SeedGenerator()
        self.built = True

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or not self.rate:
            return x
        return x * _mask(x, self.rate, next_seed(self.seed_generator))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}


class WordDropout(Dropout):
    """Replaces random ids with the unknown word's, so a model learns to read and copy new words."""

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or not self.rate:
            return ids
        draws = tf.random.stateless_uniform(tf.shape(ids), next_seed(self.seed_generator))
        return tf.where(draws < self.rate, tf.minimum(ids, UNKNOWN_ID), ids)


def next_seed(generator: keras.random.SeedGenerator) -> tf.Tensor:
    """Returns the generator's next seed, offset so that each replica gets a different one."""
    replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
    return tf.cast(generator.next(), tf.int64) + replica * tf.constant([_SEED_STEP, 0], tf.int64)


def _mask(x: tf.Tensor, rate: float, seed: tf.Tensor) -> tf.Tensor:
    """Returns a mask for `x`, with a share `rate` of zeros and a mean of 1.

    Unless it is compiled, drawing a random number for every value costs up to a quarter of a step.
    The mask is then made of random picks out of a fixed pool of short masks (runs).
    """
    if is_compiling():  # A draw in 16 bits would round the rate.
        is_kept = tf.random.stateless_uniform(tf.shape(x), seed, dtype=tf.float32) >= rate
        return tf.cast(is_kept, x.dtype) / (1 - rate)
    picks = tf.random.stateless_uniform(
        [tf.size(x) // _RUN_LENGTH + 1], seed, maxval=_RUNS, dtype=tf.int32
    )
    mask = tf.reshape(tf.gather(_pool(rate, x.dtype), picks), [-1])[: tf.size(x)]
    return tf.reshape(mask, tf.shape(x))


@functools.cache
def _pool(rate: float, dtype: tf.DType) -> tf.Tensor:
    """Returns the pool of runs that masks are built from, [_RUNS, _RUN_LENGTH].

    A share `rate` of its values are 0. The others have the value that makes the mean 1.
    """
    size = _RUNS * _RUN_LENGTH
    kept = np.random.default_rng(0).permutation(size) >= int(rate * size)
    with tf.init_scope():
        return tf.constant(kept.reshape(_RUNS, _RUN_LENGTH) / kept.mean(), dtype)
