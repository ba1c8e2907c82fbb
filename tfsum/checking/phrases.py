"""Parses the lists of phrases that editors type, and finds those phrases in texts."""

import tensorflow as tf
import tensorflow_text as tf_text

from tfrecords_tools.text.cleaning import legible, rewrite
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.text.spacing import DOUBLE_QUOTES, SPACED_LETTER

WORD = rf"(?:{SPACED_LETTER}|\pM|\pN)+|\pL"

_TOKEN = rf"(?:{SPACED_LETTER}|\pM|\pN(?:[.,]\pN)?)+|[^ ]"
_KEPT_COMMA = "\x02"  # Stands for a comma in a number. A cleaned text has no control characters.
_INSIDE_NUMBER = (r"(\pN),(\pN\pN\pN?)\b", rf"\1{_KEPT_COMMA}\2")
_SAME_QUOTES = (("[‘’]", "'"), (f"[{DOUBLE_QUOTES}]", '"'))
_LINE_BREAK_OR_TAB = r"[\t-\r\x{85}\x{2028}\x{2029}]"
_QUOTE = f"[{DOUBLE_QUOTES}'‘’‚‹›`「」『』]"
# These rewrites leave a comma between any two phrases of a cleaned list, and nowhere else.
_SEPARATING = (
    ("[;|，、；｜､،؛]", ", "),
    (f"({_QUOTE}) *({_QUOTE})", r"\1, \2"),
    *[_INSIDE_NUMBER] * 2,
)
# Drops the quotes round a phrase, with the brackets of a list such as `['a', 'b']`. A phrase with a
# quotation inside it keeps all its quotes.
_UNQUOTING = (rf"^(?:\[?{_QUOTE} *)*([^{DOUBLE_QUOTES}]*?)(?: *{_QUOTE}\]?)*$", r"\1")
# These rewrites apply to decomposed text. In other scripts, a mark makes another letter.
_UNACCENTING = ((r"([\p{Latin}\p{Greek}])\pM+", r"\1"), *zip("øØłŁđĐı", "oOlLdDi", strict=True))


class Phrases:
    """A list of phrases for each of B sources.

    Commas, semicolons, bars, tabs and line breaks separate the phrases, as do quotes round each
    one. The comma of `1,000` doesn't.

    Args:
        lists: [B]: the lists as they were typed.
        needs_accents: Whether a phrase that has accents is found only with them. A phrase without
            any is always found with any.

    Attributes:
        texts: [B, P]: up to P phrases for each source, padded with "" so that P is at least 1.
    """

    def __init__(self, lists: tf.Tensor, needs_accents: bool = True) -> None:
        lists = rewrite(legible(rewrite(lists, [(_LINE_BREAK_OR_TAB, ", ")])), _SEPARATING)
        parts = find_all(lists, "[^, ](?:[^,]*[^, ])?").rewritten([_UNQUOTING, (_KEPT_COMMA, ",")])
        self.texts = _padded(parts.where(parts.values != ""))
        words, shape = _words(tf.reshape(self.texts, [-1])), tf.shape(self.texts)
        bare = unaccented(words)
        self._whole = tf.reshape(_joined(words if needs_accents else bare), shape)
        self._first = tf.reshape(_numbered(_padded(bare)[:, 0]), shape)

    def found(self, text: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Returns whether each of N texts has each phrase of its source as whole words, [N, P].

        `source` [N] has the index of each text's source. Letter case is ignored. A phrase is
        compared only at the places where a text has its first word.
        """
        written = _words(text)
        bare = unaccented(written)
        dense, first = _padded(bare), tf.gather(self._first, source)
        begins = (_numbered(dense)[:, :, None] == first[:, None]) & (dense != "")[:, :, None]
        places = tf.where(begins)
        pairs = tf.gather(places, [0, 2], axis=1)
        phrase = tf.gather_nd(tf.gather(self._whole, source), pairs)

        def has_phrase(words: Matches) -> tf.Tensor:
            starts = tf.cumsum(tf.strings.length(_padded(words)) + 1, axis=1, exclusive=True)
            whole, start = (
                tf.gather(_joined(words), places[:, 0]),
                tf.gather_nd(starts, places[:, :2]),
            )
            return tf.strings.substr(whole, start, tf.strings.length(phrase)) == phrase

        counts = tf.cast(has_phrase(written) | has_phrase(bare), tf.int32)
        return tf.scatter_nd(pairs, counts, tf.shape(first, tf.int64)) > 0


def in_case_of(phrases: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """Gives the words of phrases [B, P] the capitals and accents that their source [B] adds.

    A word stays as it is if the source also has it as it was typed.
    """
    parts = find_all(tf.reshape(phrases, [-1]), r"\pL+|\PL+")
    ours = tf.reshape(_padded(parts), [tf.size(source), -1])
    written = find_all(source, r"\pL+")
    spellings = [written, written.lowered(), unaccented(written), unaccented(written.lowered())]
    score = 0
    for words in spellings:  # An earlier spelling outweighs all later ones.
        is_same = _numbered(ours)[:, :, None] == _numbered(_padded(words))[:, None]
        score = 2 * score + tf.cast(is_same, tf.int32)
    found = tf.gather(_padded(written), tf.argmax(score, axis=2), batch_dims=1)
    ours = tf.where(tf.reduce_max(score, axis=2) > 0, found, ours)
    return tf.strings.reduce_join(tf.reshape(ours, [*tf.unstack(tf.shape(phrases)), -1]), axis=2)


def unaccented(words: Matches) -> Matches:
    """Drops the accents of Latin and Greek letters."""
    distinct, index = tf.unique(words.values)
    bare = rewrite(tf_text.normalize_utf8(distinct, "NFD"), _UNACCENTING)
    return words.with_values(tf.gather(bare, index))


def _words(text: tf.Tensor) -> Matches:
    return find_all(rewrite(text, _SAME_QUOTES), _TOKEN).lowered()


def _joined(words: Matches) -> tf.Tensor:
    """Joins each text's words with a space after each, so that only whole words can match."""
    return words.joined(" ") + " "


def _padded(rows: Matches) -> tf.Tensor:
    dense = rows.ragged().to_tensor("")
    return tf.pad(dense, [[0, 0], [0, tf.maximum(1 - tf.shape(dense)[1], 0)]], constant_values="")


def _numbered(words: tf.Tensor) -> tf.Tensor:
    """Hashes words to integers, which are compared much faster than strings."""
    return tf.strings.to_hash_bucket_fast(words, 2**62)
