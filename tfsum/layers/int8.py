"""Products in 8-bit integers, by the oneDNN kernel that TensorFlow has built in for x86-64.

Each row of a matrix and each state has a scale of its own, and the sums are exact. So no state's
product depends on the others of its batch, or on the processor.
"""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import scipy.linalg
import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue, NameAttrList
from tensorflow.python.framework import kernels, op_def_library

from tfsum.layers import steady

# The public `QuantizedMatMulWithBias` packs its weights anew in each call, which takes longer than
# a product with 32 states. This op packs them once.
_OP = "_QuantizedMatMul"
_LEVELS = 127
# States are stored plus this, without a sign. With one, oneDNN sums the weights anew in each call.
_ZERO = 128
# Without VNNI, the processor adds two products in 16 bits, which weights of 8 bits would overflow.
_WEIGHT_LEVELS = 63
_ROTATED = 64  # The most values that are rotated together.
_TINY = 1e-30
_IDS = itertools.count()


def has_kernel() -> bool:
    return bool(kernels.get_registered_kernels_for_op(_OP).kernel)


class Slot(NamedTuple):
    """Tells apart the matrices that one traced function gets, which are one for each layer."""

    number: keras.Variable
    layers: int

    @classmethod
    def of(cls, number: int, layers: int) -> "Slot":
        return cls(_variable(np.int32(number)), layers)


class Int8Rows:
    """A matrix [outputs, inputs] whose rows are stored as integers, with scales.

    Attributes:
        variables: The `integers`, the `factors` [any, outputs], of which the first are the scales,
            and whatever a subclass adds. They are made from the `arrays` that `rounded` returns.
    """

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.variables = {name: _variable(arrays[name]) for name in sorted(arrays)}

    @staticmethod
    def rounded(rows: tf.Tensor, levels: Any = _LEVELS) -> dict[str, tf.Tensor]:
        scales = _peaks(rows) / levels
        integers = tf.cast(tf.round(rows / scales), tf.int8)
        return {"integers": integers, "factors": tf.transpose(scales)}

    def _value(self, name: str) -> tf.Tensor:
        # Once a variable has been gathered from directly, each read of all of it makes a copy.
        return tf.convert_to_tensor(self.variables[name].value)

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the rows of `ids` in float32."""
        integers, scales = self._gathered(ids)
        return integers * scales

    def _gathered(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        integers, scales = self._value("integers"), self._value("factors")[0]
        return tf.cast(tf.gather(integers, ids), tf.float32), tf.gather(scales, ids)[..., None]


class Int8Matrix(Int8Rows):
    """Maps float32 states [..., inputs] to their products with each row, [..., outputs].

    Args:
        arrays: What `rounded` returns for the same `spreads`.
        spreads: Whether to turn both sides by one rotation first. That leaves their products as
            they are, and spreads a state's few large values, which would take up all its levels.
        slot: The place of its layer in a stack, if it is in one.
    """

    def __init__(
        self, arrays: Mapping[str, Any], spreads: bool = False, slot: Slot | None = None
    ) -> None:
        super().__init__(arrays)
        self.slot, self._id = slot or Slot.of(0, 1), next(_IDS)
        self._outputs, self._inputs = arrays["integers"].shape
        self._rotation = _rotation(self._inputs) if spreads else None

    @staticmethod
    def rounded(rows: tf.Tensor, spreads: Any = False) -> dict[str, tf.Tensor]:
        if spreads:
            rotation = _rotation(rows.shape[1])
            rows = _turned(rows, rotation) / len(rotation)
        arrays = Int8Rows.rounded(rows, _WEIGHT_LEVELS)
        sums = tf.cast(tf.reduce_sum(tf.cast(arrays["integers"], tf.int32), axis=1), tf.float32)
        scales = arrays["factors"][0]
        return arrays | {"factors": tf.stack([scales, -_ZERO * sums * scales])}

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        if x.shape.rank == 2:
            return self._of_matrix(x)
        shape = tf.concat([tf.shape(x)[:-1], [self._outputs]], axis=0)
        return tf.reshape(self._of_matrix(tf.reshape(x, [-1, self._inputs])), shape)

    def _of_matrix(self, x: tf.Tensor) -> tf.Tensor:
        if self._rotation is not None:
            x = _turned(steady.vectors(x), self._rotation)
        # In a graph, the products that share an input also share these ops.
        peaks = _peaks(x)
        # A cast rounds down what is positive, in a fraction of the time that `tf.round` takes.
        integers = tf.cast(x * (_LEVELS / peaks) + (_ZERO + 0.5), tf.uint8)
        return self._times(integers) * (peaks / _LEVELS)

    def _times(self, x: tf.Tensor) -> tf.Tensor:
        """Runs the product in a kernel of this matrix's own, which keeps the weights it packs.

        TensorFlow makes a kernel for each set of attributes that a function is called with.
        """
        inputs = [x, self._value("integers"), self._value("factors")]
        if tf.executing_eagerly():
            return _product(keeps_weights=False)(*inputs)
        product = _product(keeps_weights=True)
        product.add_to_graph()
        branches = [
            NameAttrList(name=product.name, attr={"matrix": AttrValue(s=b"%d/%d" % (self._id, n))})
            for n in range(self.slot.layers)
        ]
        (result,) = tf.raw_ops.Case(
            branch_index=self.slot.number.value,
            input=inputs,
            Tout=[tf.float32],
            branches=branches,
            output_shapes=[tf.TensorShape([None, self._outputs])],
        )
        return result


class Int8Table(Int8Matrix):
    """An output table, whose rounding would otherwise do more harm than all other matrices'.

    The rows' mean stays in float32. Where a state's values are large and the rows' are small, or
    the other way round, they meet halfway (Xiao et al., 2023).
    """

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        super().__init__(arrays, spreads=True)

    @staticmethod
    def rounded(rows: tf.Tensor, gains: Any = 1.0) -> dict[str, tf.Tensor]:
        """Rounds a table [outputs, inputs], given the usual size of a state's values, [inputs]."""
        mean, variance = tf.nn.moments(rows, [0])
        sizes = [x + 0.01 * tf.reduce_mean(x) + _TINY for x in (tf.abs(gains), tf.sqrt(variance))]
        balance = tf.sqrt(sizes[0] / sizes[1])
        arrays = Int8Matrix.rounded((rows - mean) * balance, spreads=True)
        return arrays | {"mean": mean, "balance": balance}

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        integers, scales = self._gathered(ids)
        turned = _turned(integers, tf.transpose(self._rotation))
        return turned * scales / self._value("balance") + self._value("mean")

    def _of_matrix(self, x: tf.Tensor) -> tf.Tensor:
        common = tf.reduce_sum(x * self._value("mean"), axis=1, keepdims=True)
        return super()._of_matrix(x / self._value("balance")) + common


