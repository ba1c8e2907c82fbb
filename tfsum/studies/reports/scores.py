"""Every system's scores on a test set, beside a baseline that copies the first words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tables.lines import read_lines
from tfrecords_tools.text.marks import without_marks
from tfrecords_tools.text.markup import without_markup
from tfsum.evaluation.bleu import bleu_estimates
from tfsum.evaluation.bootstrap import Estimate
from tfsum.evaluation.rouge import Rouge, sentences
from tfsum.evaluation.tokens import choose_tokenizer
from tfsum.settings.held_out import HeldOut
from tfsum.studies.reports.systems import Run, System

_FIRST_CHARACTERS, _FIRST_SENTENCES = 75, 3


class Scored(NamedTuple):
    """One system's scores on a test set.

    If the protocol cuts the texts, `full_length` has the ROUGE F1 of the uncut texts.
    """

    system: System
    estimates: dict[str, Estimate]
    full_length: dict[str, Estimate]
    mean_words: float


def summaries(run: Run, test_set: HeldOut) -> list[str]:
    path = test_set.output(run.folder)
    found = list(read_lines(path))
    if len(found) < len(test_set.rows) or any(found[len(test_set.rows) :]):
        raise InputError(f"{path} has {len(found):,} lines, but its texts {len(test_set.rows):,}")
    return found[: len(test_set.rows)]


def score_systems(systems: Sequence[System], test_set: HeldOut) -> list[Scored]:
    """Scores each system, and last the baseline that copies the source, which has no runs."""
    scored = [_score(s, [summaries(run, test_set) for run in s.runs], test_set) for s in systems]
    name, copies = _first_words([row[0] for row in test_set.rows], test_set.scoring.protocol)
    return [*scored, _score(System(name, {}, []), [copies], test_set)]


def _first_words(sources: list[str], protocol: str) -> tuple[str, list[str]]:
    if protocol == "bleu":
        return "the source, copied", sources
    sources = [" ".join(without_markup(text).split()) for text in sources]
    if protocol == "cnndm":
        copies = [" <s> ".join(sentences(text)[:_FIRST_SENTENCES]) for text in sources]
        return f"first {_FIRST_SENTENCES} sentences", copies
    return f"first {_FIRST_CHARACTERS} characters", [text[:_FIRST_CHARACTERS] for text in sources]


def _score(system: System, outputs: list[list[str]], test_set: HeldOut) -> Scored:
    scoring = test_set.scoring
    runs = [
        [
            (text, *row[1:])
            for text, row in zip(texts, test_set.rows, strict=True)
            if any(map(str.strip, row))
        ]
        for texts in outputs
    ]
    words = float(np.mean([len(without_marks(row[0]).split()) for rows in runs for row in rows]))
    if scoring.protocol == "bleu":
        return Scored(system, bleu_estimates(runs), {}, words)
    references = (text for row in test_set.rows for text in row[1:])
    tokenizer = choose_tokenizer(references, scoring.tokenizer)

    def under(protocol: str) -> dict[str, Estimate]:
        rouge = Rouge(protocol, tokenizer)
        return rouge.estimates([rouge.line_scores(rows) for rows in runs])

    full_length = under("gigaword") if scoring.protocol == "duc" else {}
    return Scored(system, under(scoring.protocol), full_length, words)
