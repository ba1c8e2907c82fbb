"""Feature-rich encoding (Gibadullin and Valeev, after Nallapati et al., 2016)."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.projection import Dense
from tfsum.layers.public import PublicLayer, register


@register
class FeatureEmbedding(PublicLayer):
    """Joins each word's embedding with one-hot vectors of its features, such as its tag.

    The layer acts on each word alone, so its inputs may have any leading axes. It passes on the
    mask of `words`.

    Args:
        hidden_size: The width of the output.
        feature_sizes: The number of values of each feature.
        project: If true, the embedding is `hidden_size` wide, and a learned matrix maps it and the
            features to `hidden_size` (the paper's "linear map to hidden"). If false, the embedding
            is narrower by the sum of `feature_sizes`, and the features fill the rest ("fit to
            hidden").

    Attributes:
        word_width: The width that the embeddings must have.

    Example:
        >>> words = keras.layers.Embedding(5000, 64, mask_zero=True)(ids)
        >>> states = FeatureEmbedding(64, [45, 10])(words, [tags, tf_idf_bins])
    """

    def __init__(
        self, hidden_size: int, feature_sizes: Sequence[int], project: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.hidden_size = hidden_size
        self.feature_sizes = tuple(feature_sizes)
        self.project = project
        self.word_width = hidden_size if project else hidden_size - sum(feature_sizes)
        if project:
            width = hidden_size + sum(feature_sizes)
            self.projection = Dense(width, hidden_size, use_bias=False, dtype=self.dtype_policy)

    def call(self, words: tf.Tensor, features: Sequence[tf.Tensor]) -> tf.Tensor:
        """Returns the joined vectors, `[batch, length, hidden_size]`.

        Args:
            words: The words' embeddings, `[batch, length, word_width]`.
            features: A list with one tensor `[batch, length]` for each feature. A feature's values
                run from 1 to its size. 0 means that the word has none, as padding does.
        """
        self._check(words, features)
        one_hots = _one_hots(features, self.feature_sizes, self.compute_dtype)
        joined = tf.concat([tf.cast(words, self.compute_dtype), *one_hots], axis=-1)
        return self.projection(joined) if self.project else joined

    def compute_output_spec(self, words: Any, features: Sequence[Any]) -> keras.KerasTensor:
        self._check(words, features)
        return keras.KerasTensor((*words.shape[:-1], self.hidden_size), self.compute_dtype)

    def _check(self, words: Any, features: Sequence[Any]) -> None:
        axes = ["batch", *["length"] * (len(words.shape) - 2)]
        self.check_shape("words", words, *axes, self.word_width)
        if not isinstance(features, list | tuple) or len(features) != len(self.feature_sizes):
            raise ValueError(
                f"FeatureEmbedding needs `features` as a list of {len(self.feature_sizes)} "
                "tensors, one for each of `feature_sizes`"
            )
        for feature in features:
            self.check_shape("features", feature, *axes)


class AddedFeatures(keras.layers.Layer):
    """Adds feature embeddings, which start at zero, to a pretrained model's word embeddings.

    This is the paper's "linear map to hidden", with the word's part of the matrix held at the
    identity.

    Args:
        hidden_size: The width d. Features are scaled by √d, as words are.
        feature_sizes: The number of values of each feature.
    """

    def __init__(self, hidden_size: int, feature_sizes: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden_size = self.word_width = hidden_size
        self.feature_sizes = tuple(feature_sizes)
        options = {"use_bias": False, "kernel_initializer": "zeros", "dtype": self.dtype_policy}
        self.projection = Dense(sum(feature_sizes), hidden_size, **options)
        self.built = True

    def call(self, words: tf.Tensor, features: Sequence[tf.Tensor]) -> tf.Tensor:
        """Returns the N embedded `words` [N, d] plus the embedding of each feature [N]."""
        one_hots = tf.concat(_one_hots(features, self.feature_sizes, self.compute_dtype), axis=-1)
        return words + self.projection(one_hots * self.hidden_size**0.5)

    def get_config(self) -> dict[str, Any]:
        names = ("hidden_size", "feature_sizes")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


def _one_hots(features: Sequence[tf.Tensor], sizes: Sequence[int], dtype: str) -> list[tf.Tensor]:
    """Returns each feature as one-hot vectors, with all zeros for the value 0.

    The gather subtracts 1. Unlike `tf.one_hot`, it fails on a CPU if a value is out of range.
    """
    columns = (
        tf.gather(tf.range(-1, size, dtype=tf.int64), tf.cast(values, tf.int32))
        for values, size in zip(features, sizes, strict=True)
    )
    return [tf.one_hot(hot, size, dtype=dtype) for hot, size in zip(columns, sizes, strict=True)]
