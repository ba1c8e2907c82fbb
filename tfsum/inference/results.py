"""What a summarizer returns for one text."""

from typing import Any, NamedTuple

from tfsum.checking.verdicts import Verdict
from tfsum.layers.layout import MASKED


class Checked(NamedTuple):
    """A summary with its score and the results of its checks.

    Attributes:
        confidence: The ROUGE-L to expect, from 0 to 1, or None if the model was never calibrated on
            validation data.
        warnings: Each warning is its kind, followed by any words that it concerns, as in `number:
            318`.
        support: The judge's probability that the source supports it, or None if it wasn't judged.
        evidence: The sentence of the source that matches it best, or "" if it wasn't judged.
    """

    summary: str
    score: float
    confidence: float | None
    warnings: list[str]
    support: float | None
    evidence: str


class Result(NamedTuple):
    """The n-best summaries of one text, with their scores and checks.

    Attributes:
        summaries: The summaries as readers see them.
        raw: The same summaries in the training corpus's spelling.
        probabilities: The geometric mean of each summary's token probabilities.
        unfinished: Whether a limit of length broke each one off.
        unreadable: Whether many of the text's characters are unknown to the model.
        unmet: The demands that the best summary doesn't meet, separated by commas.
        warnings: Each summary's warnings as one string. This and the later fields are None unless
            checks were asked for.
        share_read: The share of the text's letters and digits that the model was given.
    """

    summaries: list[str]
    raw: list[str]
    scores: list[float]
    probabilities: list[float]
    unfinished: list[bool]
    cut: bool
    unreadable: bool = False
    unmet: str = ""
    warnings: list[str] | None = None
    share_read: float | None = None
    confidence: list[float] | None = None
    support: list[float] | None = None
    evidence: list[str] | None = None

    def checked(self, raw_output: bool) -> list[Checked]:
        """Returns the best summary, followed by the alternatives that the search found."""
        found = []
        for rank, summary in enumerate(self.raw if raw_output else self.summaries):
            if not rank or self.scores[rank] > MASKED:
                judged: list[Any] = [x[rank] for x in (self.support, self.evidence) if x]
                verdict = Verdict.of(self.warnings[rank] if self.warnings else "", *judged)
                confidence = self.confidence[rank] if self.confidence else None
                found.append(Checked(summary, self.scores[rank], confidence, **verdict._asdict()))
        return found
