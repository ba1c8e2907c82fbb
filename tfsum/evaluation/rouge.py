"""ROUGE-1, ROUGE-2 and ROUGE-L under the protocols of the literature."""

import functools
import importlib.metadata
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from tfrecords_tools.corpus.marks import without_marks
from tfsum.evaluation.sentences import sentences
from tfsum.settings.protocols import ROUGE_PROTOCOLS

METRICS = ("rouge1", "rouge2", "rougeL")


class Score(NamedTuple):
    """Each from 0 to 100."""

    precision: float
    recall: float
    f1: float


class Rouge:
    """rouge-score's matching, with references pooled as ROUGE-1.5.5 pools them."""

    def __init__(self, protocol: str) -> None:
        from rouge_score import rouge_scorer, tokenizers  # Imports NLTK, which takes a second.

        self.name = protocol
        self.protocol = ROUGE_PROTOCOLS[protocol]
        # The scorer would stem each text again for every reference.
        stemming = tokenizers.DefaultTokenizer(True)
        self.tokenize = functools.lru_cache(16)(lambda text: stemming.tokenize(without_marks(text)))
        self._kinds = {metric: metric for metric in METRICS}
        if self.protocol.summary_level:
            self._kinds["rougeL"] = "rougeLsum"
        self._scorer = rouge_scorer.RougeScorer(self._kinds.values(), tokenizer=self)

    def signature(self, references: int) -> str:
        return (
            f"rouge|protocol:{self.name}|measure:{self.protocol.measure}|"
            f"bytes:{self.protocol.byte_limit or 'all'}|refs:{references}|multi:pooled|stem:porter|"
            f"rouge-score:{importlib.metadata.version('rouge-score')}"
        )

    def _cut(self, text: str) -> str:
        if self.protocol.summary_level:
            return "\n".join(sentences(text))
        return without_marks(text).encode()[: self.protocol.byte_limit].decode(errors="ignore")

    def score(self, hypothesis: str, references: Sequence[str]) -> dict[str, Score]:
        """Scores one summary: its hits in all references over the size of all references."""
        hypothesis, references = self._cut(hypothesis), [self._cut(text) for text in references]
        each = [self._scorer.score(reference, hypothesis) for reference in references]
        lengths = [len(self.tokenize(reference)) for reference in references]
        scores = {}
        for metric, kind in self._kinds.items():
            sizes = [max(length - (metric == "rouge2"), 0) for length in lengths]
            hits = sum(s[kind].recall * size for s, size in zip(each, sizes, strict=True))
            recall = 100 * hits / max(sum(sizes), 1)
            precision = 100 * statistics.fmean(s[kind].precision for s in each)
            f1 = 2 * precision * recall / (precision + recall) if hits else 0.0
            scores[metric] = Score(precision, recall, f1)
        return scores

    def corpus_score(self, rows: Sequence[Sequence[str]]) -> dict[str, Score]:
        """Averages over rows of a summary and its references. A blank reference is none."""
        scores = [self.score(row[0], [r for r in row[1:] if r.strip()] or [""]) for row in rows]
        return {
            metric: Score(*map(statistics.fmean, zip(*(s[metric] for s in scores), strict=True)))
            for metric in METRICS
        }

    def reported(self, scores: dict[str, Score]) -> dict[str, float]:
        """The protocol's own measure of each metric."""
        return {metric: getattr(score, self.protocol.measure) for metric, score in scores.items()}
