"""Float arithmetic whose result for one text is the same, to the last bit, in any batch.

A processor adds in an order that depends on a tensor's shape, and computes the last few values of a
tensor with other code. In float32 that moves a result by a millionth. In int8, the next rounding
would magnify such a difference until it changed words.

So operands are rounded to a few bits, with which float32 sums are exact in any order. Functions
such as `exp` run in float64, whose last digits the cast back drops. A compiled program is never in
int8, and is spared that.
"""

from collections.abc import Callable

import tensorflow as tf

from tfsum.layers.compiling import is_compiling

_FLOAT_BITS = 24
_WEIGHT_BITS = 14
# One bit is spare, since UMST's attention weights sum to 2.
_VALUE_BITS = _FLOAT_BITS - _WEIGHT_BITS - 1
_EXPONENT = 0x7F800000


def applied(function: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    return function(x) if is_compiling() else tf.cast(function(tf.cast(x, tf.float64)), x.dtype)


def vectors(x: tf.Tensor) -> tf.Tensor:
    """Rounds each vector along the last axis, so that the dot product of any two is exact."""
    length = tf.sqrt(tf.reduce_sum(tf.square(x), axis=-1, keepdims=True))
    return _rounded(x, 1.1 * length, _FLOAT_BITS // 2)  # Rounding may lengthen a vector.


def product(x: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    return tf.matmul(vectors(x), vectors(tf.transpose(matrix)), transpose_b=True)


def softmax(scores: tf.Tensor) -> tf.Tensor:
    """Returns attention weights whose product with `values` is exact."""
    shift = 2.0 ** (_FLOAT_BITS - 1 - _WEIGHT_BITS)
    return applied(lambda x: tf.nn.softmax(x) + shift, scores) - shift


def values(x: tf.Tensor) -> tf.Tensor:
    """Rounds attention's values [B, H, S, d/H]. Their padding must repeat the text's own values."""
    return _rounded(x, tf.reduce_max(tf.abs(x), axis=[2, 3], keepdims=True), _VALUE_BITS)


def _rounded(x: tf.Tensor, bound: tf.Tensor, bits: int) -> tf.Tensor:
    """Rounds to the least power of two of which `bound` holds fewer than 2^bits.

    Adding a large number makes float32 drop the digits below that unit.
    """
    power = tf.bitcast(tf.bitwise.bitwise_and(tf.bitcast(bound, tf.int32), _EXPONENT), tf.float32)
    large = power * (1.5 * 2.0 ** (_FLOAT_BITS - bits))
    return (x + large) - large
