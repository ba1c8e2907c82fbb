"""Keeps a summary from stopping in mid-sentence.

In shapes, B is the texts, and n is the summaries of each.
"""

import tensorflow as tf

from tfrecords_tools.text.sentences import ends_a_sentence, without_last_sentence
from tfsum.search.beam import Limits
from tfsum.search.budget import within_budget
from tfsum.settings.decoding import Decoding

# Under a budget, a stop after fewer words than five is a headline's, as in "Smith wins. Jones out".
_AFTER_A_SENTENCE = r"(?:[^ ]+ ){4}.*(?:[.!?]|<s>).*|.*[。！？].*"


def reached_limit(ids: tf.Tensor, source: tf.Tensor, limits: Limits) -> tf.Tensor:
    """Marks the hypotheses [B, n, T] that were stopped by the length limit of sources [B, S]."""
    return tf.math.count_nonzero(ids, 2, dtype=tf.int32) >= limits.most_steps(source)[:, None]


def ended(
    summary: tf.Tensor, raw: tf.Tensor, was_stopped: tf.Tensor, decoding: Decoding
) -> list[tf.Tensor]:
    """Fits both spellings of summaries to the budget, and drops a sentence that a limit broke off.

    A summary's only sentence stays, and so does every sentence of a translation. Two more results
    mark the summaries that lost a sentence, and those that are left unfinished.
    """
    fitted = [within_budget(text, decoding) for text in (summary, raw)]
    is_open = ~ends_a_sentence(fitted[1])
    is_unfinished = is_open & (was_stopped | (fitted[1] != raw))
    if decoding.budget:
        was_stopped |= tf.strings.regex_full_match(fitted[1], _AFTER_A_SENTENCE)
    is_broken = was_stopped & is_open & (not decoding.by_sentence)
    whole = [tf.where(is_broken, without_last_sentence(text), text) for text in fitted]
    has_lost = whole[1] != fitted[1]
    return [*whole, has_lost, is_unfinished & ~has_lost]
