"""Measures what share of a system's summaries has each kind of warning."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfsum.checking.facts import KINDS, FactChecker

_BATCH = 256


def warning_shares(summaries: Sequence[str], sources: Sequence[str]) -> dict[str, float]:
    """Returns the share of summaries, from 0 to 1, with each of `KINDS` and with `any` of them."""
    check = FactChecker(lowercase=all(text == text.lower() for text in summaries))
    flags = []
    for start in range(0, len(summaries), _BATCH):
        found = check(
            *(tf.constant(texts[start : start + _BATCH]) for texts in (summaries, sources))
        )
        flags.append(np.stack([found[kind].count() > 0 for kind in KINDS], axis=1))
    each = np.concatenate(flags)
    shares = [*each.mean(axis=0), each.any(axis=1).mean()]
    return dict(zip([*KINDS, "any"], map(float, shares), strict=True))
