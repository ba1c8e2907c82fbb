"""A batch's tokens as the rows of one matrix, so that no layer computes on padding."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfsum.layers.gradients import custom_gradient

MASKED = -1e9


class Layout(NamedTuple):
    """Where the N tokens of B padded texts lie. Only attention needs them back in their texts.

    Attributes:
        is_token: [B, T], false for padding.
        example: [N]: each token's text.
        position: [N]: its place in that text.
        row: [B, T]: the token at each place. Padding has the last token before it.
    """

    is_token: tf.Tensor
    example: tf.Tensor
    position: tf.Tensor
    row: tf.Tensor

    @classmethod
    def of(cls, is_token: tf.Tensor) -> "Layout":
        """Every text must start with a token."""
        example, position = tf.unstack(tf.cast(tf.where(is_token), tf.int32), 2, axis=1)
        counted = tf.cumsum(tf.cast(tf.reshape(is_token, [-1]), tf.int32))
        return cls(is_token, example, position, tf.reshape(counted - 1, tf.shape(is_token)))

    def pick(self, padded: tf.Tensor) -> tf.Tensor:
        """[B, T, ...] to [N, ...]."""
        return tf.gather_nd(padded, tf.stack([self.example, self.position], axis=1))

    def padding_bias(self) -> tf.Tensor:
        """[B, 1, 1, T]: hides the padding from attention."""
        return tf.where(self.is_token, 0.0, MASKED)[:, None, None, :]

    def causal_bias(self) -> tf.Tensor:
        """[T, T]: hides later positions, and with them the padding."""
        places = tf.range(tf.shape(self.row)[1])
        return tf.where(places > places[:, None], MASKED, 0.0)

    def split_heads(self, x: tf.Tensor, parts: int, heads: int) -> list[tf.Tensor]:
        """[N, parts·d] to `parts` of [B, H, T, d/H]. Padding must get no attention.

        One gather both pads and transposes. Its gradient is the opposite gather, which is several
        times as fast as the scatter that TensorFlow would derive.
        """

        @custom_gradient
        def split(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
            padded = self._padded(x, parts, heads)
            return padded, lambda upstream: self._packed(tf.ensure_shape(upstream, padded.shape))

        return tf.unstack(split(x), parts)

    def merge_heads(self, x: tf.Tensor) -> tf.Tensor:
        """[B, H, T, d/H] to [N, d]."""

        @custom_gradient
        def merge(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
            def gradient(upstream: tf.Tensor) -> tf.Tensor:
                zero_last = tf.pad(upstream, [[0, 1], [0, 0]])
                row = tf.where(self.is_token, self.row, tf.size(self.example))
                return self._replace(row=row)._padded(zero_last, 1, x.shape[1])[0]

            return self._packed(x[None]), gradient

        return merge(x)

    def _padded(self, x: tf.Tensor, parts: int, heads: int) -> tf.Tensor:
        """[N, parts·d] to [parts, B, H, T, d/H]."""
        count = parts * heads
        pieces = self.row[:, None, :] * count + tf.reshape(tf.range(count), [parts, 1, heads, 1])
        return tf.gather(tf.reshape(x, [-1, x.shape[1] // count]), pieces)

    def _packed(self, x: tf.Tensor) -> tf.Tensor:
        """[parts, B, H, T, d/H] to [N, parts·d]."""
        parts, _, heads, _, depth = x.shape
        size, length = tf.unstack(tf.shape(self.row))
        blocks = tf.reshape(tf.range(parts)[:, None] * size * heads + tf.range(heads), [-1])
        pieces = (self.example * heads * length + self.position)[:, None] + blocks * length
        rows = tf.gather(tf.reshape(x, [-1, depth]), pieces)
        return tf.reshape(rows, [-1, parts * heads * depth])
