"""Packs a batch's tokens as the rows of one matrix, so that no layer computes on padding.

In shapes, B is the batch size, T the padded length, N the number of tokens without padding, d the
hidden size and H the number of heads.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tfsum.layers.gradients import custom_gradient

MASKED = -1e9


def wide(indices: tf.Tensor) -> tf.Tensor:
    """Casts indices to int64, before arithmetic that makes more values than a batch has ids.

    TensorFlow computes int32 on the host even beside a GPU, and would copy the result at each step.
    """
    return tf.cast(indices, tf.int64)


class Layout(NamedTuple):
    """Maps between a padded batch [B, T] and its N packed tokens.

    Only attention needs the tokens in their padded form. To give N a fixed size, a few positions of
    the padding may follow the tokens as fillers. No token sees a filler, and the loss ignores them.

    Attributes:
        is_token: Whether each position holds a token rather than padding, [B, T].
        example: The index of each token's text, [N].
        position: Each token's position in its text, [N].
        row: The index of the token at each position, [B, T]. Padding has the index of the last
            token before it.
    """

    is_token: tf.Tensor
    example: tf.Tensor
    position: tf.Tensor
    row: tf.Tensor

    @classmethod
    def of(cls, is_token: tf.Tensor) -> "Layout":
        """Returns the layout of the positions where `is_token` [B, T] is true."""
        example, position = tf.unstack(tf.cast(tf.where(is_token), tf.int32), 2, axis=1)
        counted = tf.cumsum(tf.cast(tf.reshape(is_token, [-1]), tf.int32))
        row = tf.reshape(tf.maximum(counted - 1, 0), tf.shape(is_token))
        return cls(is_token, example, position, row)

    def filled(self, size: tf.Tensor) -> "Layout":
        """Adds fillers until N is `size`, or until every position is taken."""
        fillers = tf.cast(tf.where(~self.is_token)[: size - tf.size(self.example)], tf.int32)
        return self._replace(
            example=tf.concat([self.example, fillers[:, 0]], axis=0),
            position=tf.concat([self.position, fillers[:, 1]], axis=0),
        )

    def is_real(self) -> tf.Tensor:
        """Returns float32 [N], which is 1 for a token and 0 for a filler."""
        return tf.cast(self.pick(self.is_token), tf.float32)

    def pick(self, padded: tf.Tensor) -> tf.Tensor:
        """Packs a padded tensor [B, T, ...] into [N, ...], dropping the padding."""
        return tf.gather_nd(padded, tf.stack([self.example, self.position], axis=1))

    def pad(self, tokens: tf.Tensor) -> tf.Tensor:
        """Puts tokens [N, ...] back in their texts, [B, T, ...], with zeros for the padding."""
        shape = tf.concat([tf.shape(self.row), tf.shape(tokens)[1:]], axis=0)
        padded = tf.scatter_nd(tf.stack([self.example, self.position], axis=1), tokens, shape)
        return tf.ensure_shape(padded, self.is_token.shape + tokens.shape[1:])

    def padding_bias(self) -> tf.Tensor:
        """Returns the bias [B, 1, 1, T] that hides the padding from attention."""
        return tf.where(self.is_token, 0.0, MASKED)[:, None, None, :]

    def causal_bias(self) -> tf.Tensor:
        """Returns the attention bias [T, T] that hides later positions, and so the padding too."""
        return tf.where(self.distances() > 0, MASKED, 0.0)

    def distances(self) -> tf.Tensor:
        """Returns how many positions each key lies after each query, [T, T]."""
        places = wide(tf.range(tf.shape(self.row)[1]))
        return places - places[:, None]

    def split_heads(self, x: tf.Tensor, parts: int, heads: int) -> list[tf.Tensor]:
        """Splits packed tokens [N, parts·d] into `parts` padded tensors [B, H, T, d/H].

        The padding holds copies of real tokens, so attention must mask it.

        One gather both pads and transposes. Its gradient is the opposite gather, which is several
        times as fast as the scatter that TensorFlow would derive.
        """

        @custom_gradient
        def split(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
            padded = self._padded(x, parts, heads)
            return padded, lambda upstream: self._packed(tf.ensure_shape(upstream, padded.shape))

        return tf.unstack(split(x), parts)

    def merge_heads(self, x: tf.Tensor) -> tf.Tensor:
        """Joins the heads of a padded tensor [B, H, T, d/H] into packed tokens [N, d]."""

        @custom_gradient
        def merge(x: tf.Tensor) -> tuple[tf.Tensor, Any]:
            def gradient(upstream: tf.Tensor) -> tf.Tensor:
                zero_last = tf.pad(upstream, [[0, 1], [0, 0]])
                row = tf.where(self.is_token, self.row, tf.size(self.example))
                return self._replace(row=row)._padded(zero_last, 1, x.shape[1])[0]

            return self._packed(x[None]), gradient

        return merge(x)

    def _padded(self, x: tf.Tensor, parts: int, heads: int) -> tf.Tensor:
        """Rearranges packed tokens [N, parts·d] as padded heads [parts, B, H, T, d/H]."""
        count = parts * heads
        blocks = tf.reshape(tf.range(count), [parts, 1, heads, 1])
        pieces = wide(self.row[:, None, :] * count) + wide(blocks)
        return tf.gather(tf.reshape(x, [-1, x.shape[1] // count]), pieces)

    def _packed(self, x: tf.Tensor) -> tf.Tensor:
        """Rearranges padded heads [parts, B, H, T, d/H] as packed tokens [N, parts·d]."""
        parts, _, heads, _, depth = x.shape
        size, length = tf.unstack(tf.shape(self.row))
        blocks = tf.reshape(tf.range(parts)[:, None] * size * heads + tf.range(heads), [-1])
        pieces = wide(self.example * heads * length + self.position)[:, None] + wide(
            blocks * length
        )
        rows = tf.gather(tf.reshape(x, [-1, depth]), pieces)
        return tf.reshape(rows, [-1, parts * heads * depth])
