"""Layer normalization and T5's RMS normalization, each in few passes over its input."""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers import steady
from tfsum.layers.gradients import custom_gradient

EPSILON = 1e-6


class LayerNormalization(keras.layers.Layer):
    """Layer normalization in float32, with a hand-written gradient.

    It matches Keras's layer, whose automatic gradient takes about twice as long.

    Args:
        hidden_size: The width of the last axis.
        epsilon: A small constant that is added to the variance.
    """

    def __init__(self, hidden_size: int, epsilon: float = EPSILON, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.hidden_size = hidden_size
        self.epsilon = epsilon
        self.gamma = self.add_weight((hidden_size,), "ones", autocast=False, name="gamma")
        self.beta = self.add_weight((hidden_size,), "zeros", autocast=False, name="beta")
        self.built = True

    def call(self, x: tf.Tensor) -> tf.Tensor:
        @custom_gradient
        def standardized(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
            centred = x - _mean(x)
            scale = steady.applied(tf.math.rsqrt, _mean(tf.square(centred)) + self.epsilon)
            y = centred * scale
            return (
                y,
                lambda upstream: (upstream - _mean(upstream) - y * _mean(upstream * y)) * scale,
            )

        y = standardized(tf.cast(x, tf.float32)) * self.gamma.value
        return tf.cast(tf.nn.bias_add(y, self.beta.value), x.dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "hidden_size": self.hidden_size, "epsilon": self.epsilon}


class RmsNormalization(keras.layers.Layer):
    """T5's normalization (Zhang and Sennrich, 2019), which neither centres nor shifts.

    Args:
        hidden_size: The width of the last axis.
        epsilon: A small constant that is added to the mean square.
    """

    def __init__(self, hidden_size: int, epsilon: float = EPSILON, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.hidden_size = hidden_size
        self.epsilon = epsilon
        self.gamma = self.add_weight((hidden_size,), "ones", autocast=False, name="gamma")
        self.built = True

    def call(self, x: tf.Tensor) -> tf.Tensor:
        @custom_gradient
        def normalized(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
            scale = steady.applied(tf.math.rsqrt, _mean(tf.square(x)) + self.epsilon)
            y = x * scale
            return y, lambda upstream: (upstream - y * _mean(upstream * y)) * scale

        return tf.cast(normalized(tf.cast(x, tf.float32)) * self.gamma.value, x.dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "hidden_size": self.hidden_size, "epsilon": self.epsilon}


def _mean(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(x, axis=-1, keepdims=True)
