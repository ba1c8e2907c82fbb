"""Validation by greedy decoding."""

import dataclasses
import itertools

from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records.reader import DataDir
from tfsum.decoding.summarizer import Summarizer
from tfsum.evaluation.bleu import corpus_bleu
from tfsum.evaluation.rouge import Rouge
from tfsum.evaluation.tokens import choose_tokenizer
from tfsum.models.interface import Model
from tfsum.settings.decoding import Decoding
from tfsum.settings.training import Training
from tfsum.store.shortlist import Shortlist
from tfsum.training.monitor import Decoded

_SAMPLES = 5


class Validation:
    """Each call scores the model as it is then, on the first validation pairs."""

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
        self._rouge = None
        if settings.valid_protocol != "bleu":
            self._rouge = Rouge(settings.valid_protocol, choose_tokenizer(self._references))
        greedy = dataclasses.replace(decoding, beam_size=1, n_best=1)
        self._summarizer = Summarizer(model, featurizer, shortlist, greedy)

    def __call__(self) -> Decoded:
        summaries = self._summarizer.summarize(self._sources, raw_output=True)
        rows = list(zip(summaries, self._references, strict=True))
        samples = list(zip(self._sources, self._references, summaries, strict=True))[:_SAMPLES]
        if not self._rouge:
            return Decoded({"bleu": corpus_bleu(rows)}, "bleu", samples)
        return Decoded(self._rouge.reported(self._rouge.corpus_score(rows)), "rougeL", samples)
