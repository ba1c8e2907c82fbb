"""Cuts documents into the sentences that the annotator reads."""

import tensorflow as tf

MAX_WORDS = 100  # Sentences are cut at this length, since parsing cost is quadratic in it.

_STOP = r"\.|[!?。！？؟।]+"
_CLOSER = r"''|['）」)\]]"


def split_sentences(words: tf.RaggedTensor) -> tf.RaggedTensor:
    """Regroups the words of texts [B, (words)] as sentences, none of which is empty.

    A sentence ends after its final punctuation and up to two closing quotes or brackets, or after
    `MAX_WORDS` words.
    """
    is_first = positions(words) == 0
    is_stop, is_closer = (tf.strings.regex_full_match(words.values, p) for p in (_STOP, _CLOSER))

    def follows(marked: tf.Tensor) -> tf.Tensor:
        return tf.roll(marked, 1, axis=0) & ~is_first

    ends = is_stop
    for _ in range(2):
        ends |= is_closer & follows(ends)
    sentences = _starting_at(words.values, is_first | (follows(ends) & ~is_stop & ~is_closer))
    return _starting_at(words.values, positions(sentences) % MAX_WORDS == 0)


def positions(rows: tf.RaggedTensor) -> tf.Tensor:
    """Returns each value's index within its row, from 0, as one flat tensor."""
    return tf.cast(tf.ragged.range(rows.row_lengths()).values, tf.int32)


def _starting_at(values: tf.Tensor, starts: tf.Tensor) -> tf.RaggedTensor:
    return tf.RaggedTensor.from_row_starts(values, tf.where(starts)[:, 0], validate=False)
