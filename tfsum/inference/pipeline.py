"""The one way from raw texts to checked summaries, for commands, Python and the export alike.

It is made of TensorFlow ops alone. In shapes, B is the texts, and n is the summaries of each.
"""

import functools
from typing import Any

import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.text.tracing import TracedOnce
from tfrecords_tools.tokenizers.interface import Tokenizer
from tfsum.checking.familiarity import LEAST_WORDS, is_unfamiliar
from tfsum.checking.inspection import inspected, joined, worded
from tfsum.checking.judge import Judge
from tfsum.checking.opening import opening_share
from tfsum.inference.by_sentence import Sentences
from tfsum.inference.searches import Ranked, Reading, Searches, row_numbers
from tfsum.models.interface import Model
from tfsum.search.beam import Limits
from tfsum.settings.decoding import Decoding
from tfsum.settings.demands import Demands
from tfsum.store.calibration import Calibration
from tfsum.store.shortlist import Shortlist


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
        self._by_sentence = decoding.by_sentence
        self.pool_size = max(pool_size, decoding.n_best)
        pooled = decoding.replaced({"n_best": self.pool_size})
        self.searches = Searches(model, tokenizer, shortlist, pooled)
        self._checks = TracedOnce(self._checked)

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
            checks: Whether to add the results of the checks, and of any judge.
        """
        if self._by_sentence and given is None:  # A given parse is of the whole text.
            parts = Sentences(text, self._tokenizer.featurizer)
            theirs = demands and parts.demands(demands)
            found = self._searched(parts.texts, theirs, given=None, limits=limits)
            pool, reading = parts.joined(*found)
        else:
            pool, reading = self._searched(text, demands, given=given, limits=limits)
        unmet, checked = tf.zeros_like(pool["summaries"]), {}
        if demands is not None:
            unmet = self.searches.unmet(text, demands, pool["summaries"])
        if checks:
            each, checked["share_read"] = self._checks(text, pool, reading, unmet)
            pool = pool | each
        best = {name: values[:, : self._n_best] for name, values in pool.items()}
        flags = {"cut": reading.cut, "unreadable": reading.unreadable, "unmet": unmet[:, 0]}
        return best | flags | checked

    def _searched(
        self, text: tf.Tensor, demands: Demands | None, **options: Any
    ) -> tuple[Ranked, Reading]:
        searches = self.searches
        pool, reading = searches.first(text, **options)
        if demands is None:
            return pool, reading
        is_open = tf.reduce_any(searches.unmet(text, demands, pool["summaries"]) != "", axis=1)
        is_open |= (self.pool_size > 1) & tf.reduce_any(_is_asked(demands), axis=0)
        is_open &= ~reading.is_hopeless
        revised = functools.partial(searches.revised, text, demands, pool, is_open, **options)
        return tf.cond(tf.reduce_any(is_open), revised, lambda: pool), reading

    def _checked(
        self, text: tf.Tensor, ranked: Ranked, reading: Reading, unmet: tf.Tensor
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """Returns the checks' results, each [B, n], and the share [B] of a text that was read."""
        featurizer, checker = self._tokenizer.featurizer, self.searches.checker
        summaries, words = ranked["summaries"], featurizer.split_source(text)
        flat, source = tf.reshape(summaries, [-1]), row_numbers(summaries)
        least = max(LEAST_WORDS, self._calibration.least_words if self._calibration else 0)
        is_odd = is_unfamiliar(Matches.of(words.words), featurizer, least)
        whole = checker.cleaned(text)
        cleaned = tf.gather(whole, source)
        output = inspected(checker.cleaned(flat), cleaned, checker, self.judge)
        of_texts = {"cut": reading.cut, "unreadable": reading.unreadable, "unfamiliar": is_odd}
        flags = {"unfinished": tf.reshape(ranked["unfinished"], [-1])}
        flags |= {kind: tf.gather(flag, source) for kind, flag in of_texts.items()}
        notes = [tf.where(flag & (flat != ""), kind, "") for kind, flag in flags.items()]
        demands = worded({"unmet": find_all(tf.reshape(unmet, [-1]), ".+")})
        output["warnings"] = joined([*demands, output["warnings"], *notes])
        output = {name: tf.reshape(values, tf.shape(summaries)) for name, values in output.items()}
        if self._calibration:
            opening = tf.reshape(opening_share(flat, cleaned), tf.shape(summaries))
            confidence = self._calibration.confidence(ranked["probabilities"], opening)
            output["confidence"] = tf.where(summaries == "", 0.0, confidence)
        read, total = map(_letters, (Matches.of(words.surface).joined(""), whole))
        return output, tf.where(read < total, read / total, 1.0)


def _letters(text: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.length(rewrite(text, [(r"[^\pL\pN]+", "")])), tf.float32)


def _is_asked(demands: Demands) -> list[tf.Tensor]:
    return [demand != tf.zeros_like(demand) for demand in demands]
