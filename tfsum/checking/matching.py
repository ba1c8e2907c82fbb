"""Finds stretches of texts, and looks them up among those of other texts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import tensorflow as tf

from tfrecords_tools.features.cleaning import rewrite

_MARK = "\x01"  # A cleaned text has no control character.


@dataclass(frozen=True)
class Matches:
    """W stretches of B texts, in one flat list, so that a flag for each is a plain tensor [W].

    A ragged tensor would do too, but each `&` of two adds hundreds of ops to a graph.

    Attributes:
        values: The stretches, [W].
        rows: The number of each one's text, [W].
        size: B.
    """

    values: tf.Tensor
    rows: tf.Tensor
    size: tf.Tensor

    @classmethod
    def of(cls, ragged: tf.RaggedTensor) -> "Matches":
        return cls(ragged.values, ragged.value_rowids(), ragged.nrows())

    @classmethod
    def together(cls, parts: Sequence["Matches"]) -> "Matches":
        """All stretches of the same B texts. They lose their order, so they serve only lookups."""
        values, rows = zip(*((part.values, part.rows) for part in parts), strict=True)
        return cls(tf.concat(values, axis=0), tf.concat(rows, axis=0), parts[0].size)

    def ragged(self) -> tf.RaggedTensor:
        splits = tf.searchsorted(self.rows, tf.range(self.size + 1), out_type=tf.int64)
        return tf.RaggedTensor.from_row_splits(self.values, splits, validate=False)

    def with_values(self, values: tf.Tensor) -> "Matches":
        return replace(self, values=values)

    def lowered(self) -> "Matches":
        return self.with_values(tf.strings.lower(self.values, encoding="utf-8"))

    def rewritten(self, rules: Iterable[tuple[str, str]]) -> "Matches":
        return self.with_values(rewrite(self.values, rules))

    def where(self, flags: tf.Tensor) -> "Matches":
        kept = tf.where(flags)[:, 0]
        return Matches(tf.gather(self.values, kept), tf.gather(self.rows, kept), self.size)

    def match(self, pattern: str) -> tf.Tensor:
        """[W]: true where an RE2 pattern matches the whole stretch."""
        return tf.strings.regex_full_match(self.values, pattern)

    def is_among(self, theirs: "Matches", source: tf.Tensor | None = None) -> tf.Tensor:
        """[W]: true for each stretch that its text of theirs has too. It takes linear time.

        `source` [B] has the number of that text for each of ours. By default it is the same.
        """
        rows = self.rows if source is None else tf.gather(source, self.rows)
        keys = [
            tf.strings.as_string(row) + " " + values
            for row, values in ((theirs.rows, theirs.values), (rows, self.values))
        ]
        _, numbers = tf.unique(tf.concat(keys, axis=0))  # In the order of their first occurrences.
        count = tf.size(keys[0])
        return numbers[count:] <= tf.reduce_max(numbers[:count])

    def follows(self, flags: tf.Tensor) -> tf.Tensor:
        """[W]: true where the stretch before, in the same text, has the flag."""
        return (
            tf.pad(tf.where(flags, self.rows, -1), [[1, 0]], constant_values=-1)[:-1] == self.rows
        )

    def count(self, flags: tf.Tensor | None = None) -> tf.Tensor:
        """[B]: how many stretches each text has, or how many with the flag."""
        ones = tf.ones_like(self.rows, tf.float32) if flags is None else tf.cast(flags, tf.float32)
        return tf.math.unsorted_segment_sum(ones, self.rows, self.size)

    def joined(self, separator: str) -> tf.Tensor:
        """[B]: each text's stretches as one string."""
        return tf.strings.unsorted_segment_join(self.values, self.rows, self.size, separator)


def find_all(text: tf.Tensor, pattern: str) -> Matches:
    """The matches of an RE2 pattern in texts [B]."""
    marked = tf.strings.regex_replace(text, pattern, rf"{_MARK}\0{_MARK}")
    places, parts, _ = tf.raw_ops.StringSplitV2(input=marked, sep=_MARK)
    return Matches(parts, places[:, 0], tf.size(text, tf.int64)).where(places[:, 1] % 2 == 1)
