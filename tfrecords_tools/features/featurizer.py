"""Turns text into model inputs. Preparation, `summarize` and the SavedModel share this code."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations, Annotator
from tfrecords_tools.annotation.sentences import positions
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import FEATURIZER, reading, write_json
from tfrecords_tools.base.piece_files import PieceFile
from tfrecords_tools.corpus.parses import WORD_FEATURES, Parsed
from tfrecords_tools.features import functions
from tfrecords_tools.features.alignment import project
from tfrecords_tools.features.description import FEATURIZER_JSON, FORMAT_VERSION, read_featurizer
from tfrecords_tools.features.piece_kinds import vocabulary_of
from tfrecords_tools.features.pieces import PieceVocabulary
from tfrecords_tools.features.tfidf import TfIdf
from tfrecords_tools.features.vocabulary import (
    EOS_ID,
    RESERVED,
    SubwordVocabulary,
    Vocabulary,
    familiar_quotes,
)
from tfrecords_tools.text.choosing import MOST_CHARACTERS, Chooser
from tfrecords_tools.text.conventions import Conventions
from tfrecords_tools.text.restoring import Restorer
from tfrecords_tools.text.splitting import Splitter, Words
from tfrecords_tools.text.tracing import TracedOnce

UNITS = ("words", "subwords")
PIECES, PIECE_WORDS = "pieces", "piece_word_ids"  # Only in data for a pretrained model.
FEATURES = (*WORD_FEATURES, "word_ids", "heads")

_ANNOTATOR = "annotator.npz"
_SUBWORDS_PER_WORD, _MIN_SUBWORDS = 3, 128


class Featurizer:
    """Converts strings to ids and word features. It is made of TensorFlow ops.

    Id 0 is padding in every output, so tags and bins count from 1.

    Attributes:
        pieces: A pretrained model's vocabulary, if the data is prepared for one.
        functions: What `functions.described` says of each word feature that the user wrote.
        reads_whole: Whether a long source is shortened by choosing sentences, and not by cutting.
    """

    def __init__(
        self,
        conventions: Conventions,
        max_source_length: int,
        tokens: dict[str, list[str]],
        tfidf: TfIdf,
        annotator: Annotator,
        pieces: PieceVocabulary | None = None,
        reads_whole: bool = False,
    ) -> None:
        self.reads_whole = reads_whole
        self.functions: dict[str, dict[str, Any]] = {}
        self._chooser = Chooser(max_source_length) if reads_whole else None
        self.pieces = pieces
        self.conventions = conventions
        self.max_source_length = max_source_length
        self.max_subwords = max(_SUBWORDS_PER_WORD * max_source_length, _MIN_SUBWORDS)
        self.tfidf = tfidf
        self.annotator = annotator
        self.splitter = Splitter(conventions)
        self.restorer = Restorer(conventions)
        quotes = familiar_quotes(tokens["words"], conventions)
        self.vocabularies = {
            "words": Vocabulary(tokens["words"], quotes),
            "subwords": SubwordVocabulary(tokens["subwords"], quotes),
        }
        self.split_source = TracedOnce(self._split_source)

    @classmethod
    def without_corpus(
        cls, pieces: PieceVocabulary, max_source_length: int, reads_whole: bool = False
    ) -> "Featurizer":
        """Returns a featurizer for running a pretrained model without any prepared data.

        Its word vocabularies are empty, so it gives no word features.
        """
        tokens = {unit: list(RESERVED) for unit in UNITS}
        nothing = TfIdf((), (), ()), Annotator.untaught()
        conventions = Conventions(reads_html=True, keeps_spacing=True, keeps_lines=True)
        return cls(conventions, max_source_length, tokens, *nothing, pieces, reads_whole)

    @property
    def units(self) -> tuple[str, ...]:
        return (*UNITS, PIECES) if self.pieces else UNITS

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        """Returns the lookup tables that a SavedModel must track."""
        words = self.vocabularies["words"].table
        return [*self.splitter.tables, self.restorer.common_words, words]

    @property
    def limit(self) -> str:
        """Returns the length past which a source is cut, for messages."""
        if self.reads_whole:
            return f"{MOST_CHARACTERS:,} characters, or {self.max_source_length:,} words a sentence"
        return f"{self.max_source_length:,} words"

    @property
    def feature_names(self) -> tuple[str, ...]:
        """Returns the names in `FEATURES`, then those of further labels and of functions."""
        return tuple(dict.fromkeys([*FEATURES, *self.annotator.classes, *self.functions]))

    def check_functions(self, names: Iterable[str]) -> None:
        """Fails unless each named function is registered, and is the one that made the data."""
        for name in self.functions.keys() & names:
            functions.check_unchanged(name, self.vocabularies["words"].tokens, self.functions[name])

    def uses_annotator(self, names: Sequence[str]) -> bool:
        return any(name == "heads" or name in self.annotator.classes for name in names)

    def _split_source(self, text: tf.Tensor) -> Words:
        """Splits strings [B] into words, keeping at most `max_source_length` of each.

        A text that needs more than `max_subwords` subwords is cut earlier, to bound the cost of
        attention.
        """
        text, is_too_long = self.splitter.source_text(text), False
        if self._chooser:
            opening = tf.strings.substr(text, 0, MOST_CHARACTERS, unit="UTF8_CHAR")
            text, is_too_long = self._chooser.shortened(opening), opening != text
        words, surface, cut = self.splitter.split(text, self.max_source_length)
        cut |= is_too_long
        pieces = words.with_values(self.vocabularies["subwords"].encode(words).values.row_lengths())
        fits = tf.RaggedTensor.from_tensor(
            tf.cumsum(pieces.to_tensor(), axis=1) <= self.max_subwords, lengths=words.row_lengths()
        )
        keep = functools.partial(tf.ragged.boolean_mask, mask=fits)
        return Words(keep(words), keep(surface), cut | ~tf.reduce_all(fits, axis=1))

    def ids(self, words: tf.RaggedTensor, unit: str) -> tf.RaggedTensor:
        """Returns the word or subword ids of each text, depending on `unit`, followed by EOS."""
        return append(self.vocabularies[unit].encode(words).merge_dims(1, 2), EOS_ID)

    def features(
        self, split: Words, names: Sequence[str], given: Annotations | None = None
    ) -> dict[str, tf.RaggedTensor]:
        """Returns the named features of each text's words and EOS. docs/data.md describes them.

        The annotator runs only if `names` asks for one of its predictions and `given` is None.
        """
        words, features = split.words, {}
        for name in self.functions.keys() & names:
            features[name] = append(functions.computed(name, self.splitter.plain(split.surface)), 0)
        if self.uses_annotator(names):
            classes, heads = given or self.annotator.annotate(self.splitter.plain(words))
            features["heads"] = append(heads, 0)
            for kind, name in enumerate(self.annotator.classes):
                features[name] = append(classes.with_values(classes.values[:, kind] + 1), 0)
        if "tf_bins" in names:
            features["tf_bins"] = append(self.tfidf.tf_bin(words) + 1, 0)
        if "idf_bins" in names:
            ids = self.vocabularies["words"].encode(words).merge_dims(1, 2)
            features["idf_bins"] = append(self.tfidf.idf_bin(ids) + 1, 0)
        if "word_ids" in names:
            pieces = self.vocabularies["subwords"].encode(words)
            numbers = tf.gather(positions(words) + 1, pieces.values.value_rowids())
            end = tf.cast(words.row_lengths(), tf.int32)[:, None] + 1
            features["word_ids"] = tf.concat([pieces.merge_dims(1, 2).with_values(numbers), end], 1)
        return {name: features[name] for name in names}

    def given_annotations(self, texts: Sequence[bytes], parses: Sequence[Parsed]) -> Annotations:
        """Aligns the user's parse of each text to the words that `split_source` keeps.

        Call this method eagerly, not inside a `tf.function`.
        """
        surface = self.splitter.plain(self.split_source(tf.convert_to_tensor(texts)).surface)
        projected = [
            project(parsed, [word.decode() for word in words])
            for parsed, words in zip(parses, surface.to_list(), strict=True)
        ]
        classes = self.annotator.class_numbers(projected)
        heads = [head for text in projected for head in text.heads_or_roots()]
        lengths = [len(text.words) for text in projected]
        return Annotations(
            *(
                tf.RaggedTensor.from_row_lengths(tf.constant(values, tf.int32), lengths)
                for values in (classes, heads)
            )
        )

    def write(self, parent: Path) -> None:
        folder = parent / FEATURIZER
        folder.mkdir()
        description = {
            "format_version": FORMAT_VERSION,
            "conventions": dataclasses.asdict(self.conventions),
            "max_source_length": self.max_source_length,
            "reads_whole": self.reads_whole,
            "classes": self.annotator.classes,
            "parses": self.annotator.parses,
            "tokens": {unit: self.vocabularies[unit].tokens for unit in UNITS},
            "tfidf": dataclasses.asdict(self.tfidf),
        }
        if self.functions:
            description["functions"] = self.functions
        if self.pieces:
            description[PIECES] = self.pieces.file.digest
            self.pieces.file.write(folder)
        write_json(parent / FEATURIZER_JSON, description)
        self.annotator.write(folder / _ANNOTATOR)

    @classmethod
    def read(cls, parent: Path) -> "Featurizer":
        """Reads the featurizer of a `data_dir` or a `model_dir`."""
        folder, description = parent / FEATURIZER, read_featurizer(parent)
        with reading(folder):
            featurizer = cls(
                Conventions(**description["conventions"]),
                description["max_source_length"],
                description["tokens"],
                TfIdf(**description["tfidf"]),
                Annotator.read(folder / _ANNOTATOR, description["classes"], description["parses"]),
                _read_pieces(folder, description[PIECES]) if PIECES in description else None,
                description["reads_whole"],
            )
        featurizer.functions = description.get("functions", {})
        return featurizer


def _read_pieces(folder: Path, digest: str) -> PieceVocabulary:
    file = PieceFile.read(folder)
    if file.digest != digest:
        raise InputError(f"{folder / file.name} is damaged: it has changed since it was written")
    return vocabulary_of(file)


def append(rows: tf.RaggedTensor, value: int) -> tf.RaggedTensor:
    """Adds one value to the end of every row."""
    return tf.concat([rows, tf.fill([rows.nrows(), 1], value)], axis=1)
