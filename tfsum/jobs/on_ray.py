"""Hands a job's blocks to Ray Data, which schedules them and repeats those of a lost worker."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any

from tfrecords_tools.base.command import set_up_tensorflow
from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.processor import cores
from tfsum.jobs.work import Block, Outcome, Work
from tfsum.settings.ray_cluster import RayCluster


def finished_on_ray(
    work: Work, blocks: Iterable[Block], count: int, cluster: RayCluster
) -> Iterator[tuple[int, list[Outcome]]]:
    """Yields the number and the outcomes of each of `count` blocks, in the order that they end."""
    ray = _connected(cluster)
    try:
        import pyarrow

        resources = ray.cluster_resources()
        cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0)) * work.takes_gpu
        if (cluster.ray_workers or 1) > (gpus or cpus):
            kind = "GPU" if gpus else "core"
            raise InputError(f"each worker needs a {kind}, and the cluster has {gpus or cpus}")
        workers = min(cluster.ray_workers or gpus or cpus, count)
        share = _cores_for_each([x["Resources"] for x in ray.nodes() if x["Alive"]], workers)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        # Ray's object store holds the texts, and spills to disk what doesn't fit into it.
        tables = [ray.put(pyarrow.table({"block": [json.dumps(block)]})) for block in blocks]
        pool = ray.data.ActorPoolStrategy(
            min_size=1, max_size=workers, initial_size=workers, max_tasks_in_flight_per_actor=1
        )
        answers = ray.data.from_arrow_refs(tables).map_batches(
            _Worker,
            fn_constructor_args=(work, share),
            batch_size=None,
            batch_format="pyarrow",
            compute=pool,
            num_cpus=share,
            num_gpus=int(gpus > 0),
        )
        for batch in answers.iter_batches(batch_size=None, prefetch_batches=0):
            for answer in map(json.loads, batch["answer"]):
                if "error" in answer:
                    raise InputError(f"on a Ray worker: {answer['error']}")
                yield answer["number"], [Outcome(*each) for each in answer["outcomes"]]
    finally:
        ray.shutdown()


def _connected(cluster: RayCluster) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray_address needs Ray: pip install 'tfsum[ray]'") from error
    own = {"include_dashboard": False, "num_cpus": cores()} if cluster.is_local else {}
    try:
        ray.init(cluster.ray_address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--ray_address={cluster.ray_address}: {first_line(error)}") from error
    return ray


def _cores_for_each(nodes: list[dict[str, float]], workers: int) -> int:
    """Returns the most cores that each of `workers` can have, since none can span two nodes."""
    sizes = [int(node.get("CPU", 0)) for node in nodes]
    shares = range(max(sizes), 0, -1)
    return next((n for n in shares if sum(size // n for size in sizes) >= workers), 0)


class _Worker:
    """One of Ray's actors. It holds one model, and finishes a block in each call."""

    def __init__(self, work: Work, share: int) -> None:
        set_up_tensorflow()
        os.environ["TF_NUM_INTRAOP_THREADS"] = str(max(1, share // 2))  # Two batches run at once.
        self._work = work

    def __call__(self, batch: Any) -> dict[str, list[str]]:
        blocks = [Block(*json.loads(text)) for text in batch["block"].to_pylist()]
        try:
            answers: list[dict[str, Any]] = [
                {"number": block.number, "outcomes": outcomes}
                for block, outcomes in zip(blocks, self._work.in_blocks(blocks), strict=True)
            ]
        except InputError as error:
            answers = [{"error": str(error)}]
        return {"answer": list(map(json.dumps, answers))}
