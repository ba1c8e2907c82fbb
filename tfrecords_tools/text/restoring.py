"""Restores a summary's numbers and letter case from its source, if the corpus lacks them."""

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.conventions import GLUE, UNKNOWN, Conventions
from tfrecords_tools.text.lookup import index_table
from tfrecords_tools.text.marks import SEPARATOR
from tfrecords_tools.text.spacing import plain_words
from tfrecords_tools.text.splitting import Words

# A capital on one of these words only marks the start of a sentence or a title, not a name.
_FUNCTION_WORDS = (
    "A|An|The|This|That|These|Those|In|On|At|Of|For|To|From|With|By|As|After|Before|Under|Over|"
    "About|Against|Amid|Despite|During|And|But|Or|If|When|While|It|Its|He|She|His|Her|They|Their|"
    "We|Our|There|Some|More|Most|Many|All|No|Not|Is|Are|Was|Were|Has|Have|One|Two|Three|Four|"
    "Five|Six|Seven|Eight|Nine|Ten"
)
_CONTEXT = 3  # This many words on either side help to choose among numbers of the same shape.


def number_shape(words: tf.Tensor) -> tf.Tensor:
    """Returns each word from its first `#` to its last, or "": `##-year-old` gives `##`."""
    return tf.strings.regex_replace(words, r"^[^#]*|[^#]*$", "")


class Restorer(tf.Module):
    """Rewrites a summary's words for readers, with the source's letter case and numbers."""

    def __init__(self, conventions: Conventions) -> None:
        super().__init__()
        self.conventions = conventions
        self.common_words = index_table(conventions.common_words or [UNKNOWN], first=0, default=-1)

    def __call__(self, words: tf.RaggedTensor, source: Words) -> tf.RaggedTensor:
        conventions = self.conventions
        if conventions.tokenized:  # News wires write a dash as an underscore.
            words = tf.strings.regex_replace(words, "^_$", "-")
        masked = words
        if conventions.lowercase:
            words = _restore_case(words, source, self._opens_sentence(source))
        if conventions.digits != "kept":
            words = _restore_numbers(masked, source, words, conventions.digits == "collapsed")
        return _capitalize(words, source) if conventions.lowercase else words

    def _opens_sentence(self, source: Words) -> tf.Tensor:
        """Marks the common words of a source that are capitalized only to start a sentence.

        It marks `Shares` in `Shares of Acme rose`, but not `General` in `General Motors rose`.
        """
        surface = _dense(source.surface)
        if self.conventions.keeps_spacing:
            surface = plain_words(surface)
        around = tf.pad(surface, [[0, 0], [1, 1]], constant_values="")
        return (
            (self.common_words.lookup(_dense(source.words)) >= 0)
            & tf.strings.regex_full_match(surface, r"\p{Lu}\P{Lu}*")
            & tf.strings.regex_full_match(around[:, :-2], r"|[.!?:`]+|''|--")
            & ~tf.strings.regex_full_match(around[:, 2:], r"\p{Lu}.*")
        )


def _dense(words: tf.RaggedTensor) -> tf.Tensor:
    """Pads with "" to one more than the longest row, so that no axis is empty."""
    return tf.pad(words.to_tensor(""), [[0, 0], [0, 1]], constant_values="")


def _ragged(words: tf.Tensor) -> tf.RaggedTensor:
    return tf.ragged.boolean_mask(words, words != "")


