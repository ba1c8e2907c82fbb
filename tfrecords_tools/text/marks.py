"""Converts the sentence boundaries in texts (newlines, `<s>` and `<t>` tags) to one separator."""

import re

SEPARATOR = "<s>"
MARK = r"</?[sStT]>"  # This pattern is valid in both Python and RE2.
# English abbreviations, whose full stop doesn't end a sentence.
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


def with_separators(text: str) -> str:
    return f" {SEPARATOR} ".join(marked_sentences(text))
