"""A changed encoder: a learned gate decides how much of each state the decoder sees.

This is selective encoding (Zhou et al., 2017). The gate reads a state and its text's mean state.

    python -m tfsum.train --flagfile configs/tiny.flags --plugin examples/gated_encoder.py \
        --model gated --gate_bias 2
"""

import keras
import tensorflow as tf

import tfsum


@tfsum.register_model("gated", gate_bias=1.0)
class Gated(tfsum.models.Transformer):
    """A higher `gate_bias` starts the gate further open."""

    def __init__(self, settings, sizes, **kwargs):
        super().__init__(settings, sizes, **kwargs)
        bias = keras.initializers.Constant(settings.own["gate_bias"])
        self.gate = keras.layers.Dense(settings.hidden_size, "sigmoid", bias_initializer=bias)

    def encode(self, batch, layout, training=False):
        """Takes and returns the tokens of all texts together, without padding: [tokens, hidden]."""
        states = super().encode(batch, layout, training)
        is_token = tf.cast(layout.is_token, states.dtype)[:, :, None]  # [texts, length, 1]
        sums = tf.reduce_sum(layout.pad(states) * is_token, axis=1)
        means = sums / tf.maximum(tf.reduce_sum(is_token, axis=1), 1)
        return states * self.gate(tf.concat([states, tf.gather(means, layout.example)], axis=1))
