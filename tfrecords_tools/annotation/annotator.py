"""A small tagger and parser in TensorFlow ops, so that an export needs no Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from tfrecords_tools.annotation.sentences import MAX_WORDS, positions, split_sentences
from tfrecords_tools.base.files import read_arrays, reading
from tfrecords_tools.corpus.parses import Parsed

OTHER_TAG = "<other>"

_CLUES = 7
_BUCKETS = 2**16
_EMBEDDING = 32
_WIDTH = 96
# How far each convolution reaches. Heads take a wider view than tags do.
_TAGGER_REACH, _PARSER_REACH = (1, 1), (1, 1, 2, 4, 1)
_ARC_WIDTH = 64
_DISTANCES = (1, 2, 3, 4, 5, 6, 8, 11, 16, 24)  # Where each class of distance starts.
_DISTANCE_CLASSES = 2 * len(_DISTANCES) + 1
_DROPOUT = 0.2


class Annotations(NamedTuple):
    """Of each word of B texts.

    Attributes:
        classes: [B, (words), kinds]: an index into each of the annotator's `classes`.
        heads: [B, (words)], as in `Parsed`.
    """

    classes: tf.RaggedTensor
    heads: tf.RaggedTensor


def word_clues(words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Hashes each distinct word, its prefix, suffixes and shape to table rows: [D, 7].

    Also returns which of those each of the N words is.
    """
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
    return tf.cast(tf.strings.to_hash_bucket_fast(named, _BUCKETS), tf.int32), index


