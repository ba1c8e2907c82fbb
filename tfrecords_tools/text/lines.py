"""Puts a text on one line, and keeps the ends of its turns, items and paragraphs as full stops.

T5's vocabulary has no line break, and pretrained models read a full stop better than any new mark.
"""

from collections.abc import Callable

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.marks import LINE_BREAK, SPEAKER
from tfrecords_tools.text.markup import BLOCK_TAG
from tfrecords_tools.text.sentences import CLOSERS
from tfrecords_tools.text.spacing import WIDE

_BREAKS = (
    (rf"\r\n?|[\v\f\x{{85}}{LINE_BREAK}]", "\n"),
    (r"\x{2029}", "\n\n"),
    (BLOCK_TAG, "\n\n\\0"),
)
_STOPPED = rf".*[.!?…。！？।؟] ?{CLOSERS}*"
_PUNCTUATED = rf"{_STOPPED}|.*[,:;，、：]|[^\pL\pN]*"
_ITEM = rf"(?:[-*•·–>] |\(?(?:\d{{1,2}}|[a-z])[.)] |(?:\[?\d\d?:\d\d\S* )?{SPEAKER}).*"
_UNFINISHED = r".* (?:the|an?|of|and|or|to|its|their|with|from|by|at|for|in)|.*\pL-"
# In characters. A line is taken for wrapped from `_NARROW` on if the next goes on in lower case,
# and from `_USUAL` on if the text ends its other sentences with a stop.
_NARROW, _USUAL, _WIDEST = 25, 55, 135
_FULL = 0.8  # Of a text's width. In a proportional font, full lines differ in their characters.


def on_one_line(text: tf.Tensor, without_html: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Joins the lines of texts [B]. One that ends without punctuation gets a full stop.

    The last line gets none, and nor does one that was only wrapped.
    """
    lines = tf.strings.split(without_html(rewrite(text, _BREAKS)), "\n")
    rows, size = lines.value_rowids(), lines.nrows()
    # A text without a line break is left alone, which saves the patterns a pass over it.
    is_alone = tf.gather(lines.row_lengths(), rows) == 1
    line = rewrite(tf.where(is_alone, "", lines.values), [(r"^[\s\pZ]+|[\s\pZ]+$", "")])
    number = tf.range(tf.size(line))
    last = tf.math.unsorted_segment_max(tf.where(line == "", -1, number), rows, size)
    is_open = (number < tf.gather(last, rows)) & ~tf.strings.regex_full_match(line, _PUNCTUATED)
    ends = is_open & ~_is_wrapped(line, is_open, rows, size)
    stop = tf.where(tf.strings.regex_full_match(line, f".*{WIDE}"), "。", ".")
    ended = tf.where(is_alone, lines.values, line + tf.where(ends, stop, ""))
    return tf.strings.unsorted_segment_join(ended, rows, size, " ")


def _is_wrapped(line: tf.Tensor, is_open: tf.Tensor, rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Marks the lines [L] whose sentence goes on in the next. `rows` has each one's text."""

    def widest(flags: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.math.unsorted_segment_max(tf.where(flags, length, 0), rows, size), rows)

    match, following = tf.strings.regex_full_match, tf.concat([line, [""]], axis=0)[1:]
    length, next_word = (
        tf.strings.length(x, unit="UTF8_CHAR") for x in (line, rewrite(following, [(" .*", "")]))
    )
    may_wrap = is_open & (following != "") & ~match(following, _ITEM)
    runs_on = match(following, r"\p{Ll}.*") & (length + next_word >= _NARROW)
    is_sure = may_wrap & (runs_on | match(line, _UNFINISHED))
    is_prose = widest(match(line, _STOPPED)) > 0
    is_usual = is_prose & (length >= _USUAL) & (widest(line != "") <= _WIDEST)
    width = tf.cast(widest(is_sure | (may_wrap & is_usual)), tf.float32)
    is_full = (width >= _NARROW) & (tf.cast(length + 1 + next_word, tf.float32) > _FULL * width)
    return is_sure | (may_wrap & is_full)
