"""Plans batches of fixed shapes from the pairs' lengths alone.

A batch has one pair in each row, but its layers compute on the packed tokens. So two things waste
work: rows that are far wider than their pairs, which costs attention, and batches that hold fewer
tokens than the fullest. A few buckets cure the first, and an even deal the second.

`lengths` is always [pairs, 2], with the source's number of ids and then the target's.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Each bucket takes about a minute to compile, so it must save this share of the estimated time.
_MOST_BUCKETS, _LEAST_SAVING = 3, 0.05
_QUANTILES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999, 1)
_WIDTH_STEP = 8
# With its padding, a batch holds at most this many times `batch_tokens`, for attention's memory.
_MOST_PADDED = 4


class Bucket(NamedTuple):
    """The shape of some batches: the padded lengths of each side, and the number of pairs."""

    source: int
    target: int
    pairs: int


def bucket_of(lengths: np.ndarray, widths: Sequence[Sequence[int]]) -> np.ndarray:
    """Returns the index of the first bucket that holds each pair."""
    return np.argmax([(lengths <= width[:2]).all(axis=1) for width in widths], axis=0)


def choose_buckets(
    lengths: np.ndarray, shares: np.ndarray, batch_tokens: int, hidden_size: int
) -> list[Bucket]:
    """Returns the few buckets under which an epoch should be quickest, from the narrowest up.

    `shares` [pairs] is the part of a batch that each pair should take.
    """
    _, first, counts = np.unique(
        lengths[:, 0].astype(np.int64) << 32 | lengths[:, 1], return_index=True, return_counts=True
    )
    kinds, shares = lengths[first], shares[first] * counts

    def estimate(widths: Sequence[tuple[int, ...]]) -> tuple[float, list[Bucket]]:
        """Returns an epoch's time, in units of the time that the dense layers take for a token."""
        widths, time, buckets = sorted(widths, key=sum), 0.0, []
        chosen = bucket_of(kinds, widths)
        for index in np.unique(chosen):
            (source, target), own = widths[index], chosen == index
            most = _MOST_PADDED * batch_tokens // max(source, target)
            pairs = max(1, min(round(counts[own].sum() / shares[own].sum()), most))
            mean = np.average(kinds[own].sum(axis=1), weights=counts[own])
            tokens = (pairs - 1) * mean + source + target  # Its longest pair has to fit too.
            attention = pairs * (source**2 + source * target + target**2) / (2 * hidden_size)
            update = batch_tokens / 4
            time += counts[own].sum() / pairs * (tokens + attention + update)
            buckets.append(Bucket(source, target, pairs))
        return time, buckets

    edges = np.ceil(np.quantile(lengths, _QUANTILES, axis=0) / _WIDTH_STEP) * _WIDTH_STEP
    candidates = list(itertools.product(*(sorted(set(map(int, side))) for side in edges.T)))
    time, buckets = estimate(candidates[-1:])
    for _ in range(_MOST_BUCKETS - 1):
        widths = [(bucket.source, bucket.target) for bucket in buckets]
        quicker, more = min(estimate([*widths, candidate]) for candidate in candidates)
        if quicker > (1 - _LEAST_SAVING) * time:
            break
        time, buckets = quicker, more
    return buckets


def deal(lengths: np.ndarray, pairs: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Deals pairs into as few batches of up to `pairs` as hold them, all about equally full.

    It goes in rounds, from the longest sources down. In each round every batch gets one pair, and
    the emptiest gets the longest, on the side where that round's pairs differ most. Chance decides
    only between pairs of the same lengths, so the batches' totals are the same for any `rng`.

    Returns the indexes of each batch's pairs.
    """
    count = math.ceil(len(lengths) / pairs)
    order = np.lexsort((rng.random(len(lengths)), -lengths[:, 1], -lengths[:, 0]))
    totals, dealt = np.zeros((count, 2), int), np.full((count, pairs), -1)
    for place, start in enumerate(range(0, len(order), count or 1)):
        hand = order[start : start + count]
        side = np.ptp(lengths[hand], axis=0).argmax() if len(hand) == count else 0
        hand = hand[np.argsort(-lengths[hand, side], kind="stable")]
        emptiest = np.argsort(totals[:, side], kind="stable")[: len(hand)]
        totals[emptiest] += lengths[hand]
        dealt[emptiest, place] = hand
    return [batch[batch >= 0] for batch in dealt]
