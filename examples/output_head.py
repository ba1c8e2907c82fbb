"""Another output layer: a dense layer and a normalization before the softmax, as in BERT's head.

It is added to the model with FRE and LVT, so the softmax still trains on each batch's vocabulary.

    python -m tfsum.train --flagfile configs/tiny.flags --plugin examples/output_head.py \
        --model headed
"""

import keras

import tfsum


@tfsum.register_model("headed", activation="gelu")
class Headed(tfsum.models.FreLvt):
    """The tied output table no longer has to suit the decoder's own states."""

    def __init__(self, settings, sizes, **kwargs):
        super().__init__(settings, sizes, **kwargs)
        dense = keras.layers.Dense(settings.hidden_size, settings.own["activation"])
        self.head = keras.Sequential([dense, keras.layers.LayerNormalization()])

    def output_states(self, hidden, training=False):
        """Maps each of the decoder's states, [tokens, hidden], to what the softmax reads."""
        return self.head(hidden, training=training)
