"""Validation by decoding, with the search that the model will be used with."""

import dataclasses
import itertools

import tensorflow as tf

from tfrecords_tools.base.errors import warn
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records.reader import DataDir
from tfrecords_tools.text.marks import without_marks
from tfsum.checking.opening import opening_share
from tfsum.evaluation.bleu import corpus_bleu
from tfsum.evaluation.first_words import first_words
from tfsum.evaluation.rouge import Rouge
from tfsum.evaluation.tokens import choose_tokenizer
from tfsum.inference.summarizer import Summarizer
from tfsum.models.interface import Model
from tfsum.settings.decoding import BATCH_SIZE, Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.pretrained import PretrainedSettings
from tfsum.settings.training import Training
from tfsum.store.calibration import Calibration
from tfsum.store.shortlist import Shortlist
from tfsum.training.monitor import Decoded

_SAMPLES = 5
_DECISIVE = "rougeL"


class Validation:
    """Each call decodes and scores the first validation pairs with the current weights."""

    def __init__(
        self,
        model: Model,
        featurizer: Featurizer,
        data: DataDir,
        shortlist: Shortlist,
        decoding: Decoding,
        settings: Training,
    ) -> None:
        pairs = list(itertools.islice(data.pairs("valid"), settings.valid_examples))
        self._sources, self._references = zip(*pairs, strict=True)
        self._rouge, self._baseline = None, {}
        if settings.valid_protocol != "bleu":
            self._rouge = Rouge(settings.valid_protocol, choose_tokenizer(self._references))
            copied = first_words(self._sources, self._references)
            rows = list(zip(copied, self._references, strict=True))
            self._baseline = self._rouge.reported(self._rouge.corpus_score(rows))
        search = dataclasses.replace(decoding, n_best=1)
        self._summarizer = Summarizer(model, featurizer, shortlist, search)

    def __call__(self) -> Decoded:
        results = list(self._summarizer.results(self._summarizer.items(self._sources), BATCH_SIZE))
        summaries = [result.raw[0] for result in results]
        rows = list(zip(summaries, self._references, strict=True))
        samples = list(zip(self._sources, self._references, summaries, strict=True))[:_SAMPLES]
        if not self._rouge:
            return Decoded({"bleu": corpus_bleu(rows)}, "bleu", samples, {}, None)
        each = self._rouge.line_scores(rows)
        printed = tf.constant([result.summaries[0] for result in results])
        sources = tf.constant([without_marks(source) for source in self._sources])
        calibration = Calibration.fit(
            [result.probabilities[0] for result in results],
            opening_share(printed, sources).numpy(),
            [self._rouge.named(line)[_DECISIVE].f1 / 100 for line in each],
            [len(source.split()) for source in self._sources],
        )
        scores = self._rouge.reported(self._rouge.named(each.mean(axis=0)))
        return Decoded(scores, _DECISIVE, samples, self._baseline, calibration)

    def warn_unless_beaten(self, best_score: float | None, model: ModelSettings) -> None:
        """Warns unless the best validation score beats copying each source's first words."""
        if best_score is None or best_score > self._baseline.get(_DECISIVE, -1):
            return
        advice = "start from a pretrained model with --flagfile configs/pretrained.flags"
        if isinstance(model, PretrainedSettings):
            advice = "check that each target belongs to its source"
        warn(
            "this model is no better than copying each source's first words: its best validation "
            f"ROUGE-L is {best_score:.2f}, and copying scores {self._baseline[_DECISIVE]:.2f}. Add "
            f"pairs, train for longer, or {advice}"
        )
