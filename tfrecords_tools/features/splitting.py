"""Splits text into words, once: tags, TF/IDF and subwords all hang on these words.

The rules follow the Penn Treebank's, and leave text that is already tokenized as it is. Words
hold plain brackets and no escapes, whatever the corpus writes; double quotes are `` and ''.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as tf_text

from tfrecords_tools.corpus.marks import ABBREVIATIONS, MARK, SEPARATOR
from tfrecords_tools.features.conventions import (
    BRACKETS,
    CLOSE_QUOTE,
    ESCAPES,
    OPEN_QUOTE,
    UNKNOWN,
    Conventions,
)
from tfrecords_tools.features.tables import index_table

JOINER = "▁"  # Marks a subword that continues a word, since ## would be two masked digits.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # Scripts where each character is a word.
CLITIC = r"(?i:'(?:s|re|ve|ll|d|m)|n't)"

# With Unicode classes in it, the token pattern outgrows RE2's automaton. So punctuation beyond
# ASCII is set apart first, and then all else beyond ASCII counts as a letter.
_EMOJI_TAIL = r"[\pM\x{1F1E6}-\x{1F1FF}\x{1F3FB}-\x{1F3FF}]|\x{200D}."
_SYMBOL = rf"[^\x00-\x7F\pL\pN\pM–\x{{200C}}\x{{200D}}](?:{_EMOJI_TAIL})*"
_LETTER = r"[\w#\x{80}-\x{10FFFF}]"
_INITIAL = r"[A-Za-z\x{C0}-\x{52F}]\."
_DIGIT = r"[\d#]"
_PART = rf"(?:{_DIGIT}+(?:[,:]{_DIGIT}+)+|{_LETTER})+"
_WORD = rf"{_PART}(?:[-./&'@]{_PART})*"
# Alternatives are tried in order.
_TOKEN = "|".join(
    [
        UNKNOWN,
        rf"{OPEN_QUOTE}|{CLOSE_QUOTE}|--+|\.\.\.+",
        r"https?://\S*[\w/]",
        rf"(?:{_PART}-)*(?:{_INITIAL}){{2,}}(?:-{_WORD}|\B|$)",
        rf"(?i:{ABBREVIATIONS})\.(?:\B|$)",
        rf"^{_INITIAL}$",
        rf"(?:{CLITIC}|'{_DIGIT}{{2}}s?)(?:\b|$)",
        r"[A-Z]{1,3}\$",
        rf"^[-+.]{_DIGIT}(?:\.?{_WORD})?",
        rf"{_WORD}(?:-$)?",
        r"\S",
    ]
)
_INVISIBLE = (
    (r"[\x{AD}\x{200B}\x{200E}\x{200F}\x{2060}\x{FEFF}]", ""),
    (rf"[\pZ\p{{Cc}}{JOINER}]", " "),
)
_CLEANING = (
    *_INVISIBLE,
    (rf"[{UNSPACED}]", r" \0 "),
    (r'(^| )" ([^"]*) "( |$)', rf"\1{OPEN_QUOTE} \2 {CLOSE_QUOTE}\3"),
)
_ESCAPED = (
    *((f"(?i){name}", plain) for plain, name in BRACKETS.items()),
    *((re.escape(escaped), plain) for plain, escaped in ESCAPES.items()),
)
_UNESCAPING = (*_ESCAPED, ("’", "'"), ("‘", "`"))
_SPLITTING = (
    (r'^[“„«]$|^["“„«»](.*[\pL\pN#$])', rf"{OPEN_QUOTE}\1"),
    (r'([(\[:—])["“„«]([\pL\pN])', rf"\1{OPEN_QUOTE}\2"),
    (r'["“”„«»]', f" {CLOSE_QUOTE} "),
    (rf"^{CLITIC}$|^'{_DIGIT}{{2}}s?\pP*$", r" \0"),  # Shielded from the next rule.
    (r"^'([\pL\pN#$])", r"`\1"),
    (_SYMBOL, r" \0 "),
    (_TOKEN, r" \0 "),
    (rf"({_LETTER})({CLITIC}) ", r"\1 \2 "),
)


class Words(NamedTuple):
    """A batch of split texts.

    Attributes:
        words: [B, (words)] in the corpus's case and digits.
        surface: The same words with the case and digits that they came with.
        cut: [B], true where words were left off the end.
    """

    words: tf.RaggedTensor
    surface: tf.RaggedTensor
    cut: tf.Tensor


def rewrite(text: tf.Tensor, rules: Iterable[tuple[str, str]]) -> tf.Tensor:
    """Applies each (RE2 pattern, replacement) in turn."""
    for pattern, replacement in rules:
        text = tf.strings.regex_replace(text, pattern, replacement)
    return text


def legible(text: tf.Tensor) -> tf.Tensor:
    """Valid UTF-8 without invisible characters or a corpus's escapes, and otherwise as it came."""
    valid = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", "replace")
    return rewrite(tf_text.normalize_utf8(valid, "NFC"), (*_INVISIBLE, *_ESCAPED))


