"""The copy mechanism: a pointer-generator (See et al., 2017) with an attention head of its own."""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.attention import AttentionMap
from tfsum.layers.embedding import Copying
from tfsum.layers.layout import MASKED, Layout, wide
from tfsum.layers.stacks import Memory


class Pointer(AttentionMap):
    """Shares a token's probability between the vocabulary and the places of the source."""

    def __init__(self, hidden_size: int, **kwargs: Any) -> None:
        super().__init__(hidden_size, 1, **kwargs)
        self.gate = self.add_weight((hidden_size, 1), "zeros", autocast=False, name="gate")
        self.gate_bias = self.add_weight((), "zeros", autocast=False, name="gate_bias")

    def keys(self, encoded: tf.Tensor, layout: Layout) -> list[tf.Tensor]:
        """What `Memory.pointer` holds."""
        return self._heads(encoded, layout, self.key)

    def _shares(self, hidden: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        logit = tf.cast(hidden, tf.float32) @ self.gate.value + self.gate_bias.value
        return tf.sigmoid(logit), tf.sigmoid(-logit) * weights

    def _weights(self, queries: tf.Tensor, memory: Memory) -> tf.Tensor:
        """[B, T, S] in float32, where 16 bits would round small probabilities to 0."""
        queries, keys = (tf.cast(x, tf.float32) for x in (queries, *memory.pointer))
        return self.attention_weights(queries, keys, memory.bias)[:, 0]

    def call(  # type: ignore[override]
        self, hidden: tf.Tensor, layout: Layout, memory: Memory
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps states [N, d] to the vocabulary's share [N, 1], and each source place's [N, S]."""
        (queries,) = self._heads(hidden, layout, self.query)
        return self._shares(hidden, layout.pick(self._weights(queries, memory)))

    def step(self, hidden: tf.Tensor, memory: Memory) -> tuple[tf.Tensor, tf.Tensor]:
        """The same for K hypotheses of each source, [B·K, d]."""
        size, _, _, length = tf.unstack(tf.shape(memory.bias), 4)
        queries = tf.reshape(hidden @ self._matrix(self.query), [size, 1, -1, self.hidden_size])
        return self._shares(hidden, tf.reshape(self._weights(queries, memory), [-1, length]))

    def copying(
        self,
        hidden: tf.Tensor,
        layout: Layout,
        memory: Memory,
        source: tf.Tensor,
        target: tf.Tensor,
    ) -> Copying:
        """A target token is copied from every place of its source that has the same number."""
        gate, shares = self(hidden, layout, memory)
        has_label = tf.gather(wide(source), layout.example) == wide(layout.pick(target))[:, None]
        return Copying(gate[:, 0], tf.reduce_sum(tf.where(has_label, shares, 0.0), axis=1))

    def get_config(self) -> dict[str, Any]:
        return {**keras.layers.Layer.get_config(self), "hidden_size": self.hidden_size}


def mixture(logits: tf.Tensor, gate: tf.Tensor, shares: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Log-probabilities [N, C], with each source place's share added to its column, both [N, S]."""
    rows = tf.range(tf.shape(columns)[0])[:, None] + tf.zeros_like(columns)
    places = tf.stack([rows, columns], axis=2)
    probabilities = tf.tensor_scatter_nd_add(gate * tf.nn.softmax(logits), places, shares)
    return tf.maximum(tf.math.log(probabilities), MASKED)
