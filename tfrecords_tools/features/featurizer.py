"""The one featurizer. Preparation, `summarize` and the SavedModel all call it."""

import dataclasses
import functools
import json
from pathlib import Path

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotator
from tfrecords_tools.base.files import FEATURIZER, reading, write_json
from tfrecords_tools.features.conventions import Conventions
from tfrecords_tools.features.restoring import Restorer
from tfrecords_tools.features.splitting import Splitter, Words
from tfrecords_tools.features.tfidf import TfIdf
from tfrecords_tools.features.vocabulary import (
    EOS_ID,
    SubwordVocabulary,
    Vocabulary,
)

UNITS = ("words", "subwords")
FEATURES = ("tags", "tf_bins", "idf_bins")

_DESCRIPTION, _ANNOTATOR = "featurizer.json", "annotator.npz"
_SUBWORDS_PER_WORD, _MIN_SUBWORDS = 3, 128


class Featurizer:
    """Strings in, tensors out. Call its methods inside a `tf.function`.

    Id 0 is padding in every output, so tags and bins count from 1.
    """

    def __init__(
        self,
        conventions: Conventions,
        max_source_length: int,
        tokens: dict[str, list[str]],
        tfidf: TfIdf,
        annotator: Annotator,
    ) -> None:
        self.conventions = conventions
        self.max_source_length = max_source_length
        self.tfidf = tfidf
        self.annotator = annotator
        self.splitter = Splitter(conventions)
        self.restorer = Restorer(conventions)
        self.vocabularies = {
            "words": Vocabulary(tokens["words"]),
            "subwords": SubwordVocabulary(tokens["subwords"]),
        }

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        """What a SavedModel must track, besides the annotator's weights."""
        words = self.vocabularies["words"].table
        return [self.splitter.whole_words, self.restorer.common_words, words]

    def split_source(self, text: tf.Tensor) -> Words:
        """Splits strings [B] and cuts them to `max_source_length` words.

        Text that shatters into subwords is cut earlier, so that attention stays affordable.
        """
        words, surface, cut = self.splitter(text, self.max_source_length)
        pieces = words.with_values(self.vocabularies["subwords"].encode(words).values.row_lengths())
        limit = max(_SUBWORDS_PER_WORD * self.max_source_length, _MIN_SUBWORDS)
        fits = tf.RaggedTensor.from_tensor(
            tf.cumsum(pieces.to_tensor(), axis=1) <= limit, lengths=words.row_lengths()
        )
        keep = functools.partial(tf.ragged.boolean_mask, mask=fits)
        return Words(keep(words), keep(surface), cut | ~tf.reduce_all(fits, axis=1))

    def ids(self, words: tf.RaggedTensor, unit: str) -> tf.RaggedTensor:
        """The ids of the words or of their subwords, and then EOS."""
        return _append(self.vocabularies[unit].encode(words).merge_dims(1, 2), EOS_ID)

    def features(self, words: tf.RaggedTensor) -> dict[str, tf.RaggedTensor]:
        """Each word's tag, TF bin and IDF bin, and then 0 for EOS."""
        word_ids = self.vocabularies["words"].encode(words).merge_dims(1, 2)
        values = (self.annotator.tag(words), self.tfidf.tf_bin(words), self.tfidf.idf_bin(word_ids))
        return {name: _append(value + 1, 0) for name, value in zip(FEATURES, values, strict=True)}

    def write(self, parent: Path) -> None:
        folder = parent / FEATURIZER
        folder.mkdir()
        description = {
            "conventions": dataclasses.asdict(self.conventions),
            "max_source_length": self.max_source_length,
            "tags": self.annotator.tags,
            "tokens": {unit: self.vocabularies[unit].tokens for unit in UNITS},
            "tfidf": dataclasses.asdict(self.tfidf),
        }
        write_json(folder / _DESCRIPTION, description)
        self.annotator.write(folder / _ANNOTATOR)

    @classmethod
    def read(cls, parent: Path) -> "Featurizer":
        """Reads the featurizer of a `data_dir` or a `model_dir`."""
        folder = parent / FEATURIZER
        with reading(folder):
            description = json.loads((folder / _DESCRIPTION).read_bytes())
            return cls(
                Conventions(**description["conventions"]),
                description["max_source_length"],
                description["tokens"],
                TfIdf(**description["tfidf"]),
                Annotator.read(folder / _ANNOTATOR, description["tags"]),
            )


def _append(rows: tf.RaggedTensor, value: int) -> tf.RaggedTensor:
    return tf.concat([rows, tf.fill([rows.nrows(), 1], value)], axis=1)
