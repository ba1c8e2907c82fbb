"""What a summarizer returns for one text."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tfsum.layers.layout import MASKED


class Checked(NamedTuple):
    """A summary with its checks.

    Attributes:
        confidence: From 0 to 1, or None if the model was never fitted to validation data.
        warnings: Each is a kind, with any words that it concerns, as in `number: 318`.
    """

    summary: str
    score: float
    confidence: float | None
    warnings: list[str]


class Result(NamedTuple):
    """A text's n-best summaries, for readers and as the corpus spells, with what is known of them.

    Attributes:
        probabilities: The geometric mean of the probabilities of each one's tokens.
        unmet: The demands that the best one doesn't meet, with commas.
        warnings: Each one's warnings as one text. Like `confidence`, they come only with checks.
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
        """The best, and whichever others the search found."""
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
    """Names the first few texts whose summaries don't meet their demands."""
    named = ", ".join(map(str, numbers[:10])) + (" and more" if len(numbers) > 10 else "")
    return f"for {len(numbers):,} {unit}(s), no summary was found that meets all demands: {named}"


def as_rows(outputs: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Turns tensors that have B texts on their first axis into Python's values for each text."""

    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(decoded, value))
        return value.decode() if isinstance(value, bytes) else value

    columns = [decoded(values.numpy().tolist()) for values in outputs.values()]
    return [dict(zip(outputs, row, strict=True)) for row in zip(*columns, strict=True)]
