"""Judges each text's summaries, and replaces a doubted one with one that the source supports.

In shapes, B is the texts, and n is the summaries in each one's pool.
"""

from typing import Any

import tensorflow as tf

from tfrecords_tools.text.matching import find_all
from tfrecords_tools.text.sentences import first_sentence
from tfsum.checking.inspection import is_doubted, judged
from tfsum.checking.judge import Judge
from tfsum.checking.phrases import WORD
from tfsum.inference.searches import TABLE, TEXTS, Ranked, Searches, in_order, row_numbers
from tfsum.inference.stages import Stage
from tfsum.settings.demands import Demands

_SEARCHES, _DIVERSITY = 3, 2.0
# Each further try is another chance for the judge to err, so a replacement must pass a higher bar.
_SURE_SUPPORT = 0.95
_LEAST_WORDS, _LEAST_SHARE = 4, 0.6  # The share is of the words in the summary that it replaces.
_MOST_COPIED = 0.7  # Of the word pairs in the source's first sentence.


class Mender:
    """Runs the judge on the pipeline's summaries, and searches again where it doubts the best.

    Attributes:
        verdicts: Maps texts [B] and summaries [B, n] to their `support` and `evidence` [B, n].
    """

    def __init__(self, searches: Searches, judge: Judge) -> None:
        self._searches, self._judge = searches, judge
        self.verdicts = Stage(self._verdicts, TEXTS, TABLE)
        self._says_enough = Stage(self._substance, TEXTS, TEXTS, TEXTS)

    def _verdicts(self, text: tf.Tensor, summaries: tf.Tensor) -> dict[str, tf.Tensor]:
        checker = self._searches.checker
        source = tf.gather(checker.cleaned(text), row_numbers(summaries))
        found = judged(checker.cleaned(tf.reshape(summaries, [-1])), source, checker, self._judge)
        return {name: tf.reshape(values, tf.shape(summaries)) for name, values in found.items()}

    def _substance(self, new: tf.Tensor, old: tf.Tensor, text: tf.Tensor) -> tf.Tensor:
        return says_enough(new, old, self._searches.checker.cleaned(text))

    def mended(
        self, text: tf.Tensor, demands: Demands, pool: Ranked, may_mend: tf.Tensor, **options: Any
    ) -> Ranked:
        """Mends the best summaries of a `pool` that has its verdicts, where `may_mend` [B].

        Each search is charged for following any earlier one, so it finds the likeliest summary that
        really differs. The first that is surely supported wins. If none is, the best one stays.
        """
        old = pool["summaries"][:, 0]
        demands = demands._replace(diversity=tf.fill(tf.shape(text), _DIVERSITY))

        def try_another(tried: tf.Tensor, is_due: tf.Tensor, pool: Ranked) -> tuple[Any, ...]:
            new = self._searches.guided(text, demands, old, tried, is_due, **options)
            summary = new["summaries"]
            is_fit = self._says_enough(summary[:, 0], old, text)
            new |= self.verdicts(text, tf.where(is_fit[:, None], summary, ""))
            wins = new["support"][:, 0] >= _SURE_SUPPORT
            goes_on = is_due & ~wins & (summary[:, 0] != "")
            return tf.concat([tried, summary], axis=1), goes_on, _led_by(new, pool, wins)

        start = old[:, None], may_mend & is_doubted(pool["support"][:, 0]), pool
        *_, pool = tf.while_loop(
            lambda tried, is_due, _: tf.reduce_any(is_due) & (tf.shape(tried)[1] <= _SEARCHES),
            try_another,
            start,
            shape_invariants=tf.nest.map_structure(
                lambda x: tf.TensorShape([None] * x.shape.rank), start
            ),
            parallel_iterations=1,
        )
        return in_order(pool)


def _led_by(new: Ranked, pool: Ranked, wins: tf.Tensor) -> Ranked:
    """Puts `new` [B, 1] first where it `wins`. If it was an alternative, the two change places."""
    is_same = wins[:, None] & (pool["summaries"] == new["summaries"])
    is_first = wins[:, None] & (tf.range(tf.shape(is_same)[1]) == 0)
    return {
        name: tf.where(is_first, new[name], tf.where(is_same, values[:, :1], values))
        for name, values in pool.items()
    }


def says_enough(new: tf.Tensor, old: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
    """Marks the summaries [B] that may replace `old`: those that aren't safe for lack of a claim.

    One that is much shorter is ruled out, and so is one that copies most of the first sentence of
    its cleaned source and adds little.
    """
    count = find_all(new, WORD).count()
    is_long = count >= tf.maximum(_LEAST_SHARE * find_all(old, WORD).count(), _LEAST_WORDS)
    first = first_sentence(source)
    our_pairs, their_pairs = (find_all(text, WORD).lowered().pairs() for text in (new, first))
    copied = their_pairs.count(their_pairs.is_among(our_pairs))
    return is_long & (copied <= _MOST_COPIED * tf.maximum(their_pairs.count(), our_pairs.count()))
