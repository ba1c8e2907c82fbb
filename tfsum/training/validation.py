"""Validation by cross-entropy, and by decoding with the search that the model will be used with."""

import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import warn
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records.reader import DataDir
from tfrecords_tools.text.marks import without_marks
from tfsum.checking.opening import opening_share
from tfsum.evaluation.bleu import corpus_bleu, line_bleus
from tfsum.evaluation.bootstrap import is_gain
from tfsum.evaluation.first_words import first_words
from tfsum.evaluation.rouge import Rouge
from tfsum.evaluation.tokens import choose_tokenizer
from tfsum.inference.results import Result
from tfsum.inference.summarizer import Summarizer
from tfsum.models.interface import Model
from tfsum.settings.decoding import BATCH_SIZE, Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.pretrained import PretrainedSettings
from tfsum.settings.training import Training
from tfsum.store.calibration import Calibration
from tfsum.store.checkpoints import broken_weights
from tfsum.store.shortlist import Shortlist
from tfsum.store.validation_plan import ValidationPlan
from tfsum.training.batching import Batches
from tfsum.training.loss import summed_cross_entropy

_SAMPLES = 5
_FEWEST_PAIRS = 24  # These are summarized however long it takes, and suffice for a calibration.
_PART = 8
_ENOUGH_PAIRS = 100  # The ROUGE of fewer is too uncertain to choose the best weights by itself.
_CROSS_ENTROPY_SHARE = 0.05  # Of a validation's time. The rest is for the search.
_TITLES = {"rougeL": "ROUGE-L", "bleu": "BLEU"}


class Validated(NamedTuple):
    """The result of one validation.

    Attributes:
        scores: The summaries' scores, by name.
        score: The one of them that chooses the best weights.
        lines: That score for each pair.
        doubt: How far `score` may be from another, and still count as equal to it.
        samples: A few examples, each a source, its reference and its summary.
        baseline: The same scores for copying each source's first words. It is empty under BLEU.
        calibration: The confidence calibration to store with the weights if they are the best.
    """

    cross_entropy: float
    scores: dict[str, float]
    score: float
    lines: list[float]
    doubt: float
    samples: Sequence[tuple[str, str, str]]
    baseline: dict[str, float]
    calibration: Calibration | None

    def beats(self, score: float, cross_entropy: float) -> bool:
        """The higher score wins. Between equal scores, the lower cross-entropy does."""
        if abs(self.score - score) > self.doubt:
            return self.score > score
        return self.cross_entropy < cross_entropy

    def beats_start(self, score: float, lines: list[float] | None) -> bool:
        """Returns whether these weights beat those that the run began with, beyond chance.

        Where the start's `lines` aren't of the same pairs, its `score` stands for each.
        """
        theirs = lines if lines and len(lines) == len(self.lines) else score
        return self.score > score and is_gain(np.subtract(self.lines, theirs))


