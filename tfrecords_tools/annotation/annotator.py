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
# The dilation of each convolution layer. Parsing needs a wider context than tagging does.
_TAGGER_REACH, _PARSER_REACH = (1, 1), (1, 1, 2, 4, 1)
_ARC_WIDTH = 64
_DISTANCES = (1, 2, 3, 4, 5, 6, 8, 11, 16, 24)  # The lower bound of each distance bucket.
_DISTANCE_CLASSES = 2 * len(_DISTANCES) + 1
_DROPOUT = 0.2


class Annotations(NamedTuple):
    """The tags, labels and dependency heads of each word in a batch of B texts.

    Attributes:
        classes: [B, (words), kinds]. For the tag and each further label, an index into that kind's
            values in `Annotator.classes`.
        heads: [B, (words)]. The number of each word's head, from 1, or 0 for a root.
    """

    classes: tf.RaggedTensor
    heads: tf.RaggedTensor


def word_clues(words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the hashed features ("clues") of the D distinct words among N `words`.

    The first result, [D, 7], holds embedding rows for the lower-cased word, its shape, its prefix
    and four suffixes. The second, [N], gives each word's index among the distinct words.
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
    """Predicts each word's tag, labels and head from hashed features of it and its neighbours.

    The words of all a batch's sentences are processed as one flat sequence, so only arc scoring
    spends time on padding.

    Args:
        classes: The possible values of `tags` and of any further labels, by name. The last value of
            each list stands for all values that aren't listed.
        parses: Whether it predicts heads. If not, every word is a root.
    """

    def __init__(self, classes: Mapping[str, Sequence[str]], parses: bool = False) -> None:
        super().__init__(name="annotator", dtype="float32")
        self._classes = tuple((name, tuple(values)) for name, values in classes.items())
        self.parses = parses
        if self.is_taught:
            self._add_layers()
        self.built = True

    def _add_layers(self) -> None:
        self.table = keras.layers.Embedding(_BUCKETS, _EMBEDDING)
        self.table.build()
        self.mix = _dense(_CLUES * _EMBEDDING, _WIDTH, "relu")
        self._reaches = _PARSER_REACH if self.parses else _TAGGER_REACH
        self.convolutions = [_dense(3 * _WIDTH, _WIDTH, "relu") for _ in self._reaches]
        self.classify = _dense(_WIDTH, sum(map(len, self.classes.values())))
        if self.parses:
            self.arc_ends = _dense(_WIDTH, 2 * (_ARC_WIDTH + _DISTANCE_CLASSES))

    @classmethod
    def untaught(cls) -> "Annotator":
        """Returns an annotator without weights that gives every word one tag."""
        return cls({"tags": [OTHER_TAG]})

    @property
    def is_taught(self) -> bool:
        return len(self.classes["tags"]) > 1

    @property
    def classes(self) -> dict[str, tuple[str, ...]]:
        return dict(self._classes)

    def class_numbers(self, texts: Sequence[Parsed]) -> np.ndarray:
        """Returns the tags and labels of `texts` as indices into `classes`, [words, kinds]."""
        columns = []
        for name, values in self.classes.items():
            numbers = {value: number for number, value in enumerate(values)}
            given = (value for text in texts for value in text.column(name))
            columns.append([numbers.get(value, len(values) - 1) for value in given])
        return np.array(columns, np.int32).T

    def logits(self, states: tf.Tensor) -> list[tf.Tensor]:
        """Maps states [N, width] to one tensor of logits for each entry of `classes`."""
        return tf.split(self.classify(states), list(map(len, self.classes.values())), axis=1)

    def embed(self, clues: tf.Tensor) -> tf.Tensor:
        """Maps hashed features [N, 7] to word embeddings without context, [N, width]."""
        rows = tf.gather(self.table.embeddings.value, clues)
        return self.mix(tf.reshape(rows, [-1, _CLUES * _EMBEDDING]))

    def states(self, embedded: tf.RaggedTensor, training: bool = False) -> tf.RaggedTensor:
        """Adds context to embeddings [sentences, (words), width] with residual convolutions."""
        x = tf.nn.dropout(embedded.values, _DROPOUT) if training else embedded.values
        sentence, size = embedded.value_rowids(), tf.shape(embedded.values)[0]
        for reach, convolution in zip(self._reaches, self.convolutions, strict=True):
            # A neighbour in another sentence is replaced by the zero row that pads the end.
            seen = tf.range(size)[:, None] + [-reach, 0, reach]
            theirs = tf.gather(tf.pad(sentence + 1, [[reach, reach]]), seen + reach)
            seen = tf.where(theirs == sentence[:, None] + 1, seen, size)
            padded = tf.pad(_normalized(x), [[0, 1], [0, 0]])
            x += convolution(tf.reshape(tf.gather(padded, seen), [-1, 3 * _WIDTH]))
        return embedded.with_values(_normalized(x))

    def arc_scores(self, states: tf.RaggedTensor) -> tf.Tensor:
        """Returns the score of every possible arc, [sentences, dependent, head].

        A score adds up how well the two words match and how well their distance suits each of them.
        An arc from a word to itself makes that word a root.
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
            # max_spanning_tree refuses an empty batch, so a one-word sentence is added.
            lengths = tf.pad(tf.cast(states.row_lengths(), tf.int32), [[0, 1]], constant_values=1)
            scores = tf.pad(self.arc_scores(states), [[0, 1]] * 3)
            _, best = tf_text.max_spanning_tree(lengths, scores, forest=True)
            best = tf.boolean_mask(best, tf.sequence_mask(lengths, tf.shape(best)[1]))[:-1]
            offsets = best - positions(sentences)
            heads = tf.where(offsets == 0, 0, positions(words) + 1 + offsets)
        return Annotations(words.with_values(tf.stack(each, axis=1)), words.with_values(heads))

    def write(self, path: Path) -> None:
        if self.is_taught:
            np.savez(path, *self.get_weights())

    @classmethod
    def read(cls, path: Path, classes: Mapping[str, Sequence[str]], parses: bool) -> "Annotator":
        annotator = cls(classes, parses)
        if annotator.is_taught:
            with reading(path):
                arrays = read_arrays(path)
                annotator.set_weights([arrays[f"arr_{i}"] for i in range(len(arrays))])
        return annotator


def _normalized(x: tf.Tensor) -> tf.Tensor:
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), 1, keepdims=True) + 1e-6)


def _dense(inputs: int, outputs: int, activation: str | None = None) -> keras.layers.Dense:
    layer = keras.layers.Dense(outputs, activation)
    layer.build((None, inputs))
    return layer


def _distance_classes() -> tf.Tensor:
    """Returns the signed distance bucket of each (dependent, head), [MAX_WORDS, MAX_WORDS]."""
    offsets = np.arange(MAX_WORDS) - np.arange(MAX_WORDS)[:, None]
    classes = np.sign(offsets) * np.digitize(np.abs(offsets), _DISTANCES) + len(_DISTANCES)
    return tf.constant(classes, tf.int32)
