"""Hand-written gradients that leave no trace in an export."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record


def custom_gradient(function: Callable[..., tuple[tf.Tensor, Any]]) -> Callable[..., tf.Tensor]:
    """`tf.custom_gradient`, but only under a tape: a SavedModel warns of each use as it loads."""

    @functools.wraps(function)
    def call(*args: tf.Tensor) -> tf.Tensor:
        if could_possibly_record():
            return tf.custom_gradient(function)(*args)
        return function(*args)[0]

    return call
