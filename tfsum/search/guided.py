"""A beam search for one summary, in which a guide judges every hypothesis.

Hypotheses that have made equal progress with what is asked form a bank. The beam is shared out
among the banks, so likely hypotheses can't crowd out those that comply (after Post and Vilar, 2018,
and Hu et al., 2019).

In shapes, B is the sources in the batch, A is those still being searched, K is the open hypotheses
of each source, and T is the length of a hypothesis.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.layers.layout import MASKED
from tfsum.models.interface import Model
from tfsum.search.beam import BeamSearch, Continuations, Limits, Open, likeliest
from tfsum.search.candidates import Candidates, SourceCandidates
from tfsum.search.constraints import Constraint
from tfsum.settings.decoding import Decoding

RULED_OUT = -1

_LEAST_BEAM = 6  # A narrower beam leaves too few places for several banks.
_LIKELIEST = 4  # Continuations of each hypothesis to judge, besides the guide's suggestions.


class Guide(ABC):
    """Suggests next tokens for hypotheses, and sorts their continuations into banks.

    Both methods get hypotheses as token ids that begin with the start id 0. Their argument `source`
    [A] has each source's row in the batch.

    Attributes:
        wanted: [B, X]: every id that the guide may suggest for each source, padded with 0.
    """

    wanted: tf.Tensor

    @abstractmethod
    def suggestions(self, ids: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Returns P ids, [A, K, P], to try after hypotheses [A, K, T] however unlikely they are.

        An id of 0 is no suggestion.
        """

    @abstractmethod
    def banks(self, ids: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Returns the bank [A, K, M] of each of M continuations of each hypothesis.

        `ids` is [A, K, M, T], with the likeliest continuation first. A higher bank has made more
        progress, and `RULED_OUT` drops the continuation.
        """


class GuidedSearch(BeamSearch):
    """A beam search that a `Guide` steers.

    If the guide lets no hypothesis of a source end, its result is empty and scores `MASKED`.
    """

    def __init__(
        self,
        model: Model,
        candidates: Candidates,
        constraints: Sequence[Constraint],
        settings: Decoding,
        limits: Limits,
        guide: Guide,
    ) -> None:
        limits = limits._replace(beam_size=tf.maximum(limits.beam_size, _LEAST_BEAM))
        super().__init__(model, candidates, constraints, settings.replaced({"n_best": 1}), limits)
        self._guide = guide

    def _first_beams(self, columns: tf.Tensor) -> tf.Tensor:
        """Returns the full beam size, as one hypothesis has too few continuations to fill it."""
        return self._beams

    def _own_candidates(self, source: tf.Tensor) -> SourceCandidates:
        return self._candidates.of_sources(source, self._guide.wanted)

    def _unended(self, at_limit: tf.Tensor) -> tf.Tensor:
        return tf.zeros_like(at_limit)

    def _continuations(self, next_word: tf.Tensor, state: Open) -> Continuations:
        words = self._next_columns(next_word, state)
        size, beams, each = tf.unstack(tf.shape(words))
        is_repeat = (words[..., None] == words[:, :, None]) & (
            tf.range(each) < tf.range(each)[:, None]
        )
        columns = tf.concat([tf.repeat(state.ids[:, :, None], each, 2), words[..., None]], axis=3)
        banks = self._guide.banks(self._candidates.ids(columns, state.own), state.row)
        log_prob = tf.gather(next_word, words, batch_dims=2) + state.log_prob[:, :, None]
        is_dropped = (banks == RULED_OUT) | tf.reduce_any(is_repeat, axis=3) | (words == 0)
        log_prob, banks, words = (
            tf.reshape(x, [size, -1])
            for x in (tf.where(is_dropped, MASKED, log_prob), banks, words)
        )
        return Continuations(
            tf.reshape(columns, [size, beams * each, -1]),
            log_prob,
            tf.tile(tf.repeat(tf.range(beams), each)[None], [size, 1]),
            in_turns(tf.where(words == EOS_ID, MASKED, log_prob), banks),
        )

    def _next_columns(self, next_word: tf.Tensor, state: Open) -> tf.Tensor:
        """Returns the columns to try, [A, K, M]: the likeliest, the guide's suggestions and EOS."""
        size, beams, width = tf.unstack(tf.shape(next_word))
        alone = tf.reshape(next_word, [size * beams, 1, width])
        *_, likely = likeliest(alone, tf.zeros([size * beams, 1]), _LIKELIEST)
        suggested = self._guide.suggestions(self._candidates.ids(state.ids, state.own), state.row)
        suggested = self._candidates.columns(tf.reshape(suggested, [size, -1]), state.own.ids)
        parts = [tf.reshape(x, [size, beams, -1]) for x in (likely, suggested)]
        return tf.concat([*parts, tf.fill([size, beams, 1], EOS_ID)], axis=2)


def in_turns(log_prob: tf.Tensor, banks: tf.Tensor) -> tf.Tensor:
    """Returns priorities [A, N] for N continuations, which let the banks fill the beam in turns.

    The likeliest continuation of all comes first, then each bank's best, then each bank's second
    best, and so on. Within a turn, the highest bank comes first.
    """
    is_ahead = (banks[:, None] == banks[:, :, None]) & (log_prob[:, None] > log_prob[:, :, None])
    turn = tf.math.count_nonzero(is_ahead, axis=2, dtype=tf.float32)
    priority = -turn - 1 / (2 + tf.cast(tf.maximum(banks, 0), tf.float32))
    is_best = log_prob == tf.reduce_max(log_prob, axis=1, keepdims=True)
    return tf.where(log_prob > MASKED / 2, tf.where(is_best, 0.0, priority), MASKED)
