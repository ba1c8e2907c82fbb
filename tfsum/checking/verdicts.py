"""Checks any system's summaries, given as Python strings, and counts what was found."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfrecords_tools.text.choosing import MOST_CHARACTERS
from tfsum.checking.facts import KINDS, FactChecker
from tfsum.checking.inspection import NOT_CHECKED, UNSUPPORTED, inspected, joined
from tfsum.checking.judge import Judge
from tfsum.checking.rows import as_rows

BLANK = "blank"
# A text without a word, or what a program writes in place of a missing one.
_NO_TEXT = r"(?i)[^\pL\pN]*(?:none|null|nan|n/a)?[^\pL\pN]*"
_BATCH, _JUDGED_BATCH = 256, 16
_TEXTS = tf.TensorSpec([None], tf.string)


class Verdict(NamedTuple):
    """What the checks found in one summary.

    Attributes:
        support: The judge's probability that the source supports it, or None if it wasn't judged.
        warnings: Each warning is its kind, followed by any words that it concerns.
        evidence: The sentence of the source that matches it best, or "".
    """

    support: float | None
    warnings: list[str]
    evidence: str

    @classmethod
    def of(cls, warnings: str, support: float = -1, evidence: str = "") -> "Verdict":
        """Reads one summary's results from `inspected`."""
        return cls(
            support if support >= 0 else None, [*filter(None, warnings.split("; "))], evidence
        )

    def has(self, kind: str) -> bool:
        return any(warning.partition(":")[0] == kind for warning in self.warnings)

    def was_checked(self, kind: str) -> bool:
        return not any(x.startswith(NOT_CHECKED) and kind in x for x in self.warnings)


class Inspector:
    """Checks pairs of a summary and its source, with the word checks and any judge."""

    def __init__(self, judge: Judge | None) -> None:
        self._judge, self._checker = judge, FactChecker(lowercase=None)
        self._run: Any = self._inspect
        if judge:
            self._run = tf.function(self._inspect, [_TEXTS] * 2, autograph=False)

    def _inspect(self, summary: tf.Tensor, source: tf.Tensor) -> dict[str, tf.Tensor]:
        checker = self._checker
        pair = checker.cleaned(summary), checker.cleaned(source)
        is_blank = tf.reduce_any(tf.strings.regex_full_match(pair, _NO_TEXT), axis=0)
        pair = tf.where(is_blank, "", pair[0]), pair[1]
        verdict = inspected(*pair, checker, self._judge)
        is_cut = tf.strings.length(pair[1], unit="UTF8_CHAR") >= MOST_CHARACTERS
        found = joined([verdict["warnings"], tf.where(is_cut, "cut", "")])
        return verdict | {"warnings": tf.where(is_blank, BLANK, found)}

    def __call__(self, pairs: Iterable[Sequence[str]]) -> Iterator[Verdict]:
        """Yields the verdict on each pair, in order."""
        pairs = iter(pairs)
        while batch := list(itertools.islice(pairs, _JUDGED_BATCH if self._judge else _BATCH)):
            found = self._run(*map(tf.constant, zip(*batch, strict=True)))
            yield from (Verdict.of(**row) for row in as_rows(found))


def warning_shares(found: Sequence[Verdict]) -> dict[str, float | None]:
    """Returns the share of summaries, from 0 to 1, with each of `KINDS` and with `any` warning.

    A kind's share is of the summaries that could be checked for it, and None if most could not.
    """
    shares = {
        kind: _share([x.has(kind) for x in found if x.was_checked(kind)], len(found))
        for kind in KINDS
    }
    has_any = [any(map(x.has, (*KINDS, BLANK))) for x in found]
    return {**shares, "any": _share(has_any, len(found))}


def supported_share(found: Sequence[Verdict]) -> float | None:
    """Returns the share of the judged summaries that are supported, or None if most weren't judged.

    A blank one counts as unsupported.
    """
    counted = [x for x in found if x.support is not None or x.has(BLANK)]
    return _share([not (x.has(UNSUPPORTED) or x.has(BLANK)) for x in counted], len(found))


def _share(flags: list[bool], total: int) -> float | None:
    return sum(flags) / len(flags) if 2 * len(flags) >= total > 0 else None
