"""Converts the sentence boundaries in texts (newlines, `<s>` and `<t>` tags) to one separator."""

import re

SEPARATOR = "<s>"
MARK = r"</?[sStT]>"  # This pattern is valid in both Python and RE2.
# A stored source has this, Unicode's line separator, for each line break. So a pair is one line.
LINE_BREAK = "\u2028"
SPEAKER = r"[^ :]+(?: [^ :]+){0,3} ?: "  # The label of a turn, such as `Project Manager: `.
# English abbreviations, whose full stop is part of the word. Stored vocabularies depend on them.
ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|mt|jr|sr|sen|rep|gov|gen|col|lt|sgt|capt|rev|"
    "corp|inc|co|ltd|bros|dept|vs|etc|jan|feb|aug|sept|oct|nov|dec|"
    "ariz|calif|colo|conn|fla|mich|minn|okla|tenn"
)

_BOUNDARY = re.compile(rf"{MARK}|\n")


def marked_sentences(text: str) -> list[str]:
    """Splits a text at newlines and sentence tags, and collapses the white space in each part."""
    return [" ".join(part.split()) for part in _BOUNDARY.split(text) if part.strip()]


def without_marks(text: str) -> str:
    return " ".join(marked_sentences(text))


def with_line_breaks(text: str) -> str:
    """Drops a source's sentence tags, collapses its white space, and marks where its lines end."""
    lines = re.sub(MARK, " ", text).strip().splitlines()
    return LINE_BREAK.join(" ".join(line.split()) for line in lines)


def with_separators(text: str) -> str:
    return f" {SEPARATOR} ".join(marked_sentences(text))
