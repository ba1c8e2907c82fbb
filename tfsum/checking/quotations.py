"""Finds words in quotation marks that the source doesn't have in one piece."""

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.text.spacing import DOUBLE_QUOTES
from tfsum.checking.phrases import WORD

# A quotation that is still open runs to the end, so that a search can drop it early.
_QUOTATION = (
    rf"[{DOUBLE_QUOTES}][^{DOUBLE_QUOTES}]*[{DOUBLE_QUOTES}]?"
    r"|(?:^|[ (\[])['‘]\pL(?:[^'’]|['’]\pL)*"
)
_CLITIC = (r" '(s|re|ve|ll|d|m)\b", r"'\1")  # Tokenized text has a space before it.
_RUN = 3  # Every run of this many quoted words must be a run of the source.


def quotable_runs(sources: tf.Tensor) -> Matches:
    """Returns each run of up to three words in cleaned sources [B], without case or punctuation."""
    return Matches.together(_runs(find_all(sources, WORD)))


def new_quotations(summary: tf.Tensor, runs: Matches, source: tf.Tensor) -> Matches:
    """Returns the words of each quotation in summaries [N] that its source lacks.

    `source` [N] has the index in `runs` of each summary's source.
    """
    quotations = find_all(rewrite(summary, [_CLITIC]), _QUOTATION)
    words = find_all(quotations.values, WORD)
    # A search asks at every step, and a long source has many runs. Few summaries quote any.
    runs = runs.where(tf.fill(tf.shape(runs.rows), tf.size(words.rows) > 0))
    is_new = ~_runs(words)[-1].is_among(runs, tf.gather(source, quotations.rows))
    return quotations.with_values(words.joined(" ")).where(words.count(is_new) > 0)


def _runs(words: Matches) -> list[Matches]:
    """Returns each word alone, with the word before it, and so on, as far back as its text goes."""
    runs = [lower := words.lowered()]
    is_later = words.follows(tf.ones_like(words.rows, tf.bool))
    for _ in range(_RUN - 1):
        before = tf.concat([[""], runs[-1].values + " "], axis=0)[:-1]
        runs.append(words.with_values(tf.where(is_later, before, "") + lower.values))
    return runs
