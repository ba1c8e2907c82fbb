"""The one place where states are multiplied by a weight matrix.

Whatever changes such products, as adapters or quantization do, reaches every model from here.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers import steady
from tfsum.layers.int8 import Int8Matrix

_IS_UNDOING = contextvars.ContextVar("is_undoing", default=False)


@contextlib.contextmanager
def without_adapters() -> Iterator[None]:
    """Makes the block's projections subtract any merged adapters, and so act as pretrained ones."""
    earlier = _IS_UNDOING.set(True)
    try:
        yield
    finally:
        _IS_UNDOING.reset(earlier)


class Projection:
    """Maps states [..., inputs] to [..., outputs], in the states' own precision.

    It is no Keras layer: the weight belongs to the layer that made it, and keeps its name there.

    Args:
        weight: A kernel of any shape, whose leading axes hold `inputs` values in all. Without
            `inputs`, it is rows of an output table, [..., outputs, inputs].
        inputs: The width of the states.
        bias: A vector to add to the product.

    Attributes:
        adapter: The two low-rank factors whose product is added to the kernel, if there are any.
        merged: The factors of an adapter whose product is in the kernel already.
        int8: The matrix that takes the kernel's place once the model is quantized.
    """

    def __init__(
        self,
        weight: keras.Variable | tf.Tensor,
        inputs: int | None = None,
        bias: keras.Variable | None = None,
    ) -> None:
        self.weight, self.inputs, self.bias = weight, inputs, bias
        self.adapter: tuple[keras.Variable, ...] = ()
        self.merged: tuple[keras.Variable, ...] = ()
        self.int8: Int8Matrix | None = None

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        if self.int8:
            y = self.int8(x)
        else:
            y = tf.matmul(x, self._matrix(x.dtype), transpose_b=self.inputs is None)
        y = _with_biases(y, [self])
        if not (factors := self._factors()):
            return y
        down, up = (tf.cast(factor.value, x.dtype) for factor in factors)
        times = steady.product if self.int8 else tf.matmul
        change = times(times(x, down), up)
        return y + change if self.adapter else y - change

    @property
    def variables(self) -> list[keras.Variable]:
        """The variables that it computes with at present."""
        kernel = (
            [*int8.variables.values(), int8.slot.number] if (int8 := self.int8) else [self.weight]
        )
        return [*kernel, *([] if self.bias is None else [self.bias]), *self._factors()]

    @staticmethod
    def jointly(projections: Sequence["Projection"], x: tf.Tensor) -> tf.Tensor:
        """Returns several kernels' results side by side, from one product if they are plain."""
        if projections[0]._factors():  # Joined kernels would be a second copy of frozen weights.
            return tf.concat([each(x) for each in projections], axis=1)
        y = x @ tf.concat([each._matrix(x.dtype) for each in projections], axis=1)
        return _with_biases(y, projections)

    def _factors(self) -> tuple[keras.Variable, ...]:
        return self.adapter or (self.merged if _IS_UNDOING.get() else ())

    def _matrix(self, dtype: tf.DType) -> tf.Tensor:
        is_variable = isinstance(self.weight, keras.Variable)
        matrix = tf.cast(self.weight.value if is_variable else self.weight, dtype)
        has_heads = self.inputs and len(matrix.shape) > 2
        return tf.reshape(matrix, [self.inputs, -1]) if has_heads else matrix


def _with_biases(y: tf.Tensor, projections: Sequence[Projection]) -> tf.Tensor:
    biases = [each.bias.value for each in projections if each.bias is not None]
    return tf.nn.bias_add(y, tf.cast(tf.concat(biases, axis=0), y.dtype)) if biases else y


class Dense(keras.layers.Dense):
    """Keras's dense layer, built at once for `inputs` values, and run by a `Projection`."""

    def __init__(self, inputs: int, units: int, activation: Any = None, **kwargs: Any) -> None:
        super().__init__(units, activation, **kwargs)
        self.build((None, inputs))
        self.project = Projection(self.kernel, inputs, self.bias)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.activation(self.project(x))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "inputs": self.project.inputs}