def _same(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Compares strings [B, T] and [B, S]. Returns [B, T, S], 1 where equal and not empty."""
    return tf.cast((left[:, :, None] == right[:, None, :]) & (left != "")[:, :, None], tf.float32)


def _restore_case(words: tf.RaggedTensor, source: Words, ignored: tf.Tensor) -> tf.RaggedTensor:
    summary, known, surface = _dense(words), _dense(source.words), _dense(source.surface)
    usable = ~tf.strings.regex_full_match(surface, rf"{_FUNCTION_WORDS}|.*[0-9].*")
    known = tf.where(usable & ~ignored, known, "")
    undotted = [tf.strings.regex_replace(x, r"(\pL)\.", r"\1") for x in (summary, known)]
    has_capital = tf.strings.regex_full_match(surface, r".*\p{Lu}.*")
    # Dots are ignored so that a summary's "us" can match the source's "U.S.". A match inside the
    # source scores higher than a match with its first word.
    score = 4 * _same(summary, known) + _same(undotted[0], tf.where(has_capital, undotted[1], ""))
    score *= tf.where(tf.range(tf.shape(known)[1]) == 0, 1.0, 1.5)
    found = tf.gather(surface, tf.argmax(score, axis=2), batch_dims=1)
    return _ragged(tf.where(tf.reduce_max(score, axis=2) > 0, found, summary))


def _capitalize(words: tf.RaggedTensor, source: Words) -> tf.RaggedTensor:
    """Capitalizes the first word of each sentence, if the summary's source has any capitals."""
    summary = _dense(words)
    is_first = tf.pad(summary, [[0, 0], [1, 0]], constant_values=SEPARATOR)[:, :-1] == SEPARATOR
    capitals = tf.strings.regex_full_match(_dense(source.surface), r".*\p{Lu}.*")
    is_cased = tf.reduce_any(capitals & (_dense(source.surface) != "UNK"), axis=1, keepdims=True)
    # A word like "eBay" stays as it is.
    is_plain = tf.strings.regex_full_match(summary, r"\P{Lu}*")
    head = tf.strings.upper(tf.strings.regex_replace(summary, r"^(.).*", r"\1"), encoding="utf-8")
    capitalized = head + tf.strings.regex_replace(summary, "^.", "")
    return _ragged(tf.where(is_first & is_cased & is_plain, capitalized, summary))


def _nearness(length: tf.Tensor) -> tf.Tensor:
    """Returns weights [length, length] that fall with the distance between two positions.

    The weights are whole numbers, so that their sums are exact however the batch is padded.
    """
    distance = tf.abs(tf.range(length)[:, None] - tf.range(length))
    return tf.cast(tf.where(distance > 0, tf.maximum(_CONTEXT + 1 - distance, 0), 0), tf.float32)


def _restore_numbers(
    masked: tf.RaggedTensor, source: Words, words: tf.RaggedTensor, whole_word: bool
) -> tf.RaggedTensor:
    """Fills each masked number with a source number of the same shape, or else drops the word.

    If several numbers fit, one that hasn't been used yet is preferred. Next comes the one whose
    word and neighbours are most like the masked word's, and then the earliest.
    """
    summary, known, surface = _dense(masked), _dense(source.words), _dense(source.surface)
    has_digits = tf.strings.regex_full_match(surface, r"[^#]*[0-9][^#]*")
    fits = _same(number_shape(summary), tf.where(has_digits, number_shape(known), ""))
    stems = [tf.strings.regex_replace(x, r"^(.{4}).+|.*#.*", r"\1") for x in (summary, known)]
    context = _nearness(tf.shape(summary)[1]) @ _same(*stems) @ _nearness(tf.shape(known)[1])
    score = fits * (1 + context + 20 * _same(summary, known))  # [B, T, S]

    def choose(state: tuple[tf.Tensor, tf.Tensor], row: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        _, used = state
        pick = tf.argmax(tf.where(used, row / 1024, row), axis=1, output_type=tf.int32)
        picked = (tf.range(tf.shape(row)[1]) == pick[:, None]) & (row > 0)
        return pick, used | picked

    start = (tf.zeros(tf.shape(known)[:1], tf.int32), tf.zeros_like(has_digits))
    picks, _ = tf.scan(choose, tf.transpose(score, [1, 0, 2]), start)
    picks = tf.transpose(picks)
    found = tf.gather(surface, picks, batch_dims=1)
    if not whole_word:
        rebuilt = (
            rewrite(summary, [(r"#.*", "")])
            + rewrite(found, [(r"^[^0-9]*|[^0-9]*$", "")])
            + rewrite(summary, [(r".*#", "")])
        )
        found = tf.where(tf.gather(known, picks, batch_dims=1) == summary, found, rebuilt)
    is_literal = tf.strings.regex_full_match(surface, r"#\pL{4,}|\p{Lu}#")  # A hashtag, or C#.
    is_mask = number_shape(summary) != ""
    is_mask &= tf.reduce_max(_same(summary, tf.where(is_literal, known, "")), axis=2) == 0
    is_lost = is_mask & (tf.reduce_max(fits, axis=2) == 0)
    # When a number is dropped, so is the currency sign before it or the percent after it.
    padded = tf.pad(is_lost, [[0, 0], [1, 1]])
    is_lost |= padded[:, 2:] & tf.strings.regex_full_match(summary, rf"\pL*\p{{Sc}}{GLUE}?")
    is_lost |= padded[:, :-2] & tf.strings.regex_full_match(summary, f"{GLUE}?%|percent|pct")
    return _ragged(tf.where(is_lost, "", tf.where(is_mask, found, _dense(words))))
