"""The position-wise feed-forward network."""

from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.dropout import Dropout
from tfsum.layers.projection import Dense


class FeedForwardNetwork(keras.layers.Layer):
    """Applies a dense layer, an activation, dropout and a second dense layer to each token.

    Args:
        hidden_size: The width of the input and the output.
        filter_size: The width of the inner layer.
        dropout: The rate of the dropout after the activation.
        activation: The activation's name in Keras.
    """

    def __init__(
        self,
        hidden_size: int,
        filter_size: int,
        dropout: float,
        activation: str = "relu",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_size = hidden_size
        self.filter_size = filter_size
        self.dropout = dropout
        self.activation = activation
        policy = self.dtype_policy
        self.filter_layer = Dense(hidden_size, filter_size, activation, dtype=policy)
        self.output_layer = Dense(filter_size, hidden_size, dtype=policy)
        self._drop = Dropout(dropout, dtype=policy)
        self.built = True

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.output_layer(self._drop(self.filter_layer(x), training=training))

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "filter_size", "dropout", "activation")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}
