"""UMST's self-attention, which fuses an attention map over subwords with one over words.

P₁ is the map over subwords, P₂ the map over words, and P the fused map. G[i, j] is 1 if subword i
belongs to word j, and n is each word's number of subwords.

In shapes, B is the batch size, H the number of heads and d the hidden size. The batch has N
subwords and M words in all. With padding, each text has S subwords and W words.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tfsum.layers import steady
from tfsum.layers.attention import Attention, AttentionMap
from tfsum.layers.umst.graphs import Grouping


class Maps(NamedTuple):
    """One layer's attention maps: P₁ [B, H, S, S], P₂ [B, H, W, W] and P [B, H, S, S]."""

    subwords: tf.Tensor
    words: tf.Tensor
    fused: tf.Tensor


class RectifiedSelfAttention(Attention):
    """Attends with the fused map P = ½·P₁ + ½·G·P₂·(G/n)ᵀ, whose rows sum to 1.

    It takes the arguments of `Attention`, and one more.

    Args:
        normalized_lift: If false, Gᵀ replaces (G/n)ᵀ, as in the authors' code. A word then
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
        """Returns the output [N, d] for the subwords `x` [N, d] and the words `u` [M, d]."""
        layout = grouping.subwords
        queries, keys, values = self._heads(
            x, layout, self.to_queries, self.to_keys, self.to_values
        )
        both = self.attention_weights(queries, keys, layout.padding_bias()) + self._lifted(
            u, grouping
        )
        return 0.5 * self._mix(both, values, layout, training)

    def _lifted(self, u: tf.Tensor, grouping: Grouping) -> tf.Tensor:
        """Returns the word map lifted to subwords, G·P₂·(G/n)ᵀ, without building P₂.

        Each subword takes its word's state, and log n is subtracted from each score before the
        softmax. The result has the shape of P₁, so one product with the values serves both maps.
        """
        layout = grouping.subwords
        sizes = tf.gather(grouping.own_sizes(), layout.row)[:, None, None, :]
        bias = layout.padding_bias() - steady.applied(tf.math.log, sizes)
        lifted = self.word_map(grouping.up(u), layout, bias, grouping.ids)
        return lifted if self.normalized_lift else lifted * tf.cast(sizes, lifted.dtype)

    def maps(self, x: tf.Tensor, u: tf.Tensor, grouping: Grouping) -> Maps:
        subwords, words = grouping.subwords, grouping.words()
        by_subwords = AttentionMap.call(self, x, subwords, subwords.padding_bias())
        fused = 0.5 * (by_subwords + self._lifted(u, grouping))
        return Maps(by_subwords, self.word_map(u, words, words.padding_bias()), fused)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "normalized_lift": self.normalized_lift}
