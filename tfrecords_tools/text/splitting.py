"""Splits text into the words that tags, TF/IDF bins and subwords are all computed from.

The rules follow the Penn Treebank's, and leave text that is already tokenized as it is. Words have
plain brackets and no escapes, however the corpus writes them. If the corpus isn't tokenized, words
keep their quotes as typed and carry spacing marks. Otherwise double quotes become `` and ''.
"""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.cleaning import (
    ESCAPE_RULES,
    INVISIBLE_RULES,
    HtmlReader,
    composed,
    rewrite,
)
from tfrecords_tools.text.conventions import (
    CLOSE_QUOTE,
    GAP,
    GLUE,
    OPEN_QUOTE,
    UNKNOWN,
    Conventions,
)
from tfrecords_tools.text.lines import LineJoiner
from tfrecords_tools.text.lookup import index_table
from tfrecords_tools.text.marks import ABBREVIATIONS, MARK, SEPARATOR
from tfrecords_tools.text.spacing import MARK_GAPS, MARK_GLUE, UNSPACED, plain_words
from tfrecords_tools.text.tracing import TracedOnce

_CURLY = "\x01"  # Stands in for ’ while a word is split, since the token pattern knows only ASCII.
_APOSTROPHE = f"['{_CURLY}]"
CLITIC = rf"(?i:{_APOSTROPHE}(?:s|re|ve|ll|d|m)|n{_APOSTROPHE}t)"

# Unicode classes would make the token pattern too large for RE2's automaton. So non-ASCII
# punctuation is split off first, and the pattern takes every other non-ASCII character for a
# letter.
_EMOJI_TAIL = r"[\pM\x{1F1E6}-\x{1F1FF}\x{1F3FB}-\x{1F3FF}]|\x{200D}."
_SYMBOL = rf"[^\x00-\x7F\pL\pN\pM–\x{{200C}}\x{{200D}}](?:{_EMOJI_TAIL})*"
_LETTER = r"[\w#\x{80}-\x{10FFFF}]"
_INITIAL = r"[A-Za-z\x{C0}-\x{52F}]\."
_DIGIT = r"[\d#]"
_PART = rf"(?:{_DIGIT}+(?:[,:]{_DIGIT}+)+|{_LETTER})+"
_WORD = rf"{_PART}(?:[-./&'{_CURLY}@]{_PART})*"
# Alternatives are tried in order.
_TOKEN = "|".join(
    [
        UNKNOWN,
        rf"{OPEN_QUOTE}|{CLOSE_QUOTE}|--+|\.\.\.+",
        r"https?://\S*[\w/]",
        rf"(?:{_PART}-)*(?:{_INITIAL}){{2,}}(?:-{_WORD}|\B|$)",
        rf"(?i:{ABBREVIATIONS})\.(?:\B|$)",
        rf"^{_INITIAL}$",
        rf"(?:{CLITIC}|{_APOSTROPHE}{_DIGIT}{{2}}s?)(?:\b|$)",
        r"[A-Z]{1,3}\$",
        rf"^[-+.]{_DIGIT}(?:\.?{_WORD})?",
        rf"{_WORD}(?:-$)?",
        r"\S",
    ]
)
_APART_FROM_CLITIC = (rf"({_LETTER})({CLITIC}) ", r"\1 \2 ")
_UNESCAPING = (*ESCAPE_RULES, ("’", "'"), ("‘", "`"))


class _Rules(NamedTuple):
    """Rewrite rules: `cleaning` for a whole text, the others for each chunk between spaces."""

    cleaning: Sequence[tuple[str, str]]
    unescaping: Sequence[tuple[str, str]]
    splitting: Sequence[tuple[str, str]]


_AS_TREEBANK = _Rules(
    cleaning=(
        *INVISIBLE_RULES,
        (rf"[{UNSPACED}]", r" \0 "),
        (r'(^| )" ([^"]*) "( |$)', rf"\1{OPEN_QUOTE} \2 {CLOSE_QUOTE}\3"),
    ),
    unescaping=_UNESCAPING,
    splitting=(
        (r'^[“„«]$|^["“„«»](.*[\pL\pN#$])', rf"{OPEN_QUOTE}\1"),
        (r'([(\[:—])["“„«]([\pL\pN])', rf"\1{OPEN_QUOTE}\2"),
        (r'["“”„«»]', f" {CLOSE_QUOTE} "),
        # The added space keeps the next rule from taking this apostrophe for an opening quote.
        (rf"^{CLITIC}$|^'{_DIGIT}{{2}}s?\pP*$", r" \0"),
        (r"^'([\pL\pN#$])", r"`\1"),
        (_SYMBOL, r" \0 "),
        (_TOKEN, r" \0 "),
        _APART_FROM_CLITIC,
    ),
)
# These rules only add spaces, and the spacing marks record each one, so no information is lost.
_AS_TYPED = _Rules(
    cleaning=(*INVISIBLE_RULES, *MARK_GAPS),
    # `&amp;` is left out, because `HtmlReader` has already decoded it once.
    unescaping=[rule for rule in ESCAPE_RULES if rule[1] != "&"],
    splitting=(
        ("’", _CURLY),
        (_SYMBOL, r" \0 "),
        (rf"[{UNSPACED}]", r" \0 "),
        (_TOKEN, r" \0 "),
        _APART_FROM_CLITIC,
        (_CURLY, "’"),
        *MARK_GLUE,
    ),
)


