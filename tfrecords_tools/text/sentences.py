"""Finds the sentences of cleaned texts, which have single spaces and no control characters."""

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.marks import SEPARATOR
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.text.stops import CLOSERS, END, KEPT, LIST_NUMBER, MARKING_ENDS, TITLES

# A sentence of over 400 characters is read in parts, which end at a space if there is one.
_SENTENCE = rf"[^ {END}][^{END}]{{0,399}}(?:{END}| |$)|[^ {END}]{{1,400}}"


def sentences(text: tf.Tensor) -> Matches:
    """Returns the sentences of texts [B] that have a letter or a digit."""
    found = find_all(rewrite(text, MARKING_ENDS), _SENTENCE).rewritten([(f"[ {END}]+$", "")])
    return found.where(found.match(r".*[\pL\pN].*"))


def first_sentence(text: tf.Tensor) -> tf.Tensor:
    found = sentences(text)
    return found.where(~found.follows(tf.ones_like(found.rows, tf.bool))).joined("")


def ends_a_sentence(text: tf.Tensor) -> tf.Tensor:
    """Marks the texts that end in a full stop or the like, unless it is a title's, as in `Mr.`."""
    match = tf.strings.regex_full_match
    is_title = match(text, rf"(?i)(?:.* )?(?:{TITLES}) ?\.")
    return match(text, f".*[.!?。！？।؟](?: ?{CLOSERS})*") & ~is_title


def without_last_sentence(text: tf.Tensor) -> tf.Tensor:
    """Drops the last sentence of each text that has several. `<s>` ends a sentence too."""
    marked = rewrite(text, (*MARKING_ENDS, (f"{END}?{SEPARATOR}", rf"{END}\0")))
    return rewrite(marked, [(rf" ?{END}[^{END}]+{END}?$", ""), (END, "")])


def without_list_numbers(text: tf.Tensor) -> tf.Tensor:
    """Drops the numbers before the items of a list, in the texts where one counts from 1."""
    before = rf"(^|[.!?:;]{CLOSERS}* )"
    has_list = tf.strings.regex_full_match(text, rf"(?:.*?{before})\(?1[.)](?: .*)?")
    return tf.where(has_list, rewrite(text, [(rf"{before}{LIST_NUMBER}(?: |$)", r"\1")]), text)


def with_sentence_case(text: tf.Tensor) -> tf.Tensor:
    """Respells the texts [N] that have a space before a full stop, as T5 was taught to write.

    They lose those spaces, and each sentence gets a capital. Other texts stay as they are.
    """
    is_spaced = tf.strings.regex_full_match(text, r".* \.(?: .*)?")
    tight = rewrite(tf.where(is_spaced, text, ""), [(r" \.( |$)", r".\1"), *MARKING_ENDS])
    # Between the marks stands a sentence's first letter, unless a capital follows, as in iPhone.
    first = rf"""(?:^|{END})(["'“‘]?)(\p{{Ll}})(\P{{Lu}})"""
    parts = tf.strings.split(rewrite(tight, [(first, rf"\1{KEPT}\2{KEPT}\3"), (END, "")]), KEPT)
    is_first = tf.ragged.range(parts.row_lengths()).values % 2 == 1
    cased = tf.where(is_first, tf.strings.upper(parts.values, "utf-8"), parts.values)
    return tf.where(is_spaced, tf.strings.reduce_join(parts.with_values(cased), axis=1), text)
