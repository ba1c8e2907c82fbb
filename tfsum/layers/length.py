"""Length control: the decoder is told how many bytes are left (after Kikuchi et al., 2016)."""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.dropout import next_seed
from tfsum.layers.embedding import sinusoids
from tfsum.layers.layout import Layout
from tfsum.layers.projection import Projection

SLACK = 8  # A summary may end this many bytes short, so that no word is chosen just to fit.
_TOLD = 0.5  # The share of examples that are told their length. The rest teach choosing one.


class LengthEmbedding(keras.layers.Layer):
    """Embeds the bytes left at N positions, [N], as vectors [N, d] to add to the decoder's inputs.

    A negative number gets a vector of zeros, so the model chooses the length.

    Attributes:
        token_bytes: The number of bytes that each id adds to a summary. Set it before training.
    """

    def __init__(self, vocab_size: int, hidden_size: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.vocab_size = vocab_size
        self.hidden_size = hidden_size
        self.kernel = self.add_weight((hidden_size,) * 2, "zeros", autocast=False, name="kernel")
        self.project = Projection(self.kernel, hidden_size)
        self.token_bytes = self.add_weight((vocab_size,), "zeros", trainable=False, autocast=False)
        self.seed_generator = keras.random.SeedGenerator()
        self.built = True

    def call(self, bytes_left: tf.Tensor) -> tf.Tensor:
        embedded = self.project(sinusoids(bytes_left, self.hidden_size))
        return tf.cast(tf.where(bytes_left[:, None] < 0, 0.0, embedded), self.compute_dtype)

    def of_targets(self, target: tf.Tensor, layout: Layout) -> tf.Tensor:
        """Returns the embeddings [N, d] for training on the target ids [batch, length].

        Each example's length gets a random slack of up to `SLACK` bytes. About half of the examples
        get zeros instead, and so are not told their length.
        """
        seed = next_seed(self.seed_generator)
        told, slack = tf.unstack(tf.random.stateless_uniform([2, tf.shape(target)[0]], seed), 2)
        left = tf.cumsum(tf.gather(self.token_bytes.value, target), axis=1, reverse=True)
        left += tf.floor(slack * (SLACK + 1))[:, None]
        is_told = tf.cast(tf.gather(told, layout.example) < _TOLD, self.compute_dtype)
        return self(layout.pick(left)) * is_told[:, None]

    def get_config(self) -> dict[str, Any]:
        names = ("vocab_size", "hidden_size")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
