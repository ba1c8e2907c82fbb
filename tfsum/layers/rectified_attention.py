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
            self.relative_distance,
            dtype=self.dtype_policy,
        )

    def call(  # type: ignore[override]
        self, x: tf.Tensor, u: tf.Tensor, words: Words, bias: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Takes subwords [B, S, d] and words [B, M, d]."""
        keys, values = self.keys_values(x)
        both = self.weigh(x, keys, bias) + self._lifted(u, words, bias)
        return 0.5 * self._mix(both, values, training)

    def _lifted(self, u: tf.Tensor, words: Words, bias: tf.Tensor) -> tf.Tensor:
        """G·P₂·(G/n)ᵀ, without building P₂.

        It is the softmax over subwords that each stand for their word, with log n off each score.
        So one product with the values serves both maps.
        """
        sizes = tf.gather(
            tf.pad(words.sizes, [[0, 0], [1, 0]], constant_values=1), words.ids, batch_dims=1
        )
        sizes = sizes[:, None, None, :]
        lifted = self.word_map(words.up(u), bias - tf.math.log(sizes), words.ids)
        return lifted if self.normalized_lift else lifted * tf.cast(sizes, lifted.dtype)

    def maps(self, x: tf.Tensor, u: tf.Tensor, words: Words, bias: tf.Tensor) -> Maps:
        by_subwords = self.weigh(x, self.keys(x), bias)
        fused = 0.5 * (by_subwords + self._lifted(u, words, bias))
        return Maps(by_subwords, self.word_map(u, padding_bias(words.sizes)), fused)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "normalized_lift": self.normalized_lift}
