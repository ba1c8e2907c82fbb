"""Validation by greedy decoding."""

import dataclasses
import itertools

from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records.reader import DataDir
from tfsum.decoding.summarizer import Summarizer
from tfsum.evaluation.bleu import corpus_bleu
from tfsum.evaluation.rouge import Rouge
from tfsum.models.transformer import Transformer
from tfsum.settings.decoding import Decoding
from tfsum.settings.training import Training
from tfsum.training.monitor import Decoded

_SAMPLES = 5
_MAX_BATCH = 256


class Validation:
    """Each call scores the model as it is then, on the first validation pairs."""

    def __init__(
        self, model: Transformer, data: DataDir, decoding: Decoding, settings: Training
    ) -> None:
        pairs = list(itertools.islice(data.pairs("valid"), settings.valid_examples))
        self._sources, self._references = zip(*pairs, strict=True)
        self._protocol = settings.valid_protocol
        greedy = dataclasses.replace(decoding, beam_size=1)
        self._summarizer = Summarizer(model, Featurizer.read(data.path), greedy)
        # A batch lasts as long as its most long-winded summary, so few large ones are quicker.
        words = sum(len(source.split()) for source in self._sources)
        self._batch_size = min(_MAX_BATCH, 1 + 4 * settings.batch_tokens * len(pairs) // words)

    def __call__(self) -> Decoded:
        summaries = self._summarizer.summarize(
            self._sources, batch_size=self._batch_size, raw_output=True
        )
        rows = list(zip(summaries, self._references, strict=True))
        samples = list(zip(self._sources, self._references, summaries, strict=True))[:_SAMPLES]
        if self._protocol == "bleu":
            return Decoded({"bleu": corpus_bleu(rows)}, "bleu", samples)
        rouge = Rouge(self._protocol)
        return Decoded(rouge.reported(rouge.corpus_score(rows)), "rougeL", samples)
