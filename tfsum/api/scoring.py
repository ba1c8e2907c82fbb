"""Scores summaries with ROUGE, or translations with BLEU, against references."""

import dataclasses
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.settings import Given, Settings, setting
from tfrecords_tools.text.marks import without_marks
from tfsum.api.checking import open_inspector
from tfsum.evaluation.bleu import Rows, bleu_report, paired_bleu
from tfsum.evaluation.bootstrap import stated_p
from tfsum.evaluation.first_words import first_words
from tfsum.evaluation.inputs import Inputs
from tfsum.evaluation.rouge import Rouge
from tfsum.evaluation.tokens import choose_tokenizer, unknown_words
from tfsum.settings.device import Computing
from tfsum.settings.judging import Judging
from tfsum.settings.protocols import Scoring

# A report holds the scores by their JSON names, the same scores as lines of text, and a signature.
_Report = tuple[dict[str, Any], list[str], str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Printing(Settings):
    """Output."""

    json: bool = setting(False, "Prints the scores as one JSON object.")


CLASSES = [Inputs, Scoring, Judging, Printing]


class Scores(NamedTuple):
    """The scores as a dictionary, and as the text that the command prints."""

    facts: dict[str, Any]
    text: str


def score(given: Given) -> Scores:
    inputs, scoring = given.settings(Inputs), given.settings(Scoring)
    texts, judge = inputs.read(), given.settings(Judging).name()
    if judge and (not texts.sources or scoring.protocol == "bleu"):
        raise InputError("--judge is for summaries, and needs --sources or --source_column")

    def with_references(hypotheses: list[str] | None) -> Rows:
        return list(zip(hypotheses, *texts.references, strict=True)) if hypotheses else []

    rows, baseline = with_references(texts.hypotheses), with_references(texts.baseline)
    if scoring.protocol == "bleu":
        facts, lines, signature = _bleu(rows, baseline)
    else:
        copied = texts.sources and first_words(texts.sources, texts.references[0])
        facts, lines, signature = _rouge(scoring, rows, baseline, with_references(copied))
    if texts.sources and scoring.protocol != "bleu":
        from tfsum.checking.verdicts import supported_share, warning_shares  # Imports TensorFlow.

        pairs = zip(texts.hypotheses, texts.sources, strict=True)
        found = list(open_inspector(judge, given.settings(Judging).threshold(), Computing())(pairs))
        if judge:
            facts["supported"] = supported = supported_share(found)
            stated = "not checked" if supported is None else f"{supported:.1%}"
            lines.append(f"Summaries that the judge finds supported: {stated}")
        facts["warnings"] = warning_shares(found)
        each = (
            f"{kind} not checked" if share is None else f"{kind} {share:.1%}"
            for kind, share in facts["warnings"].items()
        )
        lines.append(f"Summaries with a warning: {', '.join(each)}")
    mean_words = sum(len(without_marks(row[0]).split()) for row in rows) / len(rows)
    unknown = sum(unknown_words(row[0]) for row in rows)
    facts.update(lines=len(rows), mean_words=round(mean_words, 2), unknown_words=unknown)
    facts = {**_rounded(facts), "signature": signature}
    size = f"{len(rows):,} lines, {mean_words:.1f} words on average, {unknown:,} unknown words"
    return Scores(facts, "\n".join([*lines, size, signature]))


def _rounded(facts: Any) -> Any:
    if isinstance(facts, dict):
        return {name: _rounded(value) for name, value in facts.items()}
    if isinstance(facts, tuple):
        return [_rounded(value) for value in facts]
    return None if facts is None else round(facts, 4)


def _rouge(scoring: Scoring, rows: Rows, baseline: Rows, copied: Rows) -> _Report:
    references = (text for row in rows for text in row[1:])
    rouge = Rouge(scoring.protocol, choose_tokenizer(references, scoring.tokenizer))
    if unscorable := sum(not any(map(rouge.tokenizer.tokenize, row[1:])) for row in rows):
        warn(
            f"{unscorable:,} of {len(rows):,} lines score 0, as their references have no letter or "
            f"digit that the {rouge.tokenizer.name} tokenizer reads"
        )
    each = rouge.line_scores(rows)
    estimates = rouge.estimates([each])
    facts: dict[str, Any] = {}
    lines = []
    for metric, (precision, recall, f1) in rouge.named(each.mean(axis=0)).items():
        value, (low, high) = estimates[metric].value, estimates[metric].interval
        facts.update({metric: value, f"{metric}_interval": (low, high)})
        lines.append(
            f"ROUGE-{metric[-1]} {value:6.2f}   (95%: {low:.2f} to {high:.2f})   "
            f"precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f}"
        )
    for metric, theirs in (
        rouge.estimates([rouge.line_scores(baseline)]).items() if baseline else ()
    ):
        gain = estimates[metric].minus(theirs)
        low, high = gain.interval
        paired = {"difference": gain.value, "interval": (low, high), "p": gain.p}
        facts.setdefault("against_baseline", {})[metric] = paired
        lines.append(
            f"ROUGE-{metric[-1]} {gain.value:+6.2f}   (95%: {low:+.2f} to {high:+.2f})   "
            f"against the baseline, p {stated_p(gain.p)}"
        )
    if copied:
        facts["first_words"] = rouge.reported(rouge.corpus_score(copied))
        scores = " / ".join(f"{score:.2f}" for score in facts["first_words"].values())
        lines.append(f"Copying each source's first words scores {scores}")
    return facts, lines, rouge.signature(len(rows[0]) - 1)


def _bleu(rows: Rows, baseline: Rows) -> _Report:
    if 2 * sum(row[0].rstrip().endswith(" .") for row in rows) > len(rows):
        warn("the hypotheses look tokenized, so this BLEU can't be compared with published ones")
    bleu = bleu_report(rows)
    facts: dict[str, Any] = {
        "bleu": bleu.score,
        "bleu_margin": bleu.margin,
        "compound_split_bleu": bleu.compound_split,
    }
    lines = [
        f"sacreBLEU {bleu.score:.2f} ± {bleu.margin:.2f} (95%)   {bleu.details}",
        f"compound-split BLEU {bleu.compound_split:.2f}   (to compare with papers that use it)",
    ]
    if baseline:
        gain, p = paired_bleu(rows, baseline)
        facts["against_baseline"] = {"bleu": {"difference": gain, "p": p}}
        lines.append(f"sacreBLEU {gain:+.2f} against the baseline, p {stated_p(p)}")
    return facts, lines, bleu.signature