def _variable(value: Any) -> keras.Variable:
    return keras.Variable(value, trainable=False, autocast=False)


@functools.cache
def _rotation(inputs: int) -> np.ndarray:
    """Returns a Hadamard matrix with mixed signs, after Ashkboos et al. (2024).

    It is √size times a rotation. Its entries are ±1, so that its sums are exact.
    """
    size = math.gcd(inputs, _ROTATED)
    signs = np.where(np.arange(size) ** 2 % 67 < 34, 1, -1)
    return (signs[:, None] * scipy.linalg.hadamard(size)).astype(np.float32)


def _turned(x: tf.Tensor, rotation: tf.Tensor) -> tf.Tensor:
    """Rotates each run of a few values in the last axis."""
    turned = tf.reshape(tf.reshape(x, [-1, rotation.shape[0]]) @ rotation, tf.shape(x))
    return tf.ensure_shape(turned, x.shape)


def _peaks(rows: tf.Tensor) -> tf.Tensor:
    most, least = (f(rows, axis=1, keepdims=True) for f in (tf.reduce_max, tf.reduce_min))
    return tf.maximum(tf.maximum(most, -least), _TINY)


@functools.cache
def _product(keeps_weights: bool) -> Any:
    specs = [tf.TensorSpec([None, None], kind) for kind in (tf.uint8, tf.int8, tf.float32)]
    function = tf.function(functools.partial(_times, keeps_weights), autograph=False)
    return function.get_concrete_function(*specs)


def _times(keeps_weights: bool, x: tf.Tensor, weights: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
    """Returns x · weightsᵀ · scales + offsets in float32. The op takes a scale as a range."""
    scales, offsets = tf.unstack(factors, 2)
    most = scales * _LEVELS
    ranges = [tf.constant(0.0), tf.constant(255.0), -most, most]
    operands = tf.bitcast(x, tf.quint8), tf.bitcast(weights, tf.qint8), offsets
    # TensorFlow makes no Python function for an op whose name begins with an underscore.
    *_, (product,) = op_def_library._apply_op_helper(
        _OP,
        name="product",
        device_inputs=[],
        host_inputs=[*operands, *ranges],
        Tdevice_outputs=[],
        Thost_outputs=[tf.float32],
        T1=tf.quint8,
        T2=tf.qint8,
        Tbias=tf.float32,
        U=tf.float32,
        Tout=tf.float32,
        transpose_a=False,
        transpose_b=True,
        is_weight_const=keeps_weights,
        is_bias_const=keeps_weights,
        fused_ops=["BiasAdd", "Dequantize"],
        input_quant_mode="SCALED",
        output_quant_mode="SCALED",
        leakyrelu_alpha=0.0,
    )
    return product