class Annotator(keras.Model):
    """Predicts a word's tag, labels and head from hashed clues about it and its neighbours.

    A batch is the words of all its sentences in one run, so only arcs spend time on padding.

    Args:
        classes: The values of `tags`, and of any further labels. Each's last stands for any other.
        parses: Whether it predicts heads. If not, every word is a root.
    """

    def __init__(self, classes: Mapping[str, Sequence[str]], parses: bool = False) -> None:
        super().__init__(name="annotator", dtype="float32")
        self._classes = tuple((name, tuple(values)) for name, values in classes.items())
        self.parses = parses
        self.table = keras.layers.Embedding(_BUCKETS, _EMBEDDING)
        self.table.build()
        self.mix = _dense(_CLUES * _EMBEDDING, _WIDTH, "relu")
        self._reaches = _PARSER_REACH if parses else _TAGGER_REACH
        self.convolutions = [_dense(3 * _WIDTH, _WIDTH, "relu") for _ in self._reaches]
        self.classify = _dense(_WIDTH, sum(map(len, classes.values())))
        if parses:
            self.arc_ends = _dense(_WIDTH, 2 * (_ARC_WIDTH + _DISTANCE_CLASSES))
        self.built = True

    @classmethod
    def untaught(cls) -> "Annotator":
        """Gives every word the same tag, for a model that reads no annotations."""
        return cls({"tags": [OTHER_TAG]})

    @property
    def is_taught(self) -> bool:
        return len(self.classes["tags"]) > 1

    @property
    def classes(self) -> dict[str, tuple[str, ...]]:
        return dict(self._classes)

    def class_numbers(self, texts: Sequence[Parsed]) -> np.ndarray:
        """[words, kinds]: the texts' own tags and labels, as indices into `classes`."""
        columns = []
        for name, values in self.classes.items():
            numbers = {value: number for number, value in enumerate(values)}
            given = (value for text in texts for value in text.column(name))
            columns.append([numbers.get(value, len(values) - 1) for value in given])
        return np.array(columns, np.int32).T

    def logits(self, states: tf.Tensor) -> list[tf.Tensor]:
        """Those of each of `classes`, from [N, width]."""
        return tf.split(self.classify(states), list(map(len, self.classes.values())), axis=1)

    def embed(self, clues: tf.Tensor) -> tf.Tensor:
        """Maps clues [N, 7] to what is known of each word alone, [N, width]."""
        rows = tf.gather(self.table.embeddings.value, clues)
        return self.mix(tf.reshape(rows, [-1, _CLUES * _EMBEDDING]))

    def states(self, embedded: tf.RaggedTensor, training: bool = False) -> tf.RaggedTensor:
        """Adds the neighbours' part to [sentences, (words), width]."""
        x = tf.nn.dropout(embedded.values, _DROPOUT) if training else embedded.values
        sentence, size = embedded.value_rowids(), tf.shape(embedded.values)[0]
        for reach, convolution in zip(self._reaches, self.convolutions, strict=True):
            # A neighbour in another sentence is the row of zeros at the end.
            seen = tf.range(size)[:, None] + [-reach, 0, reach]
            theirs = tf.gather(tf.pad(sentence + 1, [[reach, reach]]), seen + reach)
            seen = tf.where(theirs == sentence[:, None] + 1, seen, size)
            padded = tf.pad(_normalized(x), [[0, 1], [0, 0]])
            x += convolution(tf.reshape(tf.gather(padded, seen), [-1, 3 * _WIDTH]))
        return embedded.with_values(_normalized(x))

    def arc_scores(self, states: tf.RaggedTensor) -> tf.Tensor:
        """[sentences, dependent, head]. A word that is its own head is a root.

        A score is how well the two words match, and how well their distance suits each of them.
        """
        ends = states.with_values(self.arc_ends(states.values)).to_tensor()
        dependent, head, from_dependent, from_head = tf.split(
            ends, [_ARC_WIDTH] * 2 + [_DISTANCE_CLASSES] * 2, axis=2
        )
        length = tf.shape(ends)[1]
        distances = tf.one_hot(_distance_classes()[:length, :length], _DISTANCE_CLASSES)
        return (
            tf.matmul(dependent, head, transpose_b=True) * _ARC_WIDTH**-0.5
            + tf.einsum("sik,ijk->sij", from_dependent, distances)
            + tf.einsum("sjk,ijk->sij", from_head, distances)
            + tf.where(tf.sequence_mask(states.row_lengths(), length), 0.0, -1e9)[:, None, :]
        )

    def annotate(self, words: tf.RaggedTensor) -> Annotations:
        """Annotates texts [B, (words)] of any number of sentences."""
        if not self.is_taught:
            zeros = tf.zeros_like(words.values, tf.int32)
            return Annotations(words.with_values(zeros[:, None]), words.with_values(zeros))
        sentences = split_sentences(words)
        clues, index = word_clues(words.values)
        states = self.states(sentences.with_values(tf.gather(self.embed(clues), index)))
        each = [tf.argmax(x, axis=1, output_type=tf.int32) for x in self.logits(states.values)]
        heads = tf.zeros_like(each[0])
        if self.parses:
            # The op refuses an empty batch, so a sentence of one word is added.
            lengths = tf.pad(tf.cast(states.row_lengths(), tf.int32), [[0, 1]], constant_values=1)
            scores = tf.pad(self.arc_scores(states), [[0, 1]] * 3)
            _, best = tf_text.max_spanning_tree(lengths, scores, forest=True)
            best = tf.boolean_mask(best, tf.sequence_mask(lengths, tf.shape(best)[1]))[:-1]
            offsets = best - positions(sentences)
            heads = tf.where(offsets == 0, 0, positions(words) + 1 + offsets)
        return Annotations(words.with_values(tf.stack(each, axis=1)), words.with_values(heads))

    def write(self, path: Path) -> None:
        np.savez(path, *self.get_weights())

    @classmethod
    def read(cls, path: Path, classes: Mapping[str, Sequence[str]], parses: bool) -> "Annotator":
        annotator = cls(classes, parses)
        arrays = read_arrays(path)
        with reading(path):
            annotator.set_weights([arrays[f"arr_{i}"] for i in range(len(arrays))])
        return annotator


def _normalized(x: tf.Tensor) -> tf.Tensor:
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), 1, keepdims=True) + 1e-6)


def _dense(inputs: int, outputs: int, activation: str | None = None) -> keras.layers.Dense:
    layer = keras.layers.Dense(outputs, activation)
    layer.build((None, inputs))
    return layer


def _distance_classes() -> tf.Tensor:
    """[dependent, head] for the longest sentence."""
    offsets = np.arange(MAX_WORDS) - np.arange(MAX_WORDS)[:, None]
    classes = np.sign(offsets) * np.digitize(np.abs(offsets), _DISTANCES) + len(_DISTANCES)
    return tf.constant(classes, tf.int32)