def _cleaned(text: tf.Tensor) -> tf.Tensor:
    """Printable ASCII without a double quote needs no cleaning, and most text is that."""
    is_plain = tf.strings.regex_full_match(text, r"[ !#-~]*")
    other = tf.strings.unicode_transcode(tf.where(is_plain, "", text), "UTF-8", "UTF-8", "replace")
    return tf.where(is_plain, text, rewrite(tf_text.normalize_utf8(other, "NFC"), _CLEANING))


class Splitter(tf.Module):
    """Brings any text to a corpus's conventions, as words."""

    def __init__(self, conventions: Conventions) -> None:
        super().__init__()
        self.conventions = conventions
        whole = rewrite(tf.constant([UNKNOWN, SEPARATOR, *conventions.whole_words]), _UNESCAPING)
        self.whole_words = index_table(list(dict.fromkeys(whole.numpy())), first=0, default=-1)

    def __call__(self, text: tf.Tensor, max_words: int) -> Words:
        """Splits sources [B], keeping at most `max_words` of each. Sentence marks are spaces."""
        return self.target(tf.strings.regex_replace(text, MARK, " "), max_words)

    def target(self, text: tf.Tensor, max_words: int) -> Words:
        """The same for summaries, where the separator is a word."""
        chunks = tf.strings.split(_cleaned(text))[:, : max_words + 1]
        distinct, index = tf.unique(chunks.values)  # Most of a batch's chunks are repeats.
        distinct = rewrite(distinct, _UNESCAPING)
        is_whole = self.whole_words.lookup(self.normalize(distinct)) >= 0
        parts = tf.strings.split(tf.where(is_whole, distinct, rewrite(distinct, _SPLITTING)))
        positions = parts.with_values(tf.range(tf.size(parts.values)))
        positions = chunks.with_values(tf.gather(positions, index)).merge_dims(1, 2)
        kept = positions[:, :max_words]
        return Words(
            words=tf.gather(self._words(parts.values), kept),
            surface=tf.gather(parts.values, kept),
            cut=positions.row_lengths() > max_words,
        )

    def from_tokens(self, tokens: tf.Tensor) -> tf.Tensor:
        """Spells tokens that someone else has split, such as a treebank's, as our words."""
        return self._words(rewrite(tokens, _UNESCAPING))

    def normalize(self, words: tf.Tensor) -> tf.Tensor:
        if self.conventions.lowercase:
            words = tf.strings.lower(words, encoding="utf-8")
        if self.conventions.digits == "masked":
            words = tf.strings.regex_replace(words, r"[0-9]", "#")
        elif self.conventions.digits == "collapsed":
            words = tf.strings.regex_replace(words, r"^.*[0-9#].*$", "##")
        return words

    def _words(self, surface: tf.Tensor) -> tf.Tensor:
        # Gigaword has <unk> in its training files and UNK in its test files.
        return tf.where(surface == "UNK", UNKNOWN, self.normalize(surface))
