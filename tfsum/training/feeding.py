"""Sends batches to the devices ahead of the steps that read them."""

from collections.abc import Iterator

import tensorflow as tf

from tfsum.models.interface import Batch

_BATCHES_AHEAD = 4  # On each device.


def on_devices(batches: tf.data.Dataset, strategy: tf.distribute.Strategy) -> Iterator[Batch]:
    """Yields an endless dataset's batches, each on the next of this worker's devices in turn."""
    # Unless it is known to be endless, the workers ask each other at every step if it is over.
    endless = batches.repeat()
    options = tf.distribute.InputOptions(experimental_per_replica_buffer_size=_BATCHES_AHEAD)
    for each in strategy.distribute_datasets_from_function(lambda _: endless, options):
        yield from strategy.experimental_local_results(each)


def shapes_of(batch: Batch) -> tuple[tuple[int, ...], ...]:
    """Returns the shapes of a batch's arrays. A step is compiled for each such set."""
    return tuple(tuple(x.shape) for x in tf.nest.flatten(batch))


def as_sent(batch: Batch) -> Batch:
    """Widens int32, since TensorFlow keeps a function's int32 arguments on the host."""
    return _cast(batch, tf.int32, tf.int64)


def as_computed(batch: Batch) -> Batch:
    return _cast(batch, tf.int64, tf.int32)


def _cast(batch: Batch, old: tf.DType, new: tf.DType) -> Batch:
    return tf.nest.map_structure(lambda x: tf.cast(x, new) if x.dtype == old else x, batch)