class Words(NamedTuple):
    """A batch of split texts.

    Attributes:
        words: [B, (words)], with case and digits normalized to match the corpus.
        surface: The same words with their original case and digits.
        cut: [B], true where words were left off the end.
    """

    words: tf.RaggedTensor
    surface: tf.RaggedTensor
    cut: tf.Tensor


def _cleaned(text: tf.Tensor, rules: _Rules) -> tf.Tensor:
    """Applies NFC and the cleaning rules to the texts that need them.

    Printable ASCII without a double quote needs no cleaning, and most text is of that kind.
    """
    is_plain = tf.strings.regex_full_match(text, r"[ !#-~]*")
    return tf.where(is_plain, text, rewrite(composed(tf.where(is_plain, "", text)), rules.cleaning))


class Splitter(tf.Module):
    """Splits any text into words, and spells them according to a corpus's conventions."""

    def __init__(self, conventions: Conventions) -> None:
        super().__init__()
        self.conventions = conventions
        self._rules = _AS_TYPED if conventions.keeps_spacing else _AS_TREEBANK
        self._html = HtmlReader() if conventions.reads_html else None
        self._lines = LineJoiner(self._html) if conventions.keeps_lines else None
        self.source_text = TracedOnce(self._source_text)
        whole = rewrite(tf.constant([UNKNOWN, SEPARATOR, *conventions.whole_words]), _UNESCAPING)
        self.whole_words = index_table(list(dict.fromkeys(whole.numpy())), first=0, default=-1)

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        tables = (
            self.whole_words,
            self._html and self._html.names,
            self._lines and self._lines.words,
        )
        return [table for table in tables if table is not None]

    def without_html(self, text: tf.Tensor) -> tf.Tensor:
        """Removes the HTML from texts [B], if the conventions say so."""
        return self._html(text) if self._html else text

    def _source_text(self, text: tf.Tensor) -> tf.Tensor:
        """Returns sources [B] without sentence tags and HTML, and with their lines joined."""
        text = tf.strings.regex_replace(text, MARK, " ")
        return self._lines(text) if self._lines else self.without_html(text)

    def __call__(self, text: tf.Tensor, max_words: int) -> Words:
        """Splits sources [B] into at most `max_words` words each."""
        return self.split(self.source_text(text), max_words)

    def target(self, text: tf.Tensor, max_words: int) -> Words:
        """Splits summaries [B] into at most `max_words` words each. `<s>` is kept as a word."""
        return self.split(self.without_html(text), max_words)

    def split(self, text: tf.Tensor, max_words: int) -> Words:
        """Splits texts [B] whose HTML has been removed."""
        rules = self._rules
        chunks = tf.strings.split(_cleaned(text, rules))[:, : max_words + 1]
        distinct, index = tf.unique(chunks.values)  # Most of a batch's chunks are repeats.
        distinct = rewrite(distinct, rules.unescaping)
        is_whole = self.whole_words.lookup(self.normalize(distinct)) >= 0
        parts = tf.strings.split(tf.where(is_whole, distinct, rewrite(distinct, rules.splitting)))
        positions = parts.with_values(tf.range(tf.size(parts.values)))
        positions = chunks.with_values(tf.gather(positions, index)).merge_dims(1, 2)
        kept = positions[:, :max_words]
        return Words(
            words=tf.gather(self._words(parts.values), kept),
            surface=tf.gather(parts.values, kept),
            cut=positions.row_lengths() > max_words,
        )

    def plain(self, words: tf.RaggedTensor) -> tf.RaggedTensor:
        """Returns the words without spacing marks, as taggers and treebanks spell them."""
        if not self.conventions.keeps_spacing:
            return words
        distinct, index = tf.unique(words.values)
        return words.with_values(tf.gather(plain_words(distinct), index))

    def from_tokens(self, tokens: tf.Tensor) -> tf.Tensor:
        """Respells tokens that were split elsewhere, such as a treebank's, as plain words."""
        return self._words(rewrite(tokens, _UNESCAPING))

    def normalize(self, words: tf.Tensor) -> tf.Tensor:
        if self.conventions.lowercase:
            words = tf.strings.lower(words, encoding="utf-8")
        if self.conventions.digits == "masked":
            words = tf.strings.regex_replace(words, r"[0-9]", "#")
        elif self.conventions.digits == "collapsed":
            rest = f"[^{GLUE}{GAP}]*" if self.conventions.keeps_spacing else ".*"
            words = tf.strings.regex_replace(words, f"{rest}[0-9#]{rest}", "##")
        return words

    def _words(self, surface: tf.Tensor) -> tf.Tensor:
        # Gigaword has <unk> in its training files and UNK in its test files.
        return tf.where(surface == "UNK", UNKNOWN, self.normalize(surface))
