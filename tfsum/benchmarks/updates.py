"""The turns of a training benchmark, for any library's update. It imports none of them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from tfsum.benchmarks.timing import Turn, Work

Rounds = Sequence[Sequence[Mapping[str, np.ndarray]]]  # The batches of each round.


def real_tokens(batch: Mapping[str, np.ndarray]) -> int:
    return int(np.count_nonzero(batch["source"]) + np.count_nonzero(batch["target"]))


def training_turn(update: Callable[[Mapping[str, np.ndarray]], float], rounds: Rounds) -> Turn:
    """Each round has new batches, as training has. Its output is each one's mean loss."""

    def turn(number: int) -> Work:
        return Work(sum(map(real_tokens, rounds[number])), [update(b) for b in rounds[number]])

    return turn
