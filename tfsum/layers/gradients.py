"""Hand-written gradients that leave no trace in an export."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record


def custom_gradient(function: Callable[..., tuple[tf.Tensor, Any]]) -> Callable[..., tf.Tensor]:
    """Decorates like `tf.custom_gradient`, but adds the gradient only under a gradient tape.

    A SavedModel would otherwise warn about each custom gradient as it loads.
    """

    @functools.wraps(function)
    def call(*args: tf.Tensor) -> tf.Tensor:
        if could_possibly_record():
            return tf.custom_gradient(function)(*args)
        return function(*args)[0]

    return call
