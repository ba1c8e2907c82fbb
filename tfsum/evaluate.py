"""Scores summaries against references with ROUGE."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, required, setting
from tfrecords_tools.corpus.lines import read_aligned
from tfsum.evaluation.rouge import PROTOCOLS, Rouge


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """Scoring."""

    hypotheses: Path = required("the summaries, one a line")
    references: str = required("files of references, line for line, separated by commas")
    protocol: str = setting(
        "gigaword", "full-length F1, or for duc recall at 75 bytes", choices=tuple(PROTOCOLS)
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
    rouge = Rouge(options.protocol)
    if unscorable := sum(not any(map(rouge.tokenize, row[1:])) for row in rows):
        warn(
            f"{unscorable:,} of {len(rows):,} lines score 0, as their references have no a-z or "
            "0-9, which is all that ROUGE reads"
        )
    scores = rouge.corpus_score(rows)
    signature = rouge.signature(len(names))
    mean_words = sum(len(row[0].split()) for row in rows) / len(rows)
    if options.json:
        facts = {"lines": len(rows), "mean_words": round(mean_words, 2), "signature": signature}
        print(json.dumps({m: round(s, 4) for m, s in rouge.reported(scores).items()} | facts))
        return
    for metric, reported in rouge.reported(scores).items():
        precision, recall, f1 = scores[metric]
        print(
            f"ROUGE-{metric[-1]} {reported:6.2f}   "
            f"(precision {precision:.2f}, recall {recall:.2f}, F1 {f1:.2f})"
        )
    print(f"{len(rows):,} lines, {mean_words:.1f} words on average\n{signature}")


if __name__ == "__main__":
    command.run(main)
