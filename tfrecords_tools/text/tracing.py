"""Lets the stages of a graph share one trace of a function of texts."""

import functools
from collections.abc import Callable

import tensorflow as tf


def traced_once(function: Callable[[tf.Tensor], tf.Tensor]) -> Callable[[tf.Tensor], tf.Tensor]:
    """Returns a function of texts [B] that graphs call, and don't each build or optimize anew."""
    return tf.function(
        functools.partial(function),  # Or TensorFlow takes each model's for retracing.
        [tf.TensorSpec([None], tf.string)],
        autograph=False,
        experimental_attributes={"_noinline": True},
    )
