"""Refuses a corpus in a script that a pretrained model's vocabulary lacks."""

import itertools
from collections.abc import Iterable

import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.features.pieces import Pieces, PieceVocabulary
from tfrecords_tools.features.vocabulary import UNKNOWN_ID
from tfrecords_tools.text.cleaning import legible
from tfrecords_tools.text.marks import without_marks
from tfrecords_tools.text.markup import without_markup

_SAMPLE_PAIRS, _SAMPLE_CHARACTERS = 1000, 2000
MOST_UNKNOWN = 0.1  # docs/pretrained.md gives the shares of some corpora.


def unknown_characters(pieces: Pieces) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns how many of each text's characters fall into unknown pieces, and how many it has."""
    sizes = tf.strings.length(pieces.surface.values, unit="UTF8_CHAR")
    rows, count = pieces.ids.value_rowids(), pieces.ids.nrows()
    unknown, total = (
        tf.math.unsorted_segment_sum(tf.cast(x, tf.float32), rows, count)
        for x in (tf.where(pieces.ids.values == UNKNOWN_ID, sizes, 0), sizes)
    )
    return unknown, tf.maximum(total, 1)


def unknown_share(pieces: PieceVocabulary, texts: Iterable[str]) -> float:
    """Returns the mean share of a text's characters that fall into unknown pieces.

    Counting pieces would understate it, because one unknown piece may stand for a whole sentence.
    """
    openings = [without_markup(without_marks(text))[:_SAMPLE_CHARACTERS] for text in texts]
    unknown, total = unknown_characters(pieces.encode(legible(tf.constant(openings))))
    return float(tf.reduce_mean(unknown / total))


def check_readable(pieces: PieceVocabulary, pairs: Iterable[tuple[str, str]], model: str) -> None:
    """Fails if `model` can't read the sources or write the targets of the first of `pairs`."""
    sides = zip(*itertools.islice(pairs, _SAMPLE_PAIRS), strict=True)
    sources, targets = (unknown_share(pieces, texts) for texts in sides)
    if max(sources, targets) > MOST_UNKNOWN:
        raise InputError(
            f"{model} can't read this corpus: {sources:.0%} of the sources' characters and "
            f"{targets:.0%} of the targets' become unknown pieces, and the limit is "
            f"{MOST_UNKNOWN:.0%}. Start from mT5, such as --pretrained=google/mt5-small, or train "
            "from scratch with --flagfile configs/headline.flags"
        )
