"""Runs a graph on several batches at once.

`tf.data` could do so too, but it would optimize the graph anew for each split, which takes longer
than a small corpus does.
"""

import collections
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import tensorflow as tf

from tfrecords_tools.base.processor import cores

Batch = TypeVar("Batch")
Result = TypeVar("Result")
_MOST_THREADS = 8


def in_threads(function: Callable[[Batch], Result], batches: Iterable[Batch]) -> Iterator[Result]:
    """Yields the results in order. They are computed on the CPU, and only a few ahead."""

    def on_cpu(batch: Batch) -> Result:
        with tf.device("CPU"):
            return function(batch)

    threads = min(cores(), _MOST_THREADS)
    started: collections.deque[Future[Result]] = collections.deque()
    with ThreadPoolExecutor(threads) as pool:
        for number, batch in enumerate(batches):
            started.append(pool.submit(on_cpu, batch))
            if number == 0 or len(started) > threads:  # The first call builds the graph, alone.
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
