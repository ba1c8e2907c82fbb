"""Scores summaries with ROUGE, or translations with BLEU, against references."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, required, setting
from tfrecords_tools.corpus.lines import read_aligned
from tfrecords_tools.corpus.marks import without_marks
from tfsum.evaluation.bleu import Rows, bleu_report
from tfsum.evaluation.rouge import Rouge
from tfsum.settings.protocols import PROTOCOLS

# The scores by their names in JSON, the same as lines for people, and the signature.
_Report = tuple[dict[str, float], list[str], str]


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """Scoring."""

    hypotheses: Path = required("the summaries or translations, one a line")
    references: str = required("files of references, line for line, separated by commas")
    protocol: str = setting(
        "gigaword",
        "ROUGE F1; recall at 75 bytes; F1 with summary-level ROUGE-L; or sacreBLEU",
        choices=PROTOCOLS,
    )
    encoding: str = setting("utf-8", "the files' text encoding")
    json: bool = setting(False, "print one JSON object")


def main(argv: Sequence[str]) -> None:
    options = Flags(argv, "tfsum.evaluate", __doc__, [_Options]).settings(_Options)
    names = [name.strip() for name in options.references.split(",") if name.strip()]
    paths = [options.hypotheses, *(Path(name).expanduser() for name in names)]
    aligned = read_aligned(paths, options.encoding)
    rows = [row for row in aligned if any(text.strip() for text in row)]
    if not any(text.strip() for row in rows for text in row[1:]):
        raise InputError(f"--references={options.references}: there is no reference to score by")
    is_bleu = options.protocol == "bleu"
    scores, lines, signature = _bleu(rows) if is_bleu else _rouge(rows, options.protocol)
    mean_words = sum(len(without_marks(row[0]).split()) for row in rows) / len(rows)
    if options.json:
        facts: dict[str, Any] = {name: round(score, 4) for name, score in scores.items()}
        facts.update(lines=len(rows), mean_words=round(mean_words, 2), signature=signature)
        print(json.dumps(facts))
    else:
        size = f"{len(rows):,} lines, {mean_words:.1f} words on average"
        print(*lines, size, signature, sep="\n")


def _rouge(rows: Rows, protocol: str) -> _Report:
    rouge = Rouge(protocol)
    if unscorable := sum(not any(map(rouge.tokenize, row[1:])) for row in rows):
        warn(
            f"{unscorable:,} of {len(rows):,} lines score 0, as their references have no a-z or "
            "0-9, which is all that ROUGE reads"
        )
    scores = rouge.corpus_score(rows)
    reported = rouge.reported(scores)
    lines = [
        f"ROUGE-{metric[-1]} {reported[metric]:6.2f}   "
        f"(precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f})"
        for metric, (precision, recall, f1) in scores.items()
    ]
    return reported, lines, rouge.signature(len(rows[0]) - 1)


def _bleu(rows: Rows) -> _Report:
    if 2 * sum(row[0].rstrip().endswith(" .") for row in rows) > len(rows):
        warn("the hypotheses look tokenized, so this BLEU can't be compared with published ones")
    bleu = bleu_report(rows)
    scores = {
        "bleu": bleu.score,
        "bleu_margin": bleu.margin,
        "compound_split_bleu": bleu.compound_split,
    }
    lines = [
        f"sacreBLEU {bleu.score:.2f} ± {bleu.margin:.2f} (95%)   {bleu.details}",
        f"compound-split BLEU {bleu.compound_split:.2f}   (to compare with papers that use it)",
    ]
    return scores, lines, bleu.signature


if __name__ == "__main__":
    command.run(main)
