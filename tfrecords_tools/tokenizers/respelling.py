"""Restores in a summary the source's characters that a pretrained tokenizer lost or changed.

T5 reads `Peña` as `Pe`, an unknown piece and `a`, and `m²` as `m` and `2`. It copies such pieces
like any others, so each can be traced to the place in the source that it was copied from.
"""

import tensorflow as tf
import tensorflow_text as tf_text

from tfrecords_tools.features.pieces import Pieces, PieceVocabulary
from tfrecords_tools.features.vocabulary import EOS_ID, UNKNOWN_ID
from tfrecords_tools.text.cleaning import rewrite

_CONTEXT = 4  # This many pieces on either side help to tell where a piece was copied from.
_BOUNDARY = "\x01"  # No text contains this, since cleaning turns control characters into spaces.


def as_in_source(ids: tf.Tensor, source: Pieces, vocabulary: PieceVocabulary) -> tf.Tensor:
    """Joins the pieces of summaries [N, T] into text, spelling copied pieces as the source does.

    Each piece is traced to the source position where the most of its neighbours match too. An
    unknown piece always takes the characters at that position. A known piece takes them only if a
    neighbour matches, so that the `2` of `Q2` stays a `2` when the source has `m²`.
    """
    # The extra column keeps the axis from being empty.
    theirs = tf.pad(source.ids.to_tensor(), [[0, 0], [0, 1]])
    surface = source.surface.to_tensor("", shape=tf.shape(theirs))
    spelled = vocabulary.spell(ids)
    same = tf.cast((ids[:, :, None] == theirs[:, None]) & (ids > EOS_ID)[:, :, None], tf.int32)
    before, after = _matching_neighbours(same, -1), _matching_neighbours(same, 1)
    starts_word = tf.strings.substr(spelled, 0, 1) == " "
    is_copied = tf.where(starts_word[:, :, None], before + after, before) > 0
    is_copied |= (ids == UNKNOWN_ID)[:, :, None]
    plain = vocabulary.spell(theirs)
    is_plain = (plain == surface) | (plain == " " + surface)
    is_plain &= theirs != UNKNOWN_ID
    # Ties go to a position where the source is spelled exactly like the piece.
    score = same * (2 + 2 * (before + after) + tf.cast(is_plain, tf.int32)[:, None])
    place = tf.argmax(score, axis=2)
    is_copied = tf.gather(is_copied & (same > 0), place, batch_dims=2)
    # False for a piece that is one byte of a multi-byte character.
    is_whole = tf.strings.regex_full_match(spelled, ".*")
    found = tf.where(starts_word, " ", "") + tf.gather(surface, place, batch_dims=1)
    text = tf.strings.reduce_join(tf.where(is_copied & is_whole, found, spelled), axis=1)
    text = tf.strings.unicode_transcode(text, "UTF-8", "UTF-8", errors="ignore")
    return rewrite(text, [(r"[ \p{Cc}]+", " "), ("^ | $", "")])


def _matching_neighbours(same: tf.Tensor, direction: int) -> tf.Tensor:
    """Counts how many neighbours in a row also match, for each match in `same` [N, T, S].

    `direction` is -1 to look backwards or 1 to look forwards, for up to `_CONTEXT` pieces.
    """
    padded = tf.pad(same, [[0, 0], [_CONTEXT] * 2, [_CONTEXT] * 2])
    run, total = same, tf.zeros_like(same)
    for step in range(1, _CONTEXT + 1):
        start = _CONTEXT + direction * step
        run *= tf.slice(padded, [0, start, start], tf.shape(same))
        total += run
    return total


def with_accents(text: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """Restores accents in summaries [N] from their sources.

    `Erdogan` becomes `Erdoğan` if the source has only the accented form.
    """
    ours, theirs = _runs(text), _runs(source)
    decomposed = tf_text.normalize_utf8(theirs.values, "NFD")
    bare = theirs.with_values(tf.strings.regex_replace(decomposed, r"[\x{300}-\x{36F}]", ""))
    ours, theirs, bare = (rows.to_tensor("") for rows in (ours, theirs, bare))
    score = 2 * tf.cast(ours[:, :, None] == theirs[:, None], tf.int32)
    score = tf.maximum(score, tf.cast(ours[:, :, None] == bare[:, None], tf.int32))
    found = tf.gather(theirs, tf.argmax(score, axis=2), batch_dims=1)
    is_bare = (tf.reduce_max(score, axis=2) == 1) & (tf.strings.length(ours) > 2)
    return tf.strings.reduce_join(tf.where(is_bare, found, ours), axis=1)


def _runs(text: tf.Tensor) -> tf.RaggedTensor:
    """Splits each text into runs of letters and the stretches between them."""
    marked = tf.strings.regex_replace(text, r"[\pL\pM]+", rf"{_BOUNDARY}\0{_BOUNDARY}")
    return tf.strings.split(marked, _BOUNDARY)
