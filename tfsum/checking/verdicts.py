"""Measures what share of a system's summaries has each kind of warning."""

from collections.abc import Sequence

import numpy as np
import regex
import tensorflow as tf

from tfrecords_tools.text.markup import without_markup
from tfsum.checking.english import ordinary_words
from tfsum.checking.facts import KINDS, FactChecker

_BATCH = 256
# English news has over 0.7 of its uncapitalized letters in ordinary words. French has under 0.3.
_LEAST_ENGLISH = 0.6
_UNCAPITALIZED_WORD = regex.compile(r"\b[\p{Ll}\p{Lo}][\pL\pM]{2,}")


def warning_shares(summaries: Sequence[str], sources: Sequence[str]) -> dict[str, float | None]:
    """Returns the share of summaries, from 0 to 1, with each of `KINDS` and with `any` of them.

    A kind that can't be checked in the texts' language has None, and doesn't count for `any`.
    """
    kinds = _checked_kinds(summaries, sources)
    check = FactChecker(lowercase=all(text == text.lower() for text in summaries))
    flags = []
    for start in range(0, len(summaries), _BATCH):
        found = check(
            *(tf.constant(texts[start : start + _BATCH]) for texts in (summaries, sources))
        )
        flags.append(np.stack([found[kind].count() > 0 for kind in kinds], axis=1))
    each = np.concatenate(flags)
    shares = dict(zip(kinds, each.mean(axis=0).tolist(), strict=True))
    return {**{kind: shares.get(kind) for kind in KINDS}, "any": float(each.any(axis=1).mean())}


def _checked_kinds(summaries: Sequence[str], sources: Sequence[str]) -> Sequence[str]:
    """Returns all kinds for English. Elsewhere, a name can be told only by its capital."""
    if _is_english(summaries) and _is_english(sources):
        return KINDS
    text = " ".join(summaries)
    is_cased = sum(map(str.islower, text)) > sum(map(str.isalpha, text)) / 2
    return ("name", "number") if is_cased and text != text.lower() else ("number",)


def _is_english(texts: Sequence[str]) -> bool:
    ordinary, known, total = set(ordinary_words()), 0, 0
    for text in texts:
        words = _UNCAPITALIZED_WORD.findall(without_markup(text))
        known += sum(len(word) for word in words if word in ordinary)
        total += sum(map(len, words))
    return known >= _LEAST_ENGLISH * total
