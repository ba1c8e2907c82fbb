"""The tokenizer for a pretrained model's pieces."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.features.featurizer import PIECE_WORDS, Featurizer, append
from tfrecords_tools.features.pieces import Pieces, PieceVocabulary
from tfrecords_tools.features.vocabulary import EOS_ID, UNKNOWN_ID
from tfrecords_tools.text.cleaning import legible
from tfrecords_tools.text.conventions import GAP, GLUE, UNKNOWN
from tfrecords_tools.text.joining import as_written, with_spaces
from tfrecords_tools.text.marks import MARK, SEPARATOR
from tfrecords_tools.text.sentences import with_sentence_case
from tfrecords_tools.text.splitting import Words
from tfrecords_tools.tokenizers.interface import ANY_LENGTH, Sources, Tokenizer, joined
from tfrecords_tools.tokenizers.readability import unknown_characters
from tfrecords_tools.tokenizers.respelling import as_in_source, with_accents

_UNKNOWN_BYTES = 2  # Most unknown pieces stand for one accented letter.
_LEAST_UNKNOWN = 5  # Fewer unknown characters, such as an emoji or two, are no hindrance.
_PIECE_CHARACTERS = 16  # The longest that SentencePiece makes by default.
_MOST_CHARACTERS = 64  # For each piece that is kept. It bounds the work on one endless word.
# Matches the punctuation that ends a sentence, in words that are joined with spaces.
_SENTENCE_END = rf""" (?:{GLUE}?[.!?] )+(?:(?:'+|[)\]]|{GLUE}["'”’»)\]]) )*"""
# Word splitting adds or respells these characters, so aligning pieces to words ignores them.
_RESPELLED = f"[\"'`“”„«»‘’{GLUE}{GAP}]"


class PieceTokenizer(Tokenizer):
    """Tokenizes text for a pretrained model, which expects text as people write it.

    Ordinary text is tokenized as it stands. If the corpus is lower-cased, tokenized or has masked
    digits, a text is first converted to the corpus's words, which are then joined with ordinary
    spacing.
    """

    def __init__(self, featurizer: Featurizer, features: Sequence[str] = ()) -> None:
        super().__init__(featurizer, features)
        assert featurizer.pieces, "the data's requirements are checked before"
        self.vocabulary: PieceVocabulary = featurizer.pieces
        self.tokens = self.vocabulary.tokens

    def read(self, text: tf.Tensor, words: Words, given: Annotations | None = None) -> Sources:
        featurizer = self.featurizer
        read = words.surface if featurizer.conventions.is_natural else words.words
        read = tf.strings.regex_replace(read, f"^{UNKNOWN}$", "UNK")
        text = self._written(tf.strings.regex_replace(text, MARK, " "), read, words.cut)
        limit = featurizer.max_subwords
        opening = tf.strings.substr(text, 0, _MOST_CHARACTERS * limit, unit="UTF8_CHAR")
        whole = self.vocabulary.encode(opening)
        pieces = Pieces(*(part[:, :limit] for part in whole))
        of_words = [name for name in self.features if name != PIECE_WORDS]
        rows = featurizer.features(words, of_words, given)
        rows["source"] = append(pieces.ids, EOS_ID)
        if PIECE_WORDS in self.features:
            rows[PIECE_WORDS] = _word_ids(pieces, read)
        words = words._replace(
            cut=words.cut | (whole.ids.row_lengths() > limit) | (opening != text)
        )
        kept = tf.strings.substr(text, 0, _PIECE_CHARACTERS * limit, unit="UTF8_CHAR")
        return _Sources(self, words, rows, pieces, kept)

    def target_ids(self, text: tf.Tensor, words: Words, space: str = "") -> tf.RaggedTensor:
        """Returns the ids of summaries [B], with EOS, as if each came after `space`.

        The corpus's placeholder for rare words is left out, and sentence separators give way to
        final punctuation.
        """
        read = words.surface if self.featurizer.conventions.is_natural else words.words
        read = tf.ragged.boolean_mask(read, words.words != UNKNOWN)
        has_marks = tf.reduce_any((words.words == SEPARATOR) | (words.words == UNKNOWN), axis=1)
        text = self._written(text, read, has_marks)
        return append(self.vocabulary.encode(tf.where(text == "", "", space + text)).ids, EOS_ID)

    def _written(self, text: tf.Tensor, words: tf.RaggedTensor, differs: tf.Tensor) -> tf.Tensor:
        """Returns the text to split into pieces: `words` joined, or the cleaned `text`.

        `text` is used only for an ordinary corpus without spacing marks, in the rows where
        `differs` is false. Words with spacing marks are always joined, since that reproduces the
        text.
        """
        conventions = self.featurizer.conventions
        if conventions.keeps_spacing or not conventions.is_natural:
            return as_written(words, conventions)
        rejoined = as_written(tf.ragged.boolean_mask(words, differs), conventions)
        whole = legible(tf.where(differs, "", text))
        return tf.tensor_scatter_nd_update(whole, tf.where(differs), rejoined)

    def token_bytes(self, ids: tf.Tensor) -> tf.Tensor:
        size = self.vocabulary.mapped(tf.strings.length, ids)
        return tf.cast(tf.where(ids == UNKNOWN_ID, _UNKNOWN_BYTES, size), tf.float32)

    def resources(self) -> list[Any]:
        return [*super().resources(), *self.vocabulary.resources()]


class _Sources(Sources):
    def __init__(
        self,
        tokenizer: PieceTokenizer,
        words: Words,
        rows: dict[str, tf.RaggedTensor],
        pieces: Pieces,
        text: tf.Tensor,
    ) -> None:
        self.words, self.rows = words, rows
        self._tokenizer, self._pieces, self._text = tokenizer, pieces, text
        self._featurizer, self._vocabulary = tokenizer.featurizer, tokenizer.vocabulary

    def unknown_share(self) -> tf.Tensor:
        unknown, total = unknown_characters(self._pieces)
        return tf.where(unknown >= _LEAST_UNKNOWN, unknown / total, 0.0)

    def banned(self, ids: tf.Tensor) -> tf.Tensor:
        """Bans special ids, and the unknown id unless the source has unknown pieces to copy.

        If the corpus masks digits, it also bans real digits, and `#` unless the source has one.
        """
        has_unknown = tf.reduce_any(self._pieces.ids == UNKNOWN_ID, axis=1, keepdims=True)
        is_special = (self._tokenizer.token_bytes(ids) == 0) & (ids != EOS_ID)
        banned = is_special | ((ids == UNKNOWN_ID) & ~has_unknown)
        if self._featurizer.conventions.digits != "kept":
            has_number = tf.strings.regex_full_match(self._text, ".*#.*")[:, None]
            banned |= self._matches(ids, ".*[0-9].*") | (self._matches(ids, ".*#.*") & ~has_number)
        return banned

    def sizes(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self._tokenizer.token_bytes(ids), tf.cast(self._matches(ids, " .*"), tf.float32)

    def _phrase_ids(self, phrases: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        words = self._featurizer.splitter.target(phrases, ANY_LENGTH)
        return self._tokenizer.target_ids(phrases, words, " ").to_tensor()

    def summary_ids(self, summaries: tf.Tensor) -> tf.Tensor:
        words = self._featurizer.splitter.target(summaries, ANY_LENGTH)
        return self._tokenizer.target_ids(summaries, words).to_tensor()

    def _matches(self, ids: tf.Tensor, pattern: str) -> tf.Tensor:
        return self._vocabulary.mapped(lambda x: tf.strings.regex_full_match(x, pattern), ids)

    def texts(self, ids: tf.Tensor, source: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        pieces = Pieces(*(tf.gather(part, source) for part in self._pieces))
        text = as_in_source(ids, pieces, self._vocabulary)
        text = with_accents(text, tf.gather(self._text, source))
        if self._featurizer.conventions.is_natural:
            return with_sentence_case(text), text
        words = self._featurizer.splitter.target(text, ANY_LENGTH).words
        marked = tf.strings.regex_replace(with_spaces(words), _SENTENCE_END, rf"\0{SEPARATOR} ")
        return joined(tf.strings.split(marked), self.words, source, self._featurizer)


def _word_ids(pieces: Pieces, words: tf.RaggedTensor) -> tf.RaggedTensor:
    """Returns the number, from 1, of the word each piece starts in. EOS is one more word."""

    def characters(texts: tf.RaggedTensor) -> tf.Tensor:
        return tf.strings.length(tf.strings.regex_replace(texts, _RESPELLED, "")).to_tensor()

    count = tf.cast(words.row_lengths(), tf.int32)[:, None]
    starts = tf.cumsum(characters(pieces.surface), axis=1, exclusive=True)
    passed = tf.searchsorted(tf.cumsum(characters(words), axis=1), starts, side="right")
    numbers = tf.maximum(tf.minimum(passed + 1, count), 1)
    ragged = tf.RaggedTensor.from_tensor(numbers, lengths=pieces.ids.row_lengths())
    return tf.concat([ragged, count + 1], axis=1)
