"""The baseline that needs no model: the start of each source."""

import statistics
from collections.abc import Sequence

from tfrecords_tools.text.marks import without_marks
from tfrecords_tools.text.markup import without_markup


def first_words(sources: Sequence[str], references: Sequence[str]) -> list[str]:
    """Returns the start of each source, with as many words as the references have on average.

    If the references have no spaces, as in Chinese, characters are counted in place of words.
    """
    filled = [without_marks(text) for text in references if text.strip()] or [""]
    texts = (without_marks(without_markup(source)) for source in sources)
    if statistics.median(len(text.split()) for text in filled) <= 1:
        characters = round(statistics.fmean(map(len, filled)))
        return [text[:characters] for text in texts]
    words = round(statistics.fmean(len(text.split()) for text in filled))
    return [" ".join(text.split()[:words]) for text in texts]
