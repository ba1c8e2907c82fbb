"""Splits a summary into sentences, for summary-level ROUGE-L."""

import re

from tfrecords_tools.text.marks import ABBREVIATIONS, marked_sentences

_STOP = re.compile(r"""[.!?]['"’”)\]]*$""")
_NO_STOP = re.compile(rf"(?i)\W*(?:(?:[^\W\d]\.)+|(?:{ABBREVIATIONS})\.)")


def sentences(text: str) -> list[str]:
    """Splits a text at marks such as `<s>`, or if it has none, at sentence-ending punctuation."""
    marked = marked_sentences(text)
    if marked != [" ".join(text.split())]:
        return marked
    words = (
        word + ("\n" if _STOP.search(word) and not _NO_STOP.fullmatch(word) else " ")
        for word in text.split()
    )
    return marked_sentences("".join(words))
