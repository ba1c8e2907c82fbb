"""Finds stretches of texts, and looks them up among those of other texts."""

import tensorflow as tf

_MARK = "\x01"  # A cleaned text has no control character.


def find_all(text: tf.Tensor, pattern: str) -> tf.RaggedTensor:
    """The matches [B, (matches)] of an RE2 pattern in texts [B]."""
    marked = tf.strings.regex_replace(text, pattern, rf"{_MARK}\0{_MARK}")
    return tf.strings.split(marked, _MARK)[:, 1::2]


def matches(words: tf.RaggedTensor, pattern: str) -> tf.RaggedTensor:
    return words.with_values(tf.strings.regex_full_match(words.values, pattern))


def lowered(words: tf.RaggedTensor) -> tf.RaggedTensor:
    return words.with_values(tf.strings.lower(words.values, encoding="utf-8"))


def is_among(
    ours: tf.RaggedTensor, theirs: tf.RaggedTensor, source: tf.Tensor | None = None
) -> tf.RaggedTensor:
    """True for each of our strings that its row of theirs has. It takes linear time.

    `source` has the number of that row for each of ours. By default it is the same row.
    """
    rows = ours.value_rowids() if source is None else tf.gather(source, ours.value_rowids())
    keys = [
        tf.strings.as_string(row) + " " + words.values
        for row, words in ((theirs.value_rowids(), theirs), (rows, ours))
    ]
    _, numbers = tf.unique(tf.concat(keys, axis=0))  # In the order of their first occurrences.
    count = tf.size(keys[0])
    return ours.with_values(numbers[count:] <= tf.reduce_max(numbers[:count]))


def shifted(flags: tf.RaggedTensor) -> tf.RaggedTensor:
    """The flag of the word before each word, and false for a text's first."""
    rows = flags.value_rowids()
    is_first = tf.gather(flags.row_starts(), rows) == tf.range(tf.size(rows, tf.int64))
    before = tf.concat([[False], flags.values], axis=0)[:-1]
    return flags.with_values(before & ~is_first)
