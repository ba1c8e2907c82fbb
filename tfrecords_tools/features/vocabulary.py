"""Learns the word list and the WordPiece vocabulary, and maps words to ids and back."""

import sys
from collections import Counter
from collections.abc import Callable, Sequence

import keras_nlp
import tensorflow as tf
from tensorflow_text.tools.wordpiece_vocab import wordpiece_tokenizer_learner_lib as learner

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.conventions import GLUE, JOINER, UNKNOWN, Conventions
from tfrecords_tools.text.lookup import index_table
from tfrecords_tools.text.marks import SEPARATOR
from tfrecords_tools.text.restoring import number_shape
from tfrecords_tools.text.spacing import DOUBLE_QUOTES

RESERVED = ("<pad>", "</s>", UNKNOWN)
PAD_ID, EOS_ID, UNKNOWN_ID = range(len(RESERVED))

_MAX_WORD_BYTES = 100  # WordPiece's own limit: a longer word is unknown.
# The WordPiece learner is pure Python, so it gets only the most frequent words: this many, or twice
# the vocabulary size if that is more.
_LEARNED_WORDS = 2**16
_FEWEST, _MOST = 0.98, 1.1  # The accepted range of the learner's output, relative to the size.
_MAX_CHARACTERS = 8000


def _ranked(counts: Counter[str]) -> list[tuple[str, int]]:
    usable = (
        (word, count)
        for word, count in counts.items()
        if word not in RESERVED and len(word.encode()) <= _MAX_WORD_BYTES
    )
    return sorted(usable, key=lambda item: (-item[1], item[0]))


def learn_words(counts: Counter[str], size: int) -> list[str]:
    """Returns the reserved tokens and then words by falling frequency, at most `size` in all.

    The large vocabulary trick (LVT) relies on that order.
    """
    return [*RESERVED, *(word for word, _ in _ranked(counts))][:size]


