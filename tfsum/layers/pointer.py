"""The copy mechanism: a pointer-generator (See et al., 2017) with an attention head of its own.

In shapes, B is the batch size, S and T are the lengths of the sources and the targets, N is the
number of target tokens, and d is the hidden size.
"""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.attention import AttentionMap
from tfsum.layers.embedding import Copying
from tfsum.layers.layout import MASKED, Layout, wide
from tfsum.layers.projection import Projection
from tfsum.layers.stacks import Memory


class Pointer(AttentionMap):
    """Splits each token's probability between the vocabulary and the positions of the source."""

    def __init__(self, hidden_size: int, **kwargs: Any) -> None:
        super().__init__(hidden_size, 1, **kwargs)
        self.gate = self.add_weight((hidden_size, 1), "zeros", autocast=False, name="gate")
        self.gate_bias = self.add_weight((), "zeros", autocast=False, name="gate_bias")
        self.to_gate = Projection(self.gate, hidden_size)

    def keys(self, encoded: tf.Tensor, layout: Layout) -> list[tf.Tensor]:
        """Returns the pointer's attention keys for the encoder's output, for `Memory.pointer`."""
        return self._heads(encoded, layout, self.to_keys)

    def _shares(self, hidden: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        logit = self.to_gate(tf.cast(hidden, tf.float32)) + self.gate_bias.value
        return tf.sigmoid(logit), tf.sigmoid(-logit) * weights

    def _weights(self, queries: tf.Tensor, memory: Memory) -> tf.Tensor:
        """Returns the attention [B, T, S] in float32, as 16 bits would round small values to 0."""
        queries, keys = (tf.cast(x, tf.float32) for x in (queries, *memory.pointer))
        return self.attention_weights(queries, keys, memory.bias)[:, 0]

    def call(  # type: ignore[override]
        self, hidden: tf.Tensor, layout: Layout, memory: Memory
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the probabilities of generating, [N, 1], and of copying each position, [N, S].

        `hidden` holds the decoder's states, [N, d].
        """
        (queries,) = self._heads(hidden, layout, self.to_queries)
        return self._shares(hidden, layout.pick(self._weights(queries, memory)))

    def step(self, hidden: tf.Tensor, memory: Memory) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the same as `call` for one step of K hypotheses per source, from [B·K, d]."""
        size, _, _, length = tf.unstack(tf.shape(memory.bias), 4)
        queries = tf.reshape(self.to_queries(hidden), [size, 1, -1, self.hidden_size])
        return self._shares(hidden, tf.reshape(self._weights(queries, memory), [-1, length]))

    def copying(
        self,
        hidden: tf.Tensor,
        layout: Layout,
        memory: Memory,
        source: tf.Tensor,
        target: tf.Tensor,
    ) -> Copying:
        """Returns the gate, and each target token's probability of being copied.

        That probability is summed over the positions where `source` has the same value as `target`.
        """
        gate, shares = self(hidden, layout, memory)
        has_label = tf.gather(wide(source), layout.example) == wide(layout.pick(target))[:, None]
        return Copying(gate[:, 0], tf.reduce_sum(tf.where(has_label, shares, 0.0), axis=1))

    def get_config(self) -> dict[str, Any]:
        return {**keras.layers.Layer.get_config(self), "hidden_size": self.hidden_size}


def mixture(logits: tf.Tensor, gate: tf.Tensor, shares: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Returns the log-probabilities [N, C] of C classes, each either generated or copied.

    The softmax of `logits` is scaled by `gate`. Each source position's copy probability in `shares`
    [N, S] is then added to the class that `columns` [N, S] gives for that position.
    """
    rows = tf.range(tf.shape(columns)[0])[:, None] + tf.zeros_like(columns)
    places = tf.stack([rows, columns], axis=2)
    probabilities = tf.tensor_scatter_nd_add(gate * tf.nn.softmax(logits), places, shares)
    return tf.maximum(tf.math.log(probabilities), MASKED)
