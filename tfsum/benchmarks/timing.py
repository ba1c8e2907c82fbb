"""Times rivals in turns, so that a change in the machine's speed reaches them all."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from tqdm import tqdm

_WARM_UP = 2


class Timing(NamedTuple):
    """In seconds."""

    median: float
    fastest: float
    slowest: float


def time_in_turns(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, Timing]:
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in tqdm(range(_WARM_UP + rounds), "timing", unit="round", disable=None, leave=False):
        for name, rival in rivals.items():
            began = time.perf_counter()
            rival()
            seconds[name].append(time.perf_counter() - began)
    warm = {name: times[_WARM_UP:] for name, times in seconds.items()}
    return {name: Timing(statistics.median(t), min(t), max(t)) for name, t in warm.items()}


def hardware() -> str:
    return f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores"
