"""Refuses a corpus in a script that a pretrained model's vocabulary lacks."""

import itertools
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.features.pieces import PieceVocabulary
from tfrecords_tools.features.vocabulary import UNKNOWN_ID
from tfrecords_tools.text.cleaning import legible
from tfrecords_tools.text.marks import without_marks
from tfrecords_tools.text.markup import without_markup

_SAMPLE_PAIRS, _SAMPLE_CHARACTERS = 1000, 2000
_MOST_UNKNOWN = 0.1  # docs/pretrained.md gives the shares of some corpora.


def unknown_share(pieces: PieceVocabulary, texts: Iterable[str]) -> float:
    """Returns the mean share of a text's characters that fall into unknown pieces.

    Counting pieces would understate it, because one unknown piece may stand for a whole sentence.
    """
    openings = [without_markup(without_marks(text))[:_SAMPLE_CHARACTERS] for text in texts]
    ids, surface = pieces.encode(legible(tf.constant(openings)))
    sizes = tf.strings.length(surface, unit="UTF8_CHAR")
    unknown = tf.reduce_sum(sizes * tf.cast(ids == UNKNOWN_ID, tf.int32), axis=1)
    return float(np.mean(unknown.numpy() / np.maximum(tf.reduce_sum(sizes, axis=1), 1)))


def check_readable(pieces: PieceVocabulary, pairs: Iterable[tuple[str, str]], model: str) -> None:
    """Fails if `model` can't read the sources or write the targets of the first of `pairs`."""
    sides = zip(*itertools.islice(pairs, _SAMPLE_PAIRS), strict=True)
    sources, targets = (unknown_share(pieces, texts) for texts in sides)
    if max(sources, targets) > _MOST_UNKNOWN:
        raise InputError(
            f"{model} can't read this corpus: {sources:.0%} of the sources' characters and "
            f"{targets:.0%} of the targets' become unknown pieces, and the limit is "
            f"{_MOST_UNKNOWN:.0%}. Start from mT5, such as --pretrained=google/mt5-small, or train "
            "from scratch with --flagfile configs/headline.flags"
        )
