"""The one way from raw texts to checked summaries, for commands, Python and the export alike.

It is made of TensorFlow ops alone. In shapes, B is the texts, and n is the summaries of each.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.features.featurizer import ANNOTATIONS_SPEC
from tfrecords_tools.tokenizers.interface import Tokenizer
from tfsum.checking.familiarity import LEAST_WORDS, is_unfamiliar
from tfsum.checking.inspection import inspected, joined, worded
from tfsum.checking.judge import Judge
from tfsum.checking.matching import Matches, find_all
from tfsum.checking.opening import opening_share
from tfsum.inference.searches import DEMANDS, RANKED, TEXTS, Ranked, Searches, row_numbers
from tfsum.models.interface import Model
from tfsum.search.beam import Limits
from tfsum.settings.decoding import Decoding
from tfsum.settings.demands import Demands
from tfsum.store.calibration import Calibration
from tfsum.store.shortlist import Shortlist

_FLAGS, _TABLE = tf.TensorSpec([None], tf.bool), RANKED["summaries"]
_OPTIONS = {"given": ANNOTATIONS_SPEC, "limits": Limits(*[tf.TensorSpec([], tf.int32)] * 3)}


class Pipeline:
    """Searches a pool of summaries, searches again to meet demands, checks, and keeps the best.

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
        self._searches = Searches(model, tokenizer, shortlist, pooled)
        self.traced: dict[tuple[str, ...], Any] = {}

    def resources(self) -> list[Any]:
        """Returns the tables and variables that a SavedModel must track, besides the model's."""
        judges = self.judge.resources() if self.judge else []
        return [*self._tokenizer.resources(), *self._searches.checker.tables, *judges]

    def __call__(
        self,
        text: tf.Tensor,
        demands: Demands | None = None,
        *,
        given: Annotations | None = None,
        limits: Limits | None = None,
        checks: bool = False,
        eagerly: bool = False,
    ) -> dict[str, tf.Tensor]:
        """Returns the fields of `Result` for texts [B]. The batch must not be empty.

        Args:
            demands: Each text's demands, or None if no text has any.
            given: Parses to use in place of the annotator's.
            limits: A request's limits of the search, in place of the model's own.
            checks: Whether to add `warnings`, `confidence`, and a judge's `support` and `evidence`.
            eagerly: Whether to run without tracing, which is quicker for a few texts only.
        """
        searches, run = self._searches, functools.partial(self._run, eagerly)
        pool, cut = run(searches.first, [TEXTS], text, given=given, limits=limits)
        unmet = tf.zeros_like(pool["summaries"])
        if demands is not None:
            broken = searches.unmet.python_function if eagerly else searches.unmet
            unmet = broken(text, demands, pool["summaries"])
            is_open = tf.reduce_any(unmet != "", axis=1)
            is_open |= (self.pool_size > 1) & tf.reduce_any(_is_asked(demands), axis=0)

            def revised() -> tuple[Ranked, tf.Tensor]:
                specs, inputs = [TEXTS, DEMANDS, RANKED, _FLAGS], (text, demands, pool, is_open)
                new = run(searches.revised, specs, *inputs, given=given, limits=limits)
                return new, broken(text, demands, new["summaries"])

            pool, unmet = tf.cond(tf.reduce_any(is_open), revised, lambda: (pool, unmet))
        if checks:
            pool = pool | run(self._checks, [TEXTS, RANKED, _FLAGS, _TABLE], text, pool, cut, unmet)
        best = {name: values[:, : self._n_best] for name, values in pool.items()}
        return best | {"cut": cut, "unmet": unmet[:, 0]}

    def _run(
        self, eagerly: bool, stage: Callable[..., Any], specs: list[Any], *inputs: Any, **more: Any
    ) -> Any:
        """Runs a stage, which is traced on its first use with each set of optional inputs.

        So a process pays only for the stages that it needs, and an export holds each one once.
        """
        options = {name: value for name, value in more.items() if value is not None}
        if eagerly:
            return stage(*inputs, **options)
        signature = [specs, {name: _OPTIONS[name] for name in options}]
        key = stage.__name__, *options
        if key not in self.traced:  # Of two threads that get here at once, the first wins.
            new = tf.function(lambda a, b: stage(*a, **b), signature, autograph=False)
            self.traced.setdefault(key, new)
        return self.traced[key](list(inputs), options)

    def _checks(
        self, text: tf.Tensor, ranked: Ranked, cut: tf.Tensor, unmet: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns what `inspected` does, and `confidence` if it is calibrated, each [B, n]."""
        featurizer, summaries = self._tokenizer.featurizer, ranked["summaries"]
        flat, source = tf.reshape(summaries, [-1]), row_numbers(summaries)
        least = max(LEAST_WORDS, self._calibration.least_words if self._calibration else 0)
        is_odd = is_unfamiliar(Matches.of(featurizer.split_source(text).words), featurizer, least)
        found = inspected(flat, tf.gather(text, source), self._searches.checker, self.judge)
        notes = [
            tf.where(tf.gather(flag, source) & (flat != ""), kind, "")
            for kind, flag in (("cut", cut), ("unfamiliar", is_odd))
        ]
        demands = worded({"unmet": find_all(tf.reshape(unmet, [-1]), ".+")})
        found["warnings"] = joined([*demands, found["warnings"], *notes])
        output = {name: tf.reshape(values, tf.shape(summaries)) for name, values in found.items()}
        if self._calibration:
            opening = opening_share(flat, tf.gather(self._searches.checker.cleaned(text), source))
            opening = tf.reshape(opening, tf.shape(summaries))
            confidence = self._calibration.confidence(ranked["probabilities"], opening)
            output["confidence"] = tf.where(summaries == "", 0.0, confidence)
        return output


def _is_asked(demands: Demands) -> list[tf.Tensor]:
    return [demand != tf.zeros_like(demand) for demand in demands]
