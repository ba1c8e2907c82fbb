"""Lets workers agree between steps on the elapsed time, and on whether to stop."""

import numpy as np
import tensorflow as tf

from tfsum.settings.cluster import Cluster


class Consensus:
    """Exchanges a few numbers between all workers.

    Every worker must make the same calls in the same order, because each call waits for them all.
    """

    def __init__(self, strategy: tf.distribute.Strategy, cluster: Cluster) -> None:
        self.cluster = cluster

        def gather(row: tf.Tensor) -> tf.Tensor:
            return strategy.gather(strategy.run(tf.identity, (row[None],)), axis=0)

        signature = [tf.TensorSpec([None], tf.float64)]
        self._gather = tf.function(gather, input_signature=signature, autograph=False)

    def of_all(self, *values: float) -> np.ndarray:
        """Returns every replica's `values` as an array [replicas, values], the chief's first.

        A lone worker gets just one row.
        """
        row = np.array(values, np.float64)
        return self._gather(row).numpy() if self.cluster.workers > 1 else row[None]
