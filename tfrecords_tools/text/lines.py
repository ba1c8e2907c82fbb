"""Puts a text on one line, and keeps the ends of its turns, items and paragraphs as full stops.

T5's vocabulary has no line break, and pretrained models read a full stop better than any new mark.
"""

import tensorflow as tf

from tfrecords_tools.text.cleaning import HtmlReader, rewrite
from tfrecords_tools.text.lexicon import any_words
from tfrecords_tools.text.lookup import word_set
from tfrecords_tools.text.marks import LINE_BREAK, SPEAKER
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.text.spacing import WIDE
from tfrecords_tools.text.stops import CLOSERS

_BREAKS = ((rf"\r\n?|[\v\f\x{{85}}{LINE_BREAK}]", "\n"), (r"\x{2029}", "\n\n"))
_CUE, _PART = "\x02", "\x01"
_TIME = r"(?:\d+:)?\d\d:\d\d[.,]\d{1,3}"
_TIMING = rf"{_TIME} *--> *{_TIME}[^\n]*"
# These rewrites take SRT and WebVTT to their spoken lines, with `_CUE` before each cue.
_SUBTITLES = (
    (r"(?m)^[ \t]+|[ \t]+$", ""),
    (rf"(?:(?:^|\n\n)[^\n]*\n|\n\d+\n|^|\n){_TIMING}", f"\n{_CUE}"),
    (rf"(?:^\x{{FEFF}}?WEBVTT|\n\n(?:NOTE|STYLE|REGION)\b)[^{_CUE}]*", "\n"),
    (r"<v[^ <>]* ([^<>]*)>", r"\1: "),
    (rf"</?(?:[biuv]|c[^ <>]*|font[^<>]*|{_TIME})>|\{{\\an\d\}}", ""),
)
_BROKEN_WORD = r"\pL+[-\x{AD}\x{2010}] *\n *\pL+"
_STOPPED = rf".*[.!?…。！？।؟] ?{CLOSERS}*"
_PUNCTUATED = rf"{_STOPPED}|.*[,:;，、：]|[^\pL\pN]*"
_ITEM = rf"(?:[-*•·–>] |\(?(?:\d{{1,2}}|[a-z])[.)] |(?:\[?\d\d?:\d\d\S* )?{SPEAKER}).*"
_UNFINISHED = r".* (?:the|an?|of|and|or|to|its|their|with|from|by|at|for|in)|.*\pL-"
# In characters. A line is taken for wrapped from `_NARROW` on if the next goes on in lower case,
# and from `_USUAL` on if the text ends its other sentences with a stop.
_NARROW, _USUAL, _WIDEST = 25, 55, 135
_FULL = 0.8  # Of a text's width. In a proportional font, full lines differ in their characters.


class LineJoiner(tf.Module):
    """Joins the lines of texts [B], without their layout and, given a reader, their HTML."""

    def __init__(self, html: HtmlReader | None) -> None:
        super().__init__()
        self._html = html
        self.words = word_set(any_words)

    def __call__(self, text: tf.Tensor) -> tf.Tensor:
        text = _without_cues(rewrite(text, _BREAKS))
        text = self._html(text, "\n\n") if self._html else text
        return _on_one_line(self._unhyphenated(text))

    def _unhyphenated(self, text: tf.Tensor) -> tf.Tensor:
        """Joins each word that a line's end broke. A compound, like `well-known`, keeps its hyphen.

        Its halves are words, and the lexicon has it with a hyphen or not at all.
        """
        marked = rewrite(text, [(_PART, " "), (_BROKEN_WORD, rf"{_PART}\0{_PART}")])
        parts = Matches.split(marked, _PART)
        broken = tf.where(parts.match(_BROKEN_WORD), parts.values, "")
        first, second = (rewrite(broken, [(rest, "")]) for rest in (r"(?s)\PL.*", r"(?s).*\PL"))
        forms = tf.stack([first, second, first + second, first + "-" + second])
        is_word = self.words.lookup(tf.strings.lower(forms, "utf-8")) >= 0
        is_compound = is_word[0] & is_word[1] & (~is_word[2] | is_word[3])
        is_compound |= tf.strings.regex_full_match(second, r"\p{Lu}\p{Ll}.*")
        joined = first + tf.where(is_compound, "-", "") + second
        return parts.with_values(tf.where(broken == "", parts.values, joined)).joined("")


def _without_cues(text: tf.Tensor) -> tf.Tensor:
    """Puts subtitles on one line, as they were spoken. Other texts stay as they are.

    A line that the cue before also has was only rolled over, and is left out.
    """
    has_cues = tf.strings.regex_full_match(text, rf"(?s)(?:.*\n)? *{_TIMING}\n.*")
    spoken = rewrite(tf.where(has_cues, text, ""), [(f"[{_PART}{_CUE}]", " "), *_SUBTITLES])
    lines = find_all(_CUE * 2 + spoken, rf"{_CUE}|[^\n{_CUE}]+")
    is_cue = lines.values == _CUE
    cue = tf.cumsum(tf.cast(is_cue, tf.int64))
    ours, earlier = (Matches(lines.values, rows, lines.size) for rows in (cue, cue + 1))
    return tf.where(has_cues, lines.where(~is_cue & ~ours.is_among(earlier)).joined(" "), text)


def _on_one_line(text: tf.Tensor) -> tf.Tensor:
    """Gives a full stop to each line without punctuation, unless it is the last or was wrapped."""
    lines = Matches.split(text, "\n")
    rows, size = lines.rows, lines.size
    # A text without a line break is left alone, which saves the patterns a pass over it.
    is_alone = tf.gather(lines.count(), rows) == 1
    line = rewrite(tf.where(is_alone, "", lines.values), [(r"^[\s\pZ]+|[\s\pZ]+$", "")])
    number = tf.range(tf.size(line))
    last = tf.math.unsorted_segment_max(tf.where(line == "", -1, number), rows, size)
    is_open = (number < tf.gather(last, rows)) & ~tf.strings.regex_full_match(line, _PUNCTUATED)
    ends = is_open & ~_is_wrapped(line, is_open, rows, size)
    stop = tf.where(tf.strings.regex_full_match(line, f".*{WIDE}"), "。", ".")
    ended = tf.where(is_alone, lines.values, line + tf.where(ends, stop, ""))
    return lines.with_values(ended).joined(" ")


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
