"""The one way from raw texts to checked summaries, for commands, Python and the export alike.

It is made of TensorFlow ops alone. In shapes, B is the texts, and n is the summaries of each.
"""

from typing import Any

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.tokenizers.interface import Tokenizer
from tfsum.checking.familiarity import LEAST_WORDS, is_unfamiliar
from tfsum.checking.inspection import joined, judged, warnings, worded
from tfsum.checking.judge import Judge
from tfsum.checking.opening import opening_share
from tfsum.inference.searches import (
    FLAGS,
    RANKED,
    TABLE,
    TEXTS,
    Ranked,
    Reading,
    Searches,
    row_numbers,
)
from tfsum.inference.stages import Stage
from tfsum.models.interface import Model
from tfsum.search.beam import Limits
from tfsum.settings.decoding import Decoding
from tfsum.settings.demands import Demands
from tfsum.store.calibration import Calibration
from tfsum.store.shortlist import Shortlist

_READING = Reading(FLAGS, FLAGS, FLAGS)


class Pipeline:
    """Searches a pool of summaries, searches again to meet demands, and checks them.

    Args:
        pool_size: How many summaries of each text are found and checked, up to the size of the
            beam. It is at least `decoding.n_best`, the number of results.
    """

    def __init__(
        self,
        model: Model,
        tokenizer: Tokenizer,
        shortlist: Shortlist | None,
        decoding: Decoding,
        calibration: Calibration | None = None,
        pool_size: int = 1,
        judge: Judge | None = None,
    ) -> None:
        self.judge = judge
        self._tokenizer, self._calibration, self._n_best = tokenizer, calibration, decoding.n_best
        self.pool_size = max(pool_size, decoding.n_best)
        pooled = decoding.replaced({"n_best": self.pool_size})
        self.searches = Searches(model, tokenizer, shortlist, pooled)
        self._checks = Stage(self._checked, TEXTS, RANKED, _READING, TABLE)

    def resources(self) -> list[Any]:
        """Returns the tables and variables that a SavedModel must track, besides the model's."""
        judges = self.judge.resources() if self.judge else []
        return [*self._tokenizer.resources(), *self.searches.checker.tables, *judges]

    def __call__(
        self,
        text: tf.Tensor,
        demands: Demands | None = None,
        *,
        given: Annotations | None = None,
        limits: Limits | None = None,
        checks: bool = False,
    ) -> dict[str, tf.Tensor]:
        """Returns the fields of `Result` for texts [B]. The batch must not be empty.

        Args:
            demands: Each text's demands, or None if no text has any.
            given: Parses to use in place of the annotator's.
            limits: A request's limits of the search, in place of the model's own.
            checks: Whether to add `warnings`, `confidence`, and a judge's `support` and `evidence`.
        """
        searches, options = self.searches, {"given": given, "limits": limits}
        pool, reading = searches.first(text, **options)
        unmet = tf.zeros_like(pool["summaries"])
        if demands is not None:
            unmet = searches.unmet(text, demands, pool["summaries"])
            is_open = tf.reduce_any(unmet != "", axis=1)
            is_open |= (self.pool_size > 1) & tf.reduce_any(_is_asked(demands), axis=0)
            is_open &= ~reading.is_hopeless

            def revised() -> tuple[Ranked, tf.Tensor]:
                new = searches.revised(text, demands, pool, is_open, **options)
                return new, searches.unmet(text, demands, new["summaries"])

            pool, unmet = tf.cond(tf.reduce_any(is_open), revised, lambda: (pool, unmet))
        if checks:
            pool = pool | self._checks(text, pool, reading, unmet)
        shown = pool if checks else RANKED
        best = {name: pool[name][:, : self._n_best] for name in shown}
        return best | {"cut": reading.cut, "unreadable": reading.unreadable, "unmet": unmet[:, 0]}

    def _checked(
        self, text: tf.Tensor, ranked: Ranked, reading: Reading, unmet: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the `warnings`, any `confidence`, and a judge's verdicts, each [B, n]."""
        featurizer, checker = self._tokenizer.featurizer, self.searches.checker
        summaries = ranked["summaries"]
        flat, source = tf.reshape(summaries, [-1]), row_numbers(summaries)
        least = max(LEAST_WORDS, self._calibration.least_words if self._calibration else 0)
        is_odd = is_unfamiliar(Matches.of(featurizer.split_source(text).words), featurizer, least)
        cleaned = tf.gather(checker.cleaned(text), source)
        pair = checker.cleaned(flat), cleaned
        output = judged(*pair, checker, self.judge) if self.judge else {}
        found = warnings(*pair, checker, output.get("support"))
        flags = {"cut": reading.cut, "unreadable": reading.unreadable, "unfamiliar": is_odd}
        notes = [
            tf.where(tf.gather(flag, source) & (flat != ""), kind, "")
            for kind, flag in flags.items()
        ]
        demands = worded({"unmet": find_all(tf.reshape(unmet, [-1]), ".+")})
        output["warnings"] = joined([*demands, found, *notes])
        output = {name: tf.reshape(values, tf.shape(summaries)) for name, values in output.items()}
        if self._calibration:
            opening = tf.reshape(opening_share(flat, cleaned), tf.shape(summaries))
            confidence = self._calibration.confidence(ranked["probabilities"], opening)
            output["confidence"] = tf.where(summaries == "", 0.0, confidence)
        return output


def _is_asked(demands: Demands) -> list[tf.Tensor]:
    return [demand != tf.zeros_like(demand) for demand in demands]
