"""sacreBLEU on detokenized text, and the compound-split BLEU of older WMT papers."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from tfrecords_tools.corpus.marks import without_marks

Rows = Sequence[Sequence[str]]  # Each a hypothesis and its references.

_RESAMPLES = 1000


class Bleu(NamedTuple):
    """Scores from 0 to 100.

    Attributes:
        margin: Half the width of the 95% bootstrap interval of `score`.
        details: The n-gram precisions and the brevity penalty.
    """

    score: float
    margin: float
    compound_split: float
    details: str
    signature: str


def _metric(**options: Any) -> Any:
    from sacrebleu.metrics import BLEU  # Takes a moment, which --help shouldn't.

    return BLEU(force=True, **options)


def _streams(rows: Rows) -> tuple[list[str], list[tuple[str | None, ...]]]:
    """A blank reference is none, unless the row has no other."""
    texts = [[without_marks(text) for text in row] for row in rows]
    references = ([t or None for t in row[1:]] if any(row[1:]) else row[1:] for row in texts)
    return [row[0] for row in texts], list(zip(*references, strict=True))


def corpus_bleu(rows: Rows) -> float:
    return _metric().corpus_score(*_streams(rows)).score


def bleu_report(rows: Rows) -> Bleu:
    metric = _metric()
    result = metric.corpus_score(*_streams(rows), n_bootstrap=_RESAMPLES)
    # Tokenized, and then each hyphen inside a word is a token of its own.
    split = [
        [re.sub(r"(\S)-(\S)", r"\1 ##AT##-##AT## \2", metric.tokenizer(text)) for text in row]
        for row in ([without_marks(text) for text in row] for row in rows)
    ]
    compound_split = _metric(tokenize="none").corpus_score(*_streams(split)).score
    signature = metric.get_signature().format()
    return Bleu(result.score, float(result._ci), compound_split, result._verbose, signature)
