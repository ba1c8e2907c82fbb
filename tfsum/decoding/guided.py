"""A beam search for one summary, in which a guide judges every hypothesis.

The beam is shared out among banks of hypotheses that have come equally far with what is asked, so
the likely ones can't crowd out those that comply (after Post and Vilar, 2018, and Hu et al., 2019).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID
from tfsum.decoding.candidates import Candidates, SourceCandidates
from tfsum.decoding.constraints import Constraint
from tfsum.decoding.search import BeamSearch, Continuations, Limits, Open, likeliest
from tfsum.layers.layout import MASKED
from tfsum.models.interface import Model
from tfsum.settings.decoding import Decoding

RULED_OUT = -1

_LEAST_BEAM = 6  # A narrower one leaves too few places for several banks.
_LIKELIEST = 4  # The continuations of each hypothesis that are judged, besides those suggested.


class Guide(ABC):
    """Judges hypotheses, which it gets as ids behind the start id 0.

    In both methods `source` [A] has the numbers of their sources.

    Attributes:
        wanted: [B, X]: every id that it may suggest for each source, padded with 0.
    """

    wanted: tf.Tensor

    @abstractmethod
    def suggestions(self, ids: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """[A, K, P]: ids to try after hypotheses [A, K, T] however unlikely they are, or 0."""

    @abstractmethod
    def banks(self, ids: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        """Maps M continuations of each hypothesis, [A, K, M, T], the likeliest first, to banks.

        A higher bank has come further, and `RULED_OUT` drops the continuation.
        """


class GuidedSearch(BeamSearch):
    """It finds nothing, with the score `MASKED`, where the guide lets no hypothesis end."""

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
        """One hypothesis has too few continuations here to fill the beam."""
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
        """[A, K, M]: each hypothesis's likeliest next columns, the guide's, and the end."""
        size, beams, width = tf.unstack(tf.shape(next_word))
        alone = tf.reshape(next_word, [size * beams, 1, width])
        *_, likely = likeliest(alone, tf.zeros([size * beams, 1]), _LIKELIEST)
        suggested = self._guide.suggestions(self._candidates.ids(state.ids, state.own), state.row)
        suggested = self._candidates.columns(tf.reshape(suggested, [size, -1]), state.own.ids)
        parts = [tf.reshape(x, [size, beams, -1]) for x in (likely, suggested)]
        return tf.concat([*parts, tf.fill([size, beams, 1], EOS_ID)], axis=2)


def in_turns(log_prob: tf.Tensor, banks: tf.Tensor) -> tf.Tensor:
    """Priorities [A, N]: the likeliest of all, then each bank's best, then each one's second.

    Within a turn, the highest bank comes first.
    """
    is_ahead = (banks[:, None] == banks[:, :, None]) & (log_prob[:, None] > log_prob[:, :, None])
    turn = tf.math.count_nonzero(is_ahead, axis=2, dtype=tf.float32)
    priority = -turn - 1 / (2 + tf.cast(tf.maximum(banks, 0), tf.float32))
    is_best = log_prob == tf.reduce_max(log_prob, axis=1, keepdims=True)
    return tf.where(log_prob > MASKED / 2, tf.where(is_best, 0.0, priority), MASKED)
