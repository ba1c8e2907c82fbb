"""The ways in which texts mark their sentences, and our one separator."""

import re

SEPARATOR = "<s>"
MARK = r"</?[sStT]>"  # For both Python and RE2.
# English words whose full stop ends no sentence.
ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|mt|jr|sr|sen|rep|gov|gen|col|lt|sgt|capt|rev|"
    "corp|inc|co|ltd|bros|dept|vs|etc|jan|feb|aug|sept|oct|nov|dec|"
    "ariz|calif|colo|conn|fla|mich|minn|okla|tenn"
)

_BOUNDARY = re.compile(rf"{MARK}|\n")


def marked_sentences(text: str) -> list[str]:
    """The stretches between newlines and marks, with runs of white space as one space."""
    return [" ".join(part.split()) for part in _BOUNDARY.split(text) if part.strip()]


def without_marks(text: str) -> str:
    return " ".join(marked_sentences(text))


def with_separators(text: str) -> str:
    return f" {SEPARATOR} ".join(marked_sentences(text))
