"""Hands a job's blocks to Ray's actors, and repeats those of a worker that is lost."""

import contextlib
import logging
import os
import time
from collections.abc import Iterator
from typing import Any

import joblib

from tfrecords_tools.base.command import set_up_tensorflow
from tfrecords_tools.base.errors import (
    InputError,
    first_line,
    library_message,
    on_one_line,
    say,
    warn,
)
from tfsum.jobs.placement import Nodes, Share
from tfsum.jobs.work import Block, Outcome, Work
from tfsum.settings.ray_cluster import RayCluster

_POLL_SECONDS, _PATIENCE_SECONDS = 5, 60
_MOST_DEATHS = 3  # Of workers on one block, or of all workers in a row before they took any.
_MOST_CONNECTIONS = 5


def finished_on_ray(
    work: Work, blocks: Iterator[Block], count: int, cluster: RayCluster
) -> Iterator[tuple[int, list[Outcome]]]:
    """Yields the number and the outcomes of each of `count` blocks, in the order that they end."""
    with _connected(cluster) as ray:
        yield from _Pool(ray, work, count, cluster.ray_workers).run(blocks)


def options(cluster: RayCluster) -> dict[str, Any]:
    """Returns how to start Ray on this machine. joblib heeds a container's quota of cores."""
    return {"include_dashboard": False, "num_cpus": joblib.cpu_count()} if cluster.is_local else {}


@contextlib.contextmanager
def _connected(cluster: RayCluster) -> Iterator[Any]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray_address needs Ray: pip install 'tfsum[ray]'") from error
    _connect(ray, cluster)
    silenced = logging.root.manager.disable
    logging.disable(logging.NOTSET)  # Ray's warnings about resources must reach the user.
    try:
        yield ray
    finally:
        logging.disable(silenced)
        ray.shutdown()


def _connect(ray: Any, cluster: RayCluster) -> None:
    """A ray:// head forks a server for each client, and a race in gRPC kills some as they start."""
    flag = f"--ray_address={cluster.ray_address}"
    for attempt in range(1, _MOST_CONNECTIONS + 1):
        try:
            ray.init(cluster.ray_address, logging_level=logging.WARNING, **options(cluster))
            return
        except ConnectionAbortedError as error:
            cause = library_message(error).splitlines()[-1]  # Of the head's traceback.
            warn(f"{flag}: connection {attempt} of {_MOST_CONNECTIONS} failed: {cause}")
        except (ConnectionError, ValueError) as error:
            raise InputError(
                f"{flag}: {first_line(error)} HOST:6379 works only on one of the cluster's "
                "machines. From any other, give ray://HOST:10001"
            ) from error
        except RuntimeError as error:  # Such as another version of Ray or Python.
            raise InputError(f"{flag}: {on_one_line(error)}") from error
    raise InputError(f"{flag}: the cluster's head answers, but can't start the job: {cause}")


class _Pool:
    """The workers of one job. It starts more as nodes join, and replaces those that die."""

    def __init__(self, ray: Any, work: Work, count: int, asked: int | None) -> None:
        self._ray, self._work, self._left, self._asked = ray, work, count, asked
        self._identity = work.identity()
        self._calls: dict[Any, tuple[Any, Block | None]] = {}  # Without a block, it is starting.
        self._share: Share | None = None
        self._deaths: dict[int | None, int] = {}

    def run(self, blocks: Iterator[Block]) -> Iterator[tuple[int, list[Outcome]]]:
        ray, repeats, last_busy = self._ray, list[Block](), time.monotonic()
        while self._left:
            self._grow()
            ready, _ = ray.wait(list(self._calls), timeout=_POLL_SECONDS)
            if ready or any(block for _, block in self._calls.values()):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > _PATIENCE_SECONDS:
                say(f"Still waiting for a Ray worker with {self._share}. `ray status` says why.")
                last_busy = time.monotonic()
            for call in ready:
                worker, block = self._calls.pop(call)
                try:
                    answer = ray.get(call)
                except ray.exceptions.RayError as error:
                    ray.kill(worker)
                    self._note_death(block, error)
                    repeats += [block] if block else []
                    continue
                if isinstance(answer, str):
                    raise InputError(f"on a Ray worker: {answer}")
                if block:
                    self._left -= 1
                    self._deaths.pop(None, None)
                    yield block.number, answer
                if block := repeats.pop() if repeats else next(blocks, None):
                    self._calls[worker.finish.remote(block)] = worker, block

    def _grow(self) -> None:
        """Asks for the workers that fit, or that were asked for. An autoscaler adds their nodes."""
        nodes: Nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        if not (self._share and self._calls):
            memory = 0 if self._asked else self._work.memory()
            most = min(self._asked or self._left, self._left)
            self._share = Share.of(nodes, most, self._work.takes_gpu, memory)
            if (fitting := self._share.fitting(nodes)) < (self._asked or 1):
                say(f"The cluster has room for {fitting} worker(s). More start as nodes join it.")
        share = self._share
        wanted = min(self._asked or max(share.fitting(nodes), 1), self._left)
        for _ in range(wanted - len(self._calls)):
            kind = self._ray.remote(num_cpus=share.CPU, num_gpus=share.GPU, memory=share.memory)
            worker = kind(_Worker).remote(self._work, share.CPU)
            self._calls[worker.differences.remote(self._identity)] = worker, None

    def _note_death(self, block: Block | None, error: Exception) -> None:
        number = block and block.number
        self._deaths[number] = self._deaths.get(number, 0) + 1
        cause = " ".join(str(error).split())[-600:]
        if self._deaths[number] < _MOST_DEATHS:
            warn(f"a Ray worker was lost, and is replaced: {cause}")
            return
        doing = f"on the rows from {block.start + 1:,}" if block else "as they started"
        raise InputError(
            f"{_MOST_DEATHS} Ray workers died {doing}. If they ran out of memory, give fewer "
            f"--ray_workers. The last cause: {cause}"
        )


class _Worker:
    """One of Ray's actors, which holds one model. It answers a user's error with its message."""

    def __init__(self, work: Work, share: int) -> None:
        set_up_tensorflow()
        os.environ["TF_NUM_INTRAOP_THREADS"] = str(max(1, share // 2))  # Two batches run at once.
        self._work = work

    def differences(self, drivers: dict[str, Any]) -> str | None:
        try:
            own = self._work.identity()
        except (InputError, OSError) as error:
            return str(error)
        names = [name for name, value in drivers.items() if own.get(name) != value]
        return f"{names[0]} differs from that of the machine which runs the job" if names else None

    def finish(self, block: Block) -> list[Outcome] | str:
        try:
            (outcomes,) = self._work.in_blocks([block])
        except InputError as error:
            return str(error)
        return outcomes
