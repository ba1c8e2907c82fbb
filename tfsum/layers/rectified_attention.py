"""UMST's self-attention, which fuses a map over subwords with a map over words."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfsum.layers.attention import Attention, AttentionMap, padding_bias
from tfsum.layers.graphs import Words


class Maps(NamedTuple):
    """P₁ [B, H, S, S], P₂ [B, H, M, M] and P [B, H, S, S]."""

    subwords: tf.Tensor
    words: tf.Tensor
    fused: tf.Tensor


class RectifiedSelfAttention(Attention):
    """Attends with P = ½·P₁ + ½·G·P₂·(G/n)ᵀ, whose rows sum to 1.

    The arguments are `Attention`'s, and:

    Args:
        normalized_lift: If false, Gᵀ stands for (G/n)ᵀ, as in the authors' code. A word then
            counts once for each of its subwords, and rows sum to more than 1.
    """

    def __init__(self, *args: Any, normalized_lift: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.normalized_lift = normalized_lift
        self.word_map = AttentionMap(
            self.hidden_size,
            self.num_heads,
            self.dropout,
            self.relative_distance,
            dtype=self.dtype_policy,
        )

    def call(  # type: ignore[override]
        self, x: tf.Tensor, u: tf.Tensor, words: Words, bias: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Takes subwords [B, S, d] and words [B, M, d]. It never builds P itself."""
        values = self._project(x, self.value)
        by_subwords = self.weigh(x, self.keys(x), bias, training) @ self._split(values)
        by_words = self.word_map(u, padding_bias(words.sizes), training=training) @ self._split(
            words.down(values, float(self.normalized_lift))
        )
        mixed = self._merge(by_subwords) + words.up(self._merge(by_words))
        return self._project(0.5 * mixed, self.output_transform)

    def maps(self, x: tf.Tensor, u: tf.Tensor, words: Words, bias: tf.Tensor) -> Maps:
        """What `call` attends with, as dense arrays."""
        by_subwords = self.weigh(x, self.keys(x), bias)
        by_words = self.word_map(u, padding_bias(words.sizes))
        identity = tf.eye(x.shape[1], batch_shape=x.shape[:1])
        up = tf.transpose(words.down(identity, 0.0), [0, 2, 1])
        lifted = up[:, None] @ by_words @ words.down(identity, float(self.normalized_lift))[:, None]
        return Maps(by_subwords, by_words, 0.5 * (by_subwords + lifted))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "normalized_lift": self.normalized_lift}
