"""Dropout whose masks differ between replicas."""

from typing import Any

import keras
import tensorflow as tf


class Dropout(keras.layers.Layer):
    """Keras's own `Dropout` draws the same mask on every replica; this adds the replica's id.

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
        seed = tf.cast(self.seed_generator.next(), tf.int64)
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        seed += tf.cast(replica, tf.int64) * tf.constant([2**32, 0], tf.int64)
        # Drawing random bits is the costly part, so each 64 of them serve four values.
        draws = tf.random.stateless_uniform(
            [(tf.size(x) + 3) // 4], seed, minval=None, maxval=None, dtype=tf.int64
        )
        draws = tf.reshape(tf.bitcast(draws, tf.int16), [-1])[: tf.size(x)]
        threshold = min(round(self.rate * 2**16), 2**16 - 1)
        kept = tf.reshape(draws >= threshold - 2**15, tf.shape(x))
        return x * (tf.cast(kept, x.dtype) * (2**16 / (2**16 - threshold)))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}
