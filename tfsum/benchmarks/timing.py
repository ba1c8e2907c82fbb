"""Times rival implementations in turns, so that a change in the machine's speed affects them all.

Each rival runs in its own process, so that it has its own peak memory and its own threads.
"""

import contextlib
import dataclasses
import logging
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from tfrecords_tools.base.processor import cores, processor_facts
from tfsum.benchmarks.other_python import OtherPython

_REST = 0.25  # Seconds between turns, since OpenMP's idle threads spin for 0.2.


class Work(NamedTuple):
    """What one turn did.

    Attributes:
        amount: How many tokens, sentences or other units it processed.
        output: Anything that the suite wants to check.
        untimed: The seconds to subtract from the turn's time.
    """

    amount: float
    output: Any = None
    untimed: float = 0.0


Rounds = Sequence[Sequence[Mapping[str, np.ndarray]]]  # The training batches of each round.
Turn = Callable[[int], Work]  # Takes the round's number. Round 0 is the warm-up.
Rival = Callable[[], Turn]  # Sets a rival up. It must pickle, as a `functools.partial` does.


class Setup(NamedTuple):
    """How the sides of a training suite compute.

    Attributes:
        device: `cpu` or `gpu`.
        dtype: The type of the arithmetic. Weights are float32.
        compiles: Whether a side compiles its update, with XLA or `torch.compile`.
        peer_python: The Python for PyTorch's sides, if it isn't this one.
    """

    device: str = "cpu"
    dtype: str = "float32"
    compiles: bool = False
    peer_python: Path | None = None

    @property
    def precision(self) -> str:
        """The name of Keras's policy."""
        return self.dtype if self.dtype == "float32" else f"mixed_{self.dtype}"


ON_CPU = Setup()


@dataclasses.dataclass(frozen=True)
class InPython:
    """A rival that runs in another Python, if one is named."""

    python: Path | None
    rival: Rival

    def __call__(self) -> Turn:
        return self.rival()


class Speed(NamedTuple):
    """A rival's speed over the rounds, in units per second, and its process's peak memory."""

    median: float
    slowest: float
    fastest: float
    peak_gib: float


class Comparison(NamedTuple):
    """A row of the report.

    Attributes:
        ratio: The first side's median speed divided by the second's, unless the suite defines it.
        unit: What the speeds count.
        sides: The speeds by name: the two compared sides, then any others timed with them.
        facts: Further figures, by name.
    """

    ratio: float
    unit: str
    sides: dict[str, Speed]
    facts: dict[str, float]

    @classmethod
    def of(cls, sides: dict[str, Speed], unit: str, **facts: float) -> "Comparison":
        first, second, *_ = sides.values()
        return cls(first.median / second.median, unit, sides, facts)

    def described(self, name: str) -> str:
        lines = [f"{name}: {self.ratio:.2f}"]
        for side, speed in self.sides.items():
            median, slowest, fastest = (f"{x:,.1f}" if x >= 1 else f"{x:.3f}" for x in speed[:3])
            lines.append(
                f"  {side}: {median} {self.unit}/s ({slowest} to {fastest}), "
                f"peak {speed.peak_gib:.1f} GiB"
            )
        lines += [f"  {fact}: {round(value, 3):,}" for fact, value in self.facts.items()]
        return "\n".join(lines)

    def details(self) -> dict[str, Any]:
        sides = {side: speed._asdict() for side, speed in self.sides.items()}
        return {"unit": f"{self.unit}/s", "sides": sides, **self.facts}


def in_rounds(batches: Sequence[Mapping[str, np.ndarray]], each: int) -> Rounds:
    return [batches[start : start + each] for start in range(0, len(batches), each)]


def real_tokens(batch: Mapping[str, np.ndarray]) -> int:
    return int(np.count_nonzero(batch["source"]) + np.count_nonzero(batch["target"]))


def training_turn(
    update: Callable[[Any], Any], rounds: Rounds, placed: Callable[[Any], Any] = lambda batch: batch
) -> Turn:
    """Returns a turn that updates on each batch of a round, and outputs their mean losses.

    Each round has its own batches, because training too keeps meeting new ones. They are
    `placed` on the device beforehand, and the losses are fetched only after the last update.
    """
    ready = [list(map(placed, batches)) for batches in rounds]
    tokens = [sum(map(real_tokens, batches)) for batches in rounds]

    def turn(number: int) -> Work:
        losses = [update(batch) for batch in ready[number]]
        return Work(tokens[number], list(map(float, losses)))

    return turn


def two_at_once(decode: Any, batches: Sequence[Any]) -> list[Any]:
    """Decodes the batches in two threads, as a `Summarizer` does."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(decode, batches))


def decoding_turn(
    decode: Callable[[Sequence[np.ndarray]], Iterable[Any]], rounds: Sequence[Sequence[np.ndarray]]
) -> Turn:
    """Returns a turn that decodes a round's batches, and outputs the ids without their padding."""

    def turn(number: int) -> Work:
        found = [row for ids in decode(rounds[number]) for row in ids.numpy()]
        return Work(len(found), [np.trim_zeros(row, "b").tolist() for row in found])

    return turn


def time_in_turns(
    rivals: Mapping[str, Rival], rounds: int, warms_up: bool = True
) -> tuple[dict[str, Speed], dict[str, list[Any]]]:
    """Returns each rival's speed, and its output in each timed round.

    With `warms_up`, an untimed round comes first.
    """
    rates: dict[str, list[float]] = {name: [] for name in rivals}
    outputs: dict[str, list[Any]] = {name: [] for name in rivals}
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(_worker_for(rival)) for name, rival in rivals.items()}
        for started in [workers[n].submit(_set_up, n, rival) for n, rival in rivals.items()]:
            started.result()
        numbers = range(0 if warms_up else 1, rounds + 1)
        for number in tqdm(numbers, "timing", unit="round", disable=None, leave=False):
            for name, worker in workers.items():
                time.sleep(_REST)
                work, seconds = worker.submit(_take_turn, name, number).result()
                if number:
                    rates[name].append(work.amount / (seconds - work.untimed))
                    outputs[name].append(work.output)
        peaks = {name: worker.submit(peak_gib).result() for name, worker in workers.items()}
    speeds = {n: Speed(statistics.median(r), min(r), max(r), peaks[n]) for n, r in rates.items()}
    return speeds, outputs


def _worker_for(rival: Rival) -> Executor:
    return OtherPython(rival.python) if isinstance(rival, InPython) and rival.python else _worker()


def _worker() -> Executor:
    spawn = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, spawn, logging.disable, (logging.root.manager.disable,))


_turns: dict[str, Turn] = {}  # Each worker process keeps its rival's turn here.


def _set_up(name: str, rival: Rival) -> None:
    _turns[name] = rival()


def _take_turn(name: str, number: int) -> tuple[Work, float]:
    began = time.perf_counter()
    work = _turns[name](number)
    return work, time.perf_counter() - began


def peak_gib(process: int | str = "self") -> float:
    """Returns a process's peak resident memory in GiB.

    It reads /proc, because `getrusage` would start from the parent's peak.
    """
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 2**20


def hardware(device: str) -> str:
    host = f"{processor_facts().get('model name', os.uname().machine)}, {cores()} cores"
    if device == "cpu":
        return host
    import tensorflow as tf

    card = tf.config.experimental.get_device_details(tf.config.list_physical_devices("GPU")[0])
    return f"{card.get('device_name', 'an unnamed GPU')}; {host}"