def learn_subwords(counts: Counter[str], size: int) -> list[str]:
    """Returns a WordPiece vocabulary of at most `size` pieces.

    A small corpus gives fewer, since a piece must occur at least twice.
    """
    ranked = [item for item in _ranked(counts) if item[0] != SEPARATOR][
        : max(_LEARNED_WORDS, 2 * size)
    ]
    if not ranked:
        raise InputError(f"the training text has no word of at most {_MAX_WORD_BYTES} bytes")
    whole = [*RESERVED, SEPARATOR] if counts[SEPARATOR] else list(RESERVED)

    def learn(threshold: int) -> list[str]:
        return learner.learn(
            ranked,
            size,
            whole,
            upper_thresh=threshold,
            lower_thresh=threshold,
            max_unique_chars=min(_MAX_CHARACTERS, (size - len(whole)) // 2),
            joiner=JOINER,
        )

    # Words that reach the count threshold stay whole, and most pieces are such words. So the first
    # guess is the count of the word whose rank is 80% of the size.
    guess = ranked[min(int(0.8 * size), len(ranked) - 1)][1]
    pieces = _just_enough(learn, max(2, guess), size)[len(whole) :]
    # The rarest pieces are dropped to fit the size. Single characters are moved to the front so
    # that they stay, and every word can be spelled.
    pieces.sort(key=lambda piece: len(piece.removeprefix(JOINER)) > 1)
    return [*whole, *pieces][:size]


def _just_enough(learn: Callable[[int], list[str]], threshold: int, size: int) -> list[str]:
    """Returns about `size` pieces, by searching for the count threshold to give to `learn`.

    Each try takes seconds. The number of pieces is roughly inversely proportional to the threshold,
    so this search needs one to three tries, where the learner's own bisection needs up to ten.
    """
    enough: list[str] = []
    low, high = 2, sys.maxsize
    while low <= high:
        threshold = min(max(threshold, low), high)
        pieces = learn(threshold)
        if len(pieces) < _FEWEST * size:
            high = threshold - 1
        elif len(pieces) > _MOST * size:
            low, enough = threshold + 1, pieces
        else:
            return pieces
        threshold = round(threshold * (len(pieces) / (size * _MOST**0.5)) ** 1.3)
    return enough or pieces


def familiar_quotes(words: Sequence[str], conventions: Conventions) -> list[tuple[str, str]]:
    """Returns rules that replace each kind of quote missing from `words` with the corpus's own.

    Words that carry their spacing keep their quotes as typed. Without these rules, a model that has
    seen only straight quotes would not know the curly ones of a text from a word processor.
    """
    if not conventions.keeps_spacing:
        return []
    seen, rules = set("".join(words)), []
    if singles := "".join(quote for quote in "'’‘" if quote not in seen):
        rules.append((f"[{singles}]", "’" if "’" in seen and "'" not in seen else "'"))
    if doubles := "".join(quote for quote in DOUBLE_QUOTES if quote not in seen):
        opening, closing = (quote if quote in seen else '"' for quote in conventions.quotes)
        rules += [(f"[{doubles}]{GLUE}", opening + GLUE), (f"[{doubles}]", closing)]
    return rules


class Vocabulary(tf.Module):
    """A vocabulary of whole words. A word that it doesn't list gets the unknown id.

    Args:
        tokens: The word of each id.
        respellings: (RE2 pattern, replacement) pairs that are applied to a word before lookup.
    """

    def __init__(self, tokens: Sequence[str], respellings: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__()
        self.tokens = tuple(tokens)
        self._respellings = tuple(respellings)
        self._strings = tf.constant(["" if i < UNKNOWN_ID else t for i, t in enumerate(tokens)])
        self._masks = tf.constant([i for i, token in enumerate(tokens) if "#" in token], tf.int32)
        self._build()

    def _build(self) -> None:
        self.table = index_table(self.tokens[UNKNOWN_ID:], first=UNKNOWN_ID, default=UNKNOWN_ID)

    def encode(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        """Maps words [B, (words)] to ids [B, (words), (pieces)]."""
        ids = self.table.lookup(rewrite(words.values, self._respellings))
        return words.with_values(tf.RaggedTensor.from_row_lengths(ids, tf.ones_like(ids, tf.int64)))

    def extended(self, words: tf.RaggedTensor, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Gives each unknown word of a source an id of its own, for copying.

        Args:
            words: The sources' words.
            ids: The ids of those words, [B, S].

        Returns:
            The extended ids, and the word at each position. An unknown word's id is the vocabulary
            size plus the position where that word first occurs. The corpus's own placeholder for
            rare words keeps the unknown id.
        """
        pieces = self.encode(words)
        spelled = tf.gather(words.values, pieces.values.value_rowids())
        spelled = pieces.merge_dims(1, 2).with_values(spelled).to_tensor("", shape=tf.shape(ids))
        is_new = (ids == UNKNOWN_ID) & (spelled != UNKNOWN)
        _, numbers = tf.unique(tf.reshape(spelled, [-1]))
        numbers = tf.reshape(numbers, tf.shape(ids))
        first = tf.argmax(numbers[:, :, None] == numbers[:, None], axis=2, output_type=tf.int32)
        return tf.where(is_new, len(self.tokens) + first, ids), spelled

    def unknown_words(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        """Returns the word that each unknown id stands for in texts [B, (words)], in order."""
        pieces = self.encode(words)
        spelled = tf.gather(words.values, pieces.values.value_rowids())
        ids = pieces.merge_dims(1, 2)
        return tf.ragged.boolean_mask(ids.with_values(spelled), ids == UNKNOWN_ID)

    def spell(self, ids: tf.Tensor, copied: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the tokens of ids [B, T]. Padding and EOS become empty strings.

        Ids beyond the vocabulary are looked up in `copied`, the source words that `extended`
        returns.
        """
        size = len(self.tokens)
        known = tf.gather(self._strings, tf.minimum(ids, size - 1))
        if copied is None:
            return known
        return tf.where(
            ids < size, known, tf.gather(copied, tf.maximum(ids - size, 0), batch_dims=1)
        )

    def decode(self, ids: tf.Tensor, copied: tf.Tensor | None = None) -> tf.RaggedTensor:
        """Maps ids [B, T] to words."""
        text = tf.strings.reduce_join(self.spell(ids, copied), axis=1, separator=" ")
        return tf.strings.split(rewrite(text, [(f" ?{JOINER}", ""), (SEPARATOR, r" \0 ")]))

    def unfounded_numbers(
        self, candidates: tf.Tensor, source: tf.RaggedTensor, ids: tf.Tensor
    ) -> tf.Tensor:
        """Marks the candidates with masked digits that no number in the source could fill.

        Args:
            candidates: The ids to judge for each source, [B, C].
            source: The source's words.
            ids: The source's ids, [B, S].
        """
        tokens = tf.gather(self._strings, self._masks)
        starts_word = ~tf.strings.regex_full_match(tokens, f"{JOINER}.*")
        shapes = number_shape(source.to_tensor(""))
        has_shape = tf.reduce_any(number_shape(tokens)[:, None, None] == shapes, axis=2)
        in_source = tf.reduce_any(self._masks[:, None, None] == ids, axis=2)  # [masks, B]
        unfounded = tf.pad(~(in_source | (has_shape & starts_word[:, None])), [[1, 0], [0, 0]])
        numbers = tf.range(tf.size(self._masks)) + 1  # 0 stands for a token without masked digits.
        kinds = tf.scatter_nd(self._masks[:, None], numbers, [len(self.tokens)])
        return tf.gather(tf.transpose(unfounded), tf.gather(kinds, candidates), batch_dims=1)


class SubwordVocabulary(Vocabulary):
    """A WordPiece vocabulary, applied to text that is already split into words."""

    def _build(self) -> None:
        tokenizer = keras_nlp.tokenizers.WordPieceTokenizer(
            list(self.tokens), split=False, suffix_indicator=JOINER, oov_token=UNKNOWN
        )
        # Called eagerly, the tokenizer would return Python lists.
        words = tf.TensorSpec([None, 1], tf.string)
        self._tokenize = tf.function(tokenizer.tokenize, input_signature=[words], autograph=False)

    def encode(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        # One word a row, because the tokenizer merges the words of a row.
        pieces = self._tokenize(rewrite(words.values, self._respellings)[:, None])
        return words.with_values(tf.maximum(pieces, UNKNOWN_ID))
