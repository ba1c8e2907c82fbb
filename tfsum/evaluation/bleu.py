"""sacreBLEU on detokenized text, and the compound-split BLEU of older WMT papers."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import regex

from tfrecords_tools.text.marks import without_marks
from tfsum.evaluation.bootstrap import RESAMPLES, Estimate, estimate
from tfsum.evaluation.tokens import UNSPACED

Rows = Sequence[Sequence[str]]  # Each row is a hypothesis followed by its references.
# Of the letters. A Chinese word has two, and a name in Latin letters among them has many more.
_LEAST_UNSPACED = 0.25
_LEAST_HAN = 0.9  # Of those. Japanese is about half kana.


class Bleu(NamedTuple):
    """A corpus's BLEU scores, from 0 to 100.

    Attributes:
        margin: Half the width of the 95% bootstrap interval of `score`.
        details: The n-gram precisions and the brevity penalty.
    """

    score: float
    margin: float
    compound_split: float
    details: str
    signature: str


def _metric(rows: Rows, **options: Any) -> Any:
    from sacrebleu.metrics import BLEU  # Imported here so that --help doesn't wait for it.

    return BLEU(force=True, **{"tokenize": _tokenizer(rows), **options})


def _tokenizer(rows: Rows) -> str:
    """Returns sacreBLEU's tokenizer for the script of the references.

    Japanese and the other scripts without spaces get `char`, which needs no dictionary.
    """
    text = " ".join(reference for row in rows for reference in row[1:])
    letters, unspaced, han = (
        len(regex.findall(kind, text)) for kind in (r"\pL", f"[{UNSPACED}]", r"\p{Han}")
    )
    if unspaced <= _LEAST_UNSPACED * letters:
        return "13a"
    return "zh" if han >= _LEAST_HAN * unspaced else "char"


def _streams(rows: Rows) -> tuple[list[str], list[tuple[str | None, ...]]]:
    """Returns the hypotheses and the reference streams in the form that sacreBLEU takes.

    A blank reference counts as missing, unless its row has no other reference.
    """
    texts = [[without_marks(text) for text in row] for row in rows]
    references = ([t or None for t in row[1:]] if any(row[1:]) else row[1:] for row in texts)
    return [row[0] for row in texts], list(zip(*references, strict=True))


def corpus_bleu(rows: Rows) -> float:
    return _metric(rows).corpus_score(*_streams(rows)).score


def line_bleus(rows: Rows) -> list[float]:
    """Returns the sentence-level BLEU of each row, which has one reference."""
    metric, (hypotheses, (references,)) = _metric(rows, effective_order=True), _streams(rows)
    pairs = zip(hypotheses, references, strict=True)
    return [metric.sentence_score(ours, [theirs]).score for ours, theirs in pairs]


def bleu_estimates(runs: Sequence[Rows]) -> dict[str, Estimate]:
    """Estimates the BLEU of a system with several runs, which sacreBLEU's bootstrap can't pool."""
    metric = _metric(runs[0], effective_order=True)

    def counts(row: Sequence[str]) -> list[int]:
        (hypothesis,), references = _streams([row])
        found = metric.sentence_score(hypothesis, [r for (r,) in references if r is not None])
        return [*found.counts, *found.totals, found.sys_len, found.ref_len]

    def score(means: np.ndarray) -> dict[str, float]:
        sums = np.rint(means * len(runs[0])).astype(int).tolist()
        return {"bleu": metric.compute_bleu(sums[:4], sums[4:8], *sums[8:], "exp").score}

    return estimate(np.array([[counts(row) for row in rows] for rows in runs]), score)


def paired_bleu(rows: Rows, baseline: Rows) -> tuple[float, float]:
    """Returns the BLEU difference from a baseline, and its p by sacreBLEU's paired bootstrap."""
    from sacrebleu.significance import PairedTest

    hypotheses, references = _streams(rows)
    systems: list[Any] = [("baseline", _streams(baseline)[0]), ("system", hypotheses)]
    test = PairedTest(
        systems, {"BLEU": _metric(rows, references=references)}, None, "bs", RESAMPLES
    )
    theirs, ours = cast(list[Any], test()[1]["BLEU"])
    # sacreBLEU counts only resamples whose difference exceeds the observed one, so it would give
    # two equal systems its lowest p-value.
    return ours.score - theirs.score, 1.0 if ours.score == theirs.score else ours.p_value


def bleu_report(rows: Rows) -> Bleu:
    metric = _metric(rows)
    result = metric.corpus_score(*_streams(rows), n_bootstrap=RESAMPLES)
    # Compound splitting tokenizes a text, and then makes each hyphen inside a word its own token.
    split = [
        [re.sub(r"(\S)-(\S)", r"\1 ##AT##-##AT## \2", metric.tokenizer(text)) for text in row]
        for row in ([without_marks(text) for text in row] for row in rows)
    ]
    compound_split = _metric(rows, tokenize="none").corpus_score(*_streams(split)).score
    signature = metric.get_signature().format()
    return Bleu(result.score, float(result._ci), compound_split, result._verbose, signature)
