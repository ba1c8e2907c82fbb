"""Products in 8-bit integers, by the oneDNN kernel that TensorFlow has built in for x86-64.

Each row of a matrix and each state has a scale of its own, and the sums are exact. So no state's
product depends on the others of its batch, or on the processor.
"""

import functools
import math

import numpy as np
import scipy.linalg
import tensorflow as tf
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


def has_kernel() -> bool:
    return bool(kernels.get_registered_kernels_for_op(_OP).kernel)


class Int8Rows(tf.Module):
    """A matrix [outputs, inputs] whose rows are stored as integers up to `levels`, with scales."""

    def __init__(self, rows: tf.Tensor, levels: int = _LEVELS) -> None:
        super().__init__()
        scales = _peaks(rows) / levels
        self.integers = tf.Variable(tf.cast(tf.round(rows / scales), tf.int8), trainable=False)
        self.scales = tf.Variable(scales[:, 0], trainable=False)

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        """Returns the rows of `ids` in float32."""
        integers, scales = self._gathered(ids)
        return integers * scales

    def _gathered(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Once a variable has been gathered from directly, each read of all of it makes a copy.
        integers, scales = (tf.gather(x.value(), ids) for x in (self.integers, self.scales))
        return tf.cast(integers, tf.float32), scales[..., None]


class Int8Matrix(Int8Rows):
    """Maps float32 states [..., inputs] to their products with each row, [..., outputs].

    Args:
        rows: The float32 matrix, [outputs, inputs].
        spreads: Whether to turn both sides by one rotation first. That leaves their products as
            they are, and spreads a state's few large values, which would take up all its levels.
    """

    def __init__(self, rows: tf.Tensor, spreads: bool = False) -> None:
        size = math.gcd(rows.shape[1], _ROTATED)
        self._rotation = _rotation(size) if spreads else None
        super().__init__(_turned(rows, self._rotation) / size if spreads else rows, _WEIGHT_LEVELS)
        sums = tf.cast(tf.reduce_sum(tf.cast(self.integers, tf.int32), axis=1), tf.float32)
        self.offsets = tf.Variable(-_ZERO * sums * self.scales, trainable=False)
        # A kernel keeps the first weights that it packs. So each matrix has a function of its own,
        # which all its callers share. Run eagerly, all matrices would get one kernel.
        self._times = tf.function(
            functools.partial(_product, self.integers, self.scales, self.offsets),
            [tf.TensorSpec([None, rows.shape[1]], tf.uint8)],
            autograph=False,
            experimental_attributes={"_noinline": True},
        )

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        if x.shape.rank == 2:
            return self._of_matrix(x)
        outputs, inputs = self.integers.shape
        shape = tf.concat([tf.shape(x)[:-1], [outputs]], axis=0)
        return tf.reshape(self._of_matrix(tf.reshape(x, [-1, inputs])), shape)

    def _of_matrix(self, x: tf.Tensor) -> tf.Tensor:
        if self._rotation is not None:
            x = _turned(steady.vectors(x), self._rotation)
        # In a graph, the products that share an input also share these ops.
        peaks = _peaks(x)
        # A cast rounds down what is positive, in a fraction of the time that `tf.round` takes.
        integers = tf.cast(x * (_LEVELS / peaks) + (_ZERO + 0.5), tf.uint8)
        return self._times(integers) * (peaks / _LEVELS)


class Int8Table(Int8Matrix):
    """An output table, whose rounding would otherwise do more harm than all other matrices'.

    The rows' mean stays in float32. Where a state's values are large and the rows' are small, or
    the other way round, they meet halfway (Xiao et al., 2023).

    Args:
        rows: The float32 table, [outputs, inputs].
        gains: The usual size of each of a state's values, [inputs].
    """

    def __init__(self, rows: tf.Tensor, gains: tf.Tensor) -> None:
        mean, variance = tf.nn.moments(rows, [0])
        sizes = [x + 0.01 * tf.reduce_mean(x) + _TINY for x in (tf.abs(gains), tf.sqrt(variance))]
        balance = tf.sqrt(sizes[0] / sizes[1])
        super().__init__((rows - mean) * balance, spreads=True)
        self.mean, self.balance = (tf.Variable(x, trainable=False) for x in (mean, balance))

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        integers, scales = self._gathered(ids)
        return _turned(integers, tf.transpose(self._rotation)) * scales / self.balance + self.mean

    def _of_matrix(self, x: tf.Tensor) -> tf.Tensor:
        common = tf.reduce_sum(x * self.mean, axis=1, keepdims=True)
        return super()._of_matrix(x / self.balance) + common


def _rotation(size: int) -> np.ndarray:
    """Returns a Hadamard matrix with mixed signs, after Ashkboos et al. (2024).

    It is √size times a rotation. Its entries are ±1, so that its sums are exact.
    """
    signs = np.where(np.arange(size) ** 2 % 67 < 34, 1, -1)
    return (signs[:, None] * scipy.linalg.hadamard(size)).astype(np.float32)


def _turned(x: tf.Tensor, rotation: tf.Tensor) -> tf.Tensor:
    """Rotates each run of a few values in the last axis."""
    turned = tf.reshape(tf.reshape(x, [-1, rotation.shape[0]]) @ rotation, tf.shape(x))
    return tf.ensure_shape(turned, x.shape)


def _peaks(rows: tf.Tensor) -> tf.Tensor:
    most, least = (f(rows, axis=1, keepdims=True) for f in (tf.reduce_max, tf.reduce_min))
    return tf.maximum(tf.maximum(most, -least), _TINY)


def _product(
    weights: tf.Variable, scales: tf.Variable, offsets: tf.Variable, x: tf.Tensor
) -> tf.Tensor:
    """Returns x · weightsᵀ · scales + offsets in float32. The op takes a scale as a range."""
    outputs, most = weights.shape[0], scales * _LEVELS
    ranges = [tf.constant(0.0), tf.constant(255.0), -most, most]
    operands = tf.bitcast(x, tf.quint8), tf.bitcast(weights, tf.qint8), tf.identity(offsets)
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
        is_weight_const=True,
        is_bias_const=True,
        fused_ops=["BiasAdd", "Dequantize"],
        input_quant_mode="SCALED",
        output_quant_mode="SCALED",
        leakyrelu_alpha=0.0,
    )
    return tf.ensure_shape(product, [None, outputs])
