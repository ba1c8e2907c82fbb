"""UMST's self-attention, which fuses a map over subwords with a map over words."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfsum.layers.attention import Attention, AttentionMap
from tfsum.layers.graphs import Grouping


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
        self, x: tf.Tensor, u: tf.Tensor, grouping: Grouping, training: bool = False
    ) -> tf.Tensor:
        """Takes subwords [N, d] and words [M, d]."""
        layout = grouping.subwords
        queries, keys, values = self._heads(x, layout, self.query, self.key, self.value)
        both = self.attention_weights(queries, keys, layout.padding_bias()) + self._lifted(
            u, grouping
        )
        return 0.5 * self._mix(both, values, layout, training)

    def _lifted(self, u: tf.Tensor, grouping: Grouping) -> tf.Tensor:
        """G·P₂·(G/n)ᵀ, without building P₂.

        It is the softmax over subwords that each stand for their word, with log n off each score.
        So one product with the values serves both maps.
        """
        layout = grouping.subwords
        sizes = tf.gather(grouping.own_sizes(), layout.row)[:, None, None, :]
        bias = layout.padding_bias() - tf.math.log(sizes)
        lifted = self.word_map(grouping.up(u), layout, bias, grouping.ids)
        return lifted if self.normalized_lift else lifted * tf.cast(sizes, lifted.dtype)

    def maps(self, x: tf.Tensor, u: tf.Tensor, grouping: Grouping) -> Maps:
        subwords, words = grouping.subwords, grouping.words
        by_subwords = AttentionMap.call(self, x, subwords, subwords.padding_bias())
        fused = 0.5 * (by_subwords + self._lifted(u, grouping))
        return Maps(by_subwords, self.word_map(u, words, words.padding_bias()), fused)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "normalized_lift": self.normalized_lift}
