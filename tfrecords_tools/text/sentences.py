"""Finds the sentences of cleaned texts, which have single spaces and no control characters."""

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.marks import ABBREVIATIONS, SEPARATOR
from tfrecords_tools.text.matching import Matches, find_all

CLOSERS = "[\"'”’»)\\]」]"

_KEPT, _END = "\x02", "\x03"
_MARKING_ENDS = (
    (rf"(?i)\b((?:{ABBREVIATIONS}|[a-z]) ?\.) ", rf"\1{_KEPT}"),
    (rf"([.!?]{CLOSERS}) (\p{{Ll}})", rf"\1{_KEPT}\2"),
    (rf"([.!?]{CLOSERS}* |[。！？]」?)", rf"\1{_END}"),
    (_KEPT, " "),
)
# A sentence of over 400 characters is read in parts, which end at a space if there is one.
_SENTENCE = rf"[^ {_END}][^{_END}]{{0,399}}(?:{_END}| |$)|[^ {_END}]{{1,400}}"


def sentences(text: tf.Tensor) -> Matches:
    """Returns the sentences of texts [B] that have a letter or a digit."""
    found = find_all(rewrite(text, _MARKING_ENDS), _SENTENCE).rewritten([(f"[ {_END}]+$", "")])
    return found.where(found.match(r".*[\pL\pN].*"))


def first_sentence(text: tf.Tensor) -> tf.Tensor:
    found = sentences(text)
    return found.where(~found.follows(tf.ones_like(found.rows, tf.bool))).joined("")


def ends_a_sentence(text: tf.Tensor) -> tf.Tensor:
    """Marks the texts that end in a full stop or the like, unless it is a title's, as in `Mr.`."""
    match = tf.strings.regex_full_match
    is_title = match(text, r"(?i)(?:.* )?(?:mrs?|ms|dr|prof|st|sen|rep|gov|gen|[a-z]) ?\.")
    return match(text, f".*[.!?。！？](?: ?{CLOSERS})*") & ~is_title


def without_last_sentence(text: tf.Tensor) -> tf.Tensor:
    """Drops the last sentence of each text that has several. `<s>` ends a sentence too."""
    marked = rewrite(text, (*_MARKING_ENDS, (f"{_END}?{SEPARATOR}", rf"{_END}\0")))
    return rewrite(marked, [(rf" ?{_END}[^{_END}]+{_END}?$", ""), (_END, "")])


def with_sentence_case(text: tf.Tensor) -> tf.Tensor:
    """Respells the texts [N] that have a space before a full stop, as T5 was taught to write.

    They lose those spaces, and each sentence gets a capital. Other texts stay as they are.
    """
    is_spaced = tf.strings.regex_full_match(text, r".* \.(?: .*)?")
    tight = rewrite(tf.where(is_spaced, text, ""), [(r" \.( |$)", r".\1"), *_MARKING_ENDS])
    # Between the marks stands a sentence's first letter, unless a capital follows, as in iPhone.
    first = rf"""(?:^|{_END})(["'“‘]?)(\p{{Ll}})(\P{{Lu}})"""
    parts = tf.strings.split(rewrite(tight, [(first, rf"\1{_KEPT}\2{_KEPT}\3"), (_END, "")]), _KEPT)
    is_first = tf.ragged.range(parts.row_lengths()).values % 2 == 1
    cased = tf.where(is_first, tf.strings.upper(parts.values, "utf-8"), parts.values)
    return tf.where(is_spaced, tf.strings.reduce_join(parts.with_values(cased), axis=1), text)
