"""Wraps any library's training update as a benchmark turn. It imports none of those libraries."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tfsum.benchmarks.timing import Turn, Work

Rounds = Sequence[Sequence[Mapping[str, np.ndarray]]]  # The batches of each round.


def real_tokens(batch: Mapping[str, np.ndarray]) -> int:
    return int(np.count_nonzero(batch["source"]) + np.count_nonzero(batch["target"]))


def training_turn(update: Callable[[Mapping[str, np.ndarray]], float], rounds: Rounds) -> Turn:
    """Returns a turn that updates on each batch of a round, and outputs their mean losses.

    Each round has its own batches, because training too keeps meeting new ones.
    """

    def turn(number: int) -> Work:
        return Work(sum(map(real_tokens, rounds[number])), [update(b) for b in rounds[number]])

    return turn
