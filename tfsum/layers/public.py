"""What the public layers have in common: their base class, and checks of their inputs."""

import inspect
from typing import Any

import keras
import tensorflow as tf

register = keras.saving.register_keras_serializable(package="tfsum")


class PublicLayer(keras.layers.Layer):
    """A layer that passes on its first input's mask, and makes its weights in its constructor.

    A subclass keeps each argument of its constructor in an attribute of the same name.
    """

    def __init__(self, **kwargs: Any) -> None:
        # Under mixed precision Keras would round any ids that come as floats.
        super().__init__(autocast=False, **kwargs)
        self.supports_masking = True
        self.supports_jit = False  # Shapes depend on the data, and XLA has no sparse products.
        self.built = True

    def get_config(self) -> dict[str, Any]:
        names = [name for name in inspect.signature(type(self)).parameters if name != "kwargs"]
        own = {name: getattr(self, name) for name in names if hasattr(self, name)}
        return {**keras.layers.Layer.get_config(self), **own}

    def check_shape(self, name: str, tensor: Any, *expected: int | str) -> None:
        """Raises a ValueError unless the shape fits. An axis given by name may have any size."""
        shape = tuple(tensor.shape)
        sizes = zip(shape, expected, strict=False)
        if len(shape) != len(expected) or any(isinstance(e, int) and s != e for s, e in sizes):
            raise ValueError(
                f"{type(self).__name__} needs `{name}` of shape "
                f"[{', '.join(map(str, expected))}], but received {list(shape)}"
            )


def check_same_length(name: str, tensor: tf.Tensor, states: tf.Tensor) -> None:
    """Fails when the batch runs, unless `tensor` has the batch size and the length of `states`."""
    message = f"`{name}` must have the batch size and the length of `states`"
    tf.debugging.assert_equal(tf.shape(tensor)[:2], tf.shape(states)[:2], message)
