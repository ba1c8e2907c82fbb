"""What a summarizer returns for one text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfsum.layers.layout import MASKED


class Checked(NamedTuple):
    """A summary with its score and the results of its checks.

    Attributes:
        confidence: The ROUGE-L to expect, from 0 to 1, or None if the model was never calibrated on
            validation data.
        warnings: Each warning is its kind, followed by any words that it concerns, as in `number:
            318`.
    """

    summary: str
    score: float
    confidence: float | None
    warnings: list[str]


class Result(NamedTuple):
    """The n-best summaries of one text, with their scores and checks.

    Attributes:
        summaries: The summaries as readers see them.
        raw: The same summaries in the training corpus's spelling.
        probabilities: The geometric mean of each summary's token probabilities.
        unmet: The demands that the best summary doesn't meet, separated by commas.
        warnings: Each summary's warnings as one string. Both this and `confidence` are None unless
            checks were asked for.
    """

    summaries: list[str]
    raw: list[str]
    scores: list[float]
    probabilities: list[float]
    cut: bool
    unmet: str = ""
    warnings: list[str] | None = None
    confidence: list[float] | None = None

    def checked(self, raw_output: bool) -> list[Checked]:
        """Returns the best summary, followed by the alternatives that the search found."""
        return [
            Checked(
                summary,
                score,
                self.confidence[rank] if self.confidence else None,
                list(filter(None, self.warnings[rank].split("; "))) if self.warnings else [],
            )
            for rank, (summary, score) in enumerate(
                zip(self.raw if raw_output else self.summaries, self.scores, strict=True)
            )
            if not rank or score > MASKED
        ]


def unmet_notice(numbers: Sequence[int], unit: str) -> str:
    """Returns a message that names the first few texts whose summaries miss their demands."""
    named = ", ".join(map(str, numbers[:10])) + (" and more" if len(numbers) > 10 else "")
    return f"for {len(numbers):,} {unit}(s), no summary was found that meets all demands: {named}"


def as_rows(outputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Turns named tensors, whose first axis is the texts, into a dictionary for each text.

    The dictionaries hold Python values, with bytes decoded to strings.
    """

    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(decoded, value))
        return value.decode() if isinstance(value, bytes) else value

    columns = [decoded(values.numpy().tolist()) for values in outputs.values()]
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]