class Validation:
    """Each call measures the current weights on the same validation pairs.

    Under a time limit, the first call settles how many pairs there is time for.

    Attributes:
        plan: What the calls so far have settled, including those of a run that is resumed.
    """

    def __init__(
        self,
        model: Model,
        featurizer: Featurizer,
        data: DataDir,
        shortlist: Shortlist,
        decoding: Decoding,
        settings: Training,
        plan: ValidationPlan,
    ) -> None:
        self.plan = plan
        self._pairs = list(itertools.islice(data.pairs("valid"), settings.valid_examples))
        self._rouge, self._decisive = None, "bleu"
        if settings.valid_protocol != "bleu":
            tokenizer = choose_tokenizer([reference for _, reference in self._pairs])
            self._rouge, self._decisive = Rouge(settings.valid_protocol, tokenizer), "rougeL"
        batches = Batches(data, "valid", model, settings.batch_tokens)
        self._batches = batches.epoch()
        measure = functools.partial(summed_cross_entropy, model)
        self._sums = tf.function(measure, input_signature=[batches.spec], autograph=False)
        search = dataclasses.replace(decoding, n_best=1)
        self._summarizer = Summarizer(model, featurizer, shortlist, search)

    def __call__(self, step: int, seconds: float) -> Validated:
        """Validates the weights of `step`. The first call settles on what takes about `seconds`."""
        began = time.monotonic()
        if self.plan.seconds:
            seconds = math.inf
        cross_entropy = self._cross_entropy(began + _CROSS_ENTROPY_SHARE * seconds)
        if not math.isfinite(cross_entropy):
            raise broken_weights(step)
        results, tracing = self._results((1 - _CROSS_ENTROPY_SHARE) * seconds)
        validated = self._scored(results, cross_entropy)
        self.plan = self.plan._replace(seconds=time.monotonic() - began - tracing)
        if not step:
            start = {"cross_entropy": cross_entropy, **validated.scores}
            self.plan = self.plan._replace(start=start, start_lines=validated.lines)
        return validated

    def _cross_entropy(self, deadline: float) -> float:
        sums = np.zeros(2)
        for count, batch in enumerate(itertools.islice(self._batches, self.plan.batches), 1):
            sums += self._sums(batch)
            if time.monotonic() > deadline:
                self.plan = self.plan._replace(batches=count)
                break
        return float(sums[0] / sums[1])

    def _results(self, seconds: float) -> tuple[list[Result], float]:
        """Summarizes as many pairs as fit in `seconds`, and returns the time that tracing added.

        Tracing a large model takes longer than dozens of pairs do, but only once. So the first
        pairs go in small parts, and the quickest part gives the pace.
        """
        items = list(self._summarizer.items(source for source, _ in self._pairs[: self.plan.pairs]))
        if seconds == math.inf:
            return list(self._summarizer.results(items, BATCH_SIZE)), 0.0
        results: list[Result] = []
        count, pace, began = _PART, math.inf, time.monotonic()
        while count >= _PART and (part := items[len(results) : len(results) + count]):
            before = time.monotonic()
            results += next(self._summarizer.in_blocks([part], BATCH_SIZE, checks=False))
            pace = min(pace, (time.monotonic() - before) / len(part))
            if len(results) >= _FEWEST_PAIRS:
                count = int(min(seconds / pace - len(results), 4 * len(results)))
        if len(results) < len(items):
            self.plan = self.plan._replace(pairs=len(results))
        return results, time.monotonic() - began - pace * len(results)

    def _scored(self, results: list[Result], cross_entropy: float) -> Validated:
        sources, references = zip(*self._pairs[: len(results)], strict=True)
        summaries = [result.raw[0] for result in results]
        rows = list(zip(summaries, references, strict=True))
        samples = list(zip(sources, references, summaries, strict=True))[:_SAMPLES]
        if not self._rouge:
            bleu, lines = corpus_bleu(rows), line_bleus(rows)
            return Validated(cross_entropy, {"bleu": bleu}, bleu, lines, 0, samples, {}, None)
        each = self._rouge.line_scores(rows)
        named = [self._rouge.named(line) for line in each]
        printed = tf.constant([result.summaries[0] for result in results])
        calibration = Calibration.fit(
            [result.probabilities[0] for result in results],
            opening_share(printed, tf.constant(list(map(without_marks, sources)))).numpy(),
            [line[self._decisive].f1 / 100 for line in named],
            [len(source.split()) for source in sources],
        )
        lines = [float(self._rouge.reported(line)[self._decisive]) for line in named]
        doubt = float(np.std(lines)) / len(rows) ** 0.5 if len(rows) < _ENOUGH_PAIRS else 0
        scores = self._rouge.reported(self._rouge.named(each.mean(axis=0)))
        score, baseline = scores[self._decisive], self._copying
        return Validated(cross_entropy, scores, score, lines, doubt, samples, baseline, calibration)

    @functools.cached_property
    def _copying(self) -> dict[str, float]:
        """The scores of each source's first words, on the pairs that are summarized."""
        if not self._rouge:
            return {}
        sources, references = zip(*self._pairs[: self.plan.pairs], strict=True)
        rows = list(zip(first_words(sources, references), references, strict=True))
        return self._rouge.reported(self._rouge.corpus_score(rows))

    def gain(self, step: float, score: float, cross_entropy: float) -> str:
        """Says how the best weights, of `step`, compare with the start, if that was scored."""
        start, pairs = self.plan.start or {}, len(self._pairs[: self.plan.pairs])
        if self._decisive not in start:
            return ""
        title, before = _TITLES[self._decisive], start[self._decisive]
        if not step:
            return (
                f"Training gained nothing: it did not beat the starting weights' {title} of "
                f"{before:.2f} on {pairs:,} validation pairs beyond chance, so the model keeps "
                "those weights. --checkpoint=latest gives the trained ones."
            )
        caution = " That is a small sample." if pairs < _ENOUGH_PAIRS else ""
        return (
            f"Training took the validation cross-entropy from {start['cross_entropy']:.3f} to "
            f"{cross_entropy:.3f}, and the {title} of {pairs:,} pairs from {before:.2f} to "
            f"{score:.2f} ({score - before:+.2f}).{caution}"
        )

    def warn_unless_beaten(self, best_score: float, model: ModelSettings) -> None:
        """Warns unless the best validation score beats copying each source's first words."""
        copying = self._copying.get(self._decisive, -1)
        if not 0 <= best_score <= copying:
            return
        advice = "start from a pretrained model with --flagfile configs/pretrained.flags"
        if isinstance(model, PretrainedSettings):
            advice = "check that each target belongs to its source"
        warn(
            "this model is no better than copying each source's first words: its best validation "
            f"ROUGE-L is {best_score:.2f}, and copying scores {copying:.2f}. Add pairs, train for "
            f"longer, or {advice}"
        )
