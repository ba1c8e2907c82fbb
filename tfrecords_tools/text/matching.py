"""Finds substrings of texts, and looks them up among the substrings of other texts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.tracing import TracedOnce

_MARK = "\x01"  # Safe as a delimiter, since a cleaned text has no control characters.


class Matches(NamedTuple):
    """W substrings of B texts in one flat list, so that a mask over them is a plain tensor [W].

    A ragged tensor would do too, but each `&` of two ragged tensors adds hundreds of ops to a
    graph.

    Attributes:
        values: [W]: the substrings.
        rows: [W]: the index of the text that each substring comes from.
        size: The number of texts B.
    """

    values: tf.Tensor
    rows: tf.Tensor
    size: tf.Tensor

    @classmethod
    def of(cls, ragged: tf.RaggedTensor) -> "Matches":
        return cls(ragged.values, ragged.value_rowids(), ragged.nrows())

    @classmethod
    def split(cls, text: tf.Tensor, separator: str) -> "Matches":
        """Returns the parts of texts [B] between the separators, empty ones included."""
        places, parts, _ = tf.raw_ops.StringSplitV2(input=text, sep=separator)
        return cls(parts, places[:, 0], tf.size(text, tf.int64))

    @classmethod
    def together(cls, parts: Sequence["Matches"]) -> "Matches":
        """Joins several `Matches` of the same B texts, out of order and so only for lookups."""
        values, rows = zip(*((part.values, part.rows) for part in parts), strict=True)
        return cls(tf.concat(values, axis=0), tf.concat(rows, axis=0), parts[0].size)

    def ragged(self) -> tf.RaggedTensor:
        splits = tf.searchsorted(self.rows, tf.range(self.size + 1), out_type=tf.int64)
        return tf.RaggedTensor.from_row_splits(self.values, splits, validate=False)

    def with_values(self, values: tf.Tensor) -> "Matches":
        return self._replace(values=values)

    def lowered(self) -> "Matches":
        return self.with_values(tf.strings.lower(self.values, encoding="utf-8"))

    def rewritten(self, rules: Iterable[tuple[str, str]]) -> "Matches":
        return self.with_values(rewrite(self.values, rules))

    def where(self, flags: tf.Tensor) -> "Matches":
        kept = tf.where(flags)[:, 0]
        return Matches(tf.gather(self.values, kept), tf.gather(self.rows, kept), self.size)

    def match(self, pattern: str) -> tf.Tensor:
        """Returns a mask [W] that is true where an RE2 pattern matches the whole substring."""
        return tf.strings.regex_full_match(self.values, pattern)

    def is_among(self, theirs: "Matches", source: tf.Tensor | None = None) -> tf.Tensor:
        """Returns a mask [W] of the substrings that the corresponding text of `theirs` also has.

        `source` [B] gives, for each of these texts, the index of its text in `theirs`. By default,
        texts with the same index correspond. The lookup takes linear time.
        """
        rows = self.rows if source is None else tf.gather(source, self.rows)
        keys = [
            tf.strings.as_string(row) + " " + values
            for row, values in ((theirs.rows, theirs.values), (rows, self.values))
        ]
        # Keys are numbered in order of first occurrence, so the keys of `theirs` get the lowest.
        _, numbers = tf.unique(tf.concat(keys, axis=0))
        count = tf.size(keys[0])
        return numbers[count:] <= tf.reduce_max(numbers[:count])

    def distinct(self) -> "Matches":
        """Keeps the first of a text's equal substrings, for quicker lookups in a long one."""
        keys, numbers = tf.unique(tf.strings.as_string(self.rows) + " " + self.values)
        first = tf.math.unsorted_segment_min(tf.range(tf.size(numbers)), numbers, tf.size(keys))
        return Matches(tf.gather(self.values, first), tf.gather(self.rows, first), self.size)

    def follows(self, flags: tf.Tensor) -> tf.Tensor:
        """Returns a mask [W] that is true where the same text's previous substring is flagged."""
        return (
            tf.pad(tf.where(flags, self.rows, -1), [[1, 0]], constant_values=-1)[:-1] == self.rows
        )

    def count(self, flags: tf.Tensor | None = None) -> tf.Tensor:
        """Returns how many substrings each text has, [B], or the sum of their `flags`."""
        ones = tf.ones_like(self.rows, tf.float32) if flags is None else tf.cast(flags, tf.float32)
        return tf.math.unsorted_segment_sum(ones, self.rows, self.size)

    def joined(self, separator: str) -> tf.Tensor:
        """Returns each text's substrings joined into one string, [B]."""
        return tf.strings.unsorted_segment_join(self.values, self.rows, self.size, separator)


def find_all(text: tf.Tensor, pattern: str) -> Matches:
    """Returns all matches of an RE2 pattern in texts [B]."""
    marked = tf.strings.regex_replace(text, pattern, rf"{_MARK}\0{_MARK}")
    return _between_marks(marked)


@TracedOnce
def _between_marks(text: tf.Tensor) -> Matches:
    places, parts, _ = tf.raw_ops.StringSplitV2(input=text, sep=_MARK)
    return Matches(parts, places[:, 0], tf.size(text, tf.int64)).where(places[:, 1] % 2 == 1)
