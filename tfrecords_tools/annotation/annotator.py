"""A small tagger in TensorFlow ops, so that an export can tag raw text without Python."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError

OTHER_TAG = "<other>"

_BUCKETS = 2**16
_EMBEDDING = 32
_WIDTH = 96
_CONVOLUTIONS = 2


def word_clues(words: tf.Tensor) -> tf.Tensor:
    """Hashes each of N words, its prefix, suffixes and shape to table rows: [N, 7]."""
    distinct, index = tf.unique(words)
    lower = tf.strings.lower(distinct, encoding="utf-8")
    length = tf.strings.length(lower, unit="UTF8_CHAR")
    shape = distinct
    for pattern, mark in ((r"[\p{Ll}\p{Lo}\pM]+", "x"), (r"\p{Lu}+", "X"), (r"[\pN#]+", "0")):
        shape = tf.strings.regex_replace(shape, pattern, mark)
    clues = [lower, shape, tf.strings.substr(lower, 0, 2, unit="UTF8_CHAR")]
    for size in (1, 2, 3, 4):
        start = tf.maximum(length - size, 0)
        clues.append(tf.strings.substr(lower, start, length - start, unit="UTF8_CHAR"))
    named = tf.stack([f"{kind} " + clue for kind, clue in enumerate(clues)], axis=1)
    return tf.gather(tf.cast(tf.strings.to_hash_bucket_fast(named, _BUCKETS), tf.int32), index)


class Annotator(keras.Model):
    """Predicts a word's tag from hashed clues about it and two neighbours on either side.

    A batch is the words of all its sentences in one run, so nothing is spent on padding.

    Args:
        tags: The tag set.
    """

    def __init__(self, tags: Sequence[str]) -> None:
        super().__init__(name="annotator", dtype="float32")
        self.tags = tuple(tags)
        self.table = keras.layers.Embedding(_BUCKETS, _EMBEDDING)
        self.mix = keras.layers.Dense(_WIDTH, activation="relu")
        self.convolutions = [
            keras.layers.Dense(_WIDTH, activation="relu") for _ in range(_CONVOLUTIONS)
        ]
        self.classify = keras.layers.Dense(len(self.tags))
        self(word_clues(tf.constant(["a"])), tf.zeros([1], tf.int32))

    def call(self, clues: tf.Tensor, sentence: tf.Tensor) -> tf.Tensor:
        """Maps clues [N, 7] and each word's sentence number [N] to logits [N, tags]."""
        x = self.mix(tf.reshape(self.table(clues), [-1, clues.shape[1] * _EMBEDDING]))
        around = tf.pad(sentence, [[1, 1]], constant_values=-1)
        has_left = tf.cast(around[:-2] == sentence, x.dtype)[:, None]
        has_right = tf.cast(around[2:] == sentence, x.dtype)[:, None]
        for convolution in self.convolutions:
            padded = tf.pad(x, [[1, 1], [0, 0]])
            x += convolution(tf.concat([padded[:-2] * has_left, x, padded[2:] * has_right], 1))
        return self.classify(x)

    def tag(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        """Returns each word's index into `tags`."""
        logits = self(word_clues(words.values), tf.cast(words.value_rowids(), tf.int32))
        return words.with_values(tf.argmax(logits, axis=-1, output_type=tf.int32))

    def write(self, path: Path) -> None:
        np.savez(path, *self.get_weights())

    @classmethod
    def read(cls, path: Path, tags: Sequence[str]) -> "Annotator":
        annotator = cls(tags)
        try:
            with np.load(path, allow_pickle=False) as arrays:
                annotator.set_weights([arrays[f"arr_{i}"] for i in range(len(arrays))])
        except zipfile.BadZipFile as error:
            raise InputError(f"{path} is damaged: {error}") from error
        return annotator
