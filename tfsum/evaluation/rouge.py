"""ROUGE-1, ROUGE-2 and ROUGE-L under the protocols of the literature."""

import importlib.metadata
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfrecords_tools.text.marks import marked_sentences, without_marks
from tfrecords_tools.text.stops import split_at_stops
from tfsum.evaluation.bootstrap import Estimate, estimate
from tfsum.evaluation.tokens import Tokenizer
from tfsum.settings.protocols import ROUGE_PROTOCOLS

METRICS = ("rouge1", "rouge2", "rougeL")


class Score(NamedTuple):
    """One ROUGE metric's precision, recall and F1, each from 0 to 100."""

    precision: float
    recall: float
    f1: float


class Rouge:
    """Scores with rouge-score's matching, and pools several references as ROUGE-1.5.5 does."""

    def __init__(self, protocol: str, tokenizer: str = "ascii") -> None:
        from rouge_score import rouge_scorer  # Imports NLTK, which takes a second.

        self.name = protocol
        self.protocol = ROUGE_PROTOCOLS[protocol]
        self.tokenizer = Tokenizer(tokenizer)
        self._kinds = {metric: metric for metric in METRICS}
        if self.protocol.summary_level:
            self._kinds["rougeL"] = "rougeLsum"
        self._scorer = rouge_scorer.RougeScorer(self._kinds.values(), tokenizer=self.tokenizer)

    def signature(self, references: int) -> str:
        return (
            f"rouge|protocol:{self.name}|measure:{self.protocol.measure}|"
            f"bytes:{self.protocol.byte_limit or 'all'}|refs:{references}|multi:pooled|"
            "stem:porter+irregular|"
            f"tok:{self.tokenizer.name}|rouge-score:{importlib.metadata.version('rouge-score')}"
        )

    def _cut(self, text: str) -> str:
        if self.protocol.summary_level:
            return "\n".join(sentences(text))
        return without_marks(text).encode()[: self.protocol.byte_limit].decode(errors="ignore")

    def score(self, hypothesis: str, references: Sequence[str]) -> dict[str, Score]:
        """Scores one summary. Recall is its hits in all references over their total size."""
        hypothesis, references = self._cut(hypothesis), [self._cut(text) for text in references]
        each = [self._scorer.score(reference, hypothesis) for reference in references]
        lengths = [len(self.tokenizer.tokenize(reference)) for reference in references]
        scores = {}
        for metric, kind in self._kinds.items():
            sizes = [max(length - (metric == "rouge2"), 0) for length in lengths]
            hits = sum(s[kind].recall * size for s, size in zip(each, sizes, strict=True))
            recall = 100 * hits / max(sum(sizes), 1)
            precision = 100 * statistics.fmean(s[kind].precision for s in each)
            f1 = 2 * precision * recall / (precision + recall) if hits else 0.0
            scores[metric] = Score(precision, recall, f1)
        return scores

    def line_scores(self, rows: Sequence[Sequence[str]]) -> np.ndarray:
        """Returns the precision, recall and F1 of the three metrics for each row, [lines, 9].

        Each row is a summary followed by its references. Blank references are ignored.
        """
        scores = (self.score(row[0], [r for r in row[1:] if r.strip()] or [""]) for row in rows)
        return np.array([np.ravel(list(score.values())) for score in scores])

    @staticmethod
    def named(means: np.ndarray) -> dict[str, Score]:
        """Turns the nine column means of `line_scores` into a `Score` for each metric."""
        return dict(zip(METRICS, map(Score._make, means.reshape(3, 3).tolist()), strict=True))

    def corpus_score(self, rows: Sequence[Sequence[str]]) -> dict[str, Score]:
        return self.named(self.line_scores(rows).mean(axis=0))

    def estimates(self, runs: Sequence[np.ndarray]) -> dict[str, Estimate]:
        """Estimates the protocol's measures from the `line_scores` of each run of a system."""
        return estimate(np.array(runs), lambda means: self.reported(self.named(means)))

    def reported(self, scores: dict[str, Score]) -> dict[str, float]:
        """Returns each metric's value in the measure that the protocol reports, such as F1."""
        return {metric: getattr(score, self.protocol.measure) for metric, score in scores.items()}


def sentences(text: str) -> list[str]:
    """Splits a text at marks such as `<s>`, or if it has none, at sentence-ending punctuation."""
    marked = marked_sentences(text)
    if marked != [" ".join(text.split())]:
        return marked
    return split_at_stops(marked[0])
