"""Feature-rich encoding (Gibadullin and Valeev, after Nallapati et al., 2016)."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


class FeatureEmbedding(keras.layers.Layer):
    """Concatenates a word's embedding with its one-hot features.

    Features count from 1. Padding and EOS have 0, which is all zeros.

    Args:
        hidden_size: The output's width d.
        feature_sizes: The number of values of each feature, F in all.
        project: If false, the word's part is d - F wide ("fit to hidden"). If true it is d wide,
            and a matrix maps the d + F values to d ("linear map to hidden").
    """

    def __init__(
        self, hidden_size: int, feature_sizes: Sequence[int], project: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_size = hidden_size
        self.feature_sizes = tuple(feature_sizes)
        self.project = project
        self.word_width = hidden_size if project else hidden_size - sum(feature_sizes)
        if project:
            self.projection = keras.layers.Dense(
                hidden_size, use_bias=False, dtype=self.dtype_policy
            )
            self.projection.build((None, hidden_size + sum(feature_sizes)))
        self.built = True

    def call(self, words: tf.Tensor, features: Sequence[tf.Tensor]) -> tf.Tensor:
        """Maps embedded words, cut to `word_width`, and each feature [N] to [N, d]."""
        one_hots = _one_hots(features, self.feature_sizes, self.compute_dtype)
        joined = tf.concat([words[:, : self.word_width], *one_hots], axis=-1)
        return self.projection(joined) if self.project else joined

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "feature_sizes", "project")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


class AddedFeatures(keras.layers.Layer):
    """Adds an embedding of each feature to a pretrained model's word. They all start at zero.

    This is the "linear map to hidden" with the word's part of the matrix held at the identity.

    Args:
        hidden_size: The width d. Features are scaled by √d, as words are.
        feature_sizes: The number of values of each feature.
    """

    def __init__(self, hidden_size: int, feature_sizes: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden_size = hidden_size
        self.feature_sizes = tuple(feature_sizes)
        self.projection = keras.layers.Dense(
            hidden_size, use_bias=False, kernel_initializer="zeros", dtype=self.dtype_policy
        )
        self.projection.build((None, sum(feature_sizes)))
        self.built = True

    def call(self, words: tf.Tensor, features: Sequence[tf.Tensor]) -> tf.Tensor:
        """Maps embedded words [N, d] and each feature [N] to [N, d]."""
        one_hots = tf.concat(_one_hots(features, self.feature_sizes, self.compute_dtype), axis=-1)
        return words + self.projection(one_hots * self.hidden_size**0.5)

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "feature_sizes")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _one_hots(features: Sequence[tf.Tensor], sizes: Sequence[int], dtype: str) -> list[tf.Tensor]:
    return [
        tf.one_hot(values - 1, size, dtype=dtype)
        for values, size in zip(features, sizes, strict=True)
    ]
