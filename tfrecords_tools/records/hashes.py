"""Hashes that tell stories and corpora apart. Folders store them, so they must not change."""

import hashlib
import re
import unicodedata
from typing import TYPE_CHECKING

import numpy as np

from tfrecords_tools.text.markup import without_markup

if TYPE_CHECKING:
    import tensorflow as tf

_OPENING = 100  # Letters and digits, which make about 20 words of English.
_MOST_VERSIONS = 10  # An opening that more texts share is boilerplate, and tells no story apart.
_NO_LETTERS = re.compile(r"[\W_]+")


def text_hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def source_hashes(source: str) -> tuple[int, int]:
    """Hashes a source's opening and its whole text, ignoring HTML, case, spaces and punctuation."""
    text = unicodedata.normalize("NFKC", without_markup(source, in_prose=True)).casefold()
    letters = _NO_LETTERS.sub("", text) or text
    return text_hash(letters[:_OPENING]), text_hash(letters)


def story_hashes(hashes: np.ndarray) -> np.ndarray:
    """Returns each source's story, given the `source_hashes` [N, 2] of a whole corpus.

    A story is known by its opening, or by its whole text if the opening is boilerplate.
    """
    openings, wholes = hashes[:, 0], hashes[:, 1]
    distinct = np.unique(wholes, return_index=True)[1]
    shared, versions = np.unique(openings[distinct], return_counts=True)
    return np.where(np.isin(openings, shared[versions > _MOST_VERSIONS]), wholes, openings)


def reading_hashes(words: "tf.RaggedTensor") -> "tf.Tensor":
    """Hashes the words [B, (words)] that a model reads of each source."""
    import tensorflow as tf

    return tf.bitcast(tf.fingerprint(tf.strings.reduce_join(words, 1, separator=" ")), tf.uint64)
