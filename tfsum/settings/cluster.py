"""This process's place among the workers that TF_CONFIG names."""

import json
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tfrecords_tools.base.errors import InputError

_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class Cluster(NamedTuple):
    """This worker's number and the number of workers.

    Worker 0 is the chief. Without TF_CONFIG there is only one worker.
    """

    worker: int = 0
    workers: int = 1

    @property
    def is_chief(self) -> bool:
        return self.worker == 0

    @classmethod
    def from_environment(cls) -> "Cluster":
        try:
            config = json.loads(os.environ.get("TF_CONFIG") or "{}")
            if not config:
                return cls()
            jobs, task = config["cluster"], (config["task"]["type"], int(config["task"]["index"]))
            if others := sorted(jobs.keys() - {"chief", "worker"}):
                raise ValueError(f"tfsum has no use for the job {others[0]}")
            tasks = {
                (job, number): address
                for job in ("chief", "worker")
                for number, address in enumerate(_in_order(jobs.get(job, ())))
            }
            addresses = {a for a in tasks.values() if re.fullmatch(r"\S+:\d+", a)}
            if len(addresses) < len(tasks):
                raise ValueError("each worker needs a host:port of its own")
            if task not in tasks:
                raise ValueError(f"its cluster has no {task[0]} {task[1]}")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"TF_CONFIG can't be used: {cause}. It looks like {_EXAMPLE}"
            ) from error
        return cls(list(tasks).index(task), len(tasks))


def _in_order(addresses: Sequence[str] | dict[str, str]) -> Sequence[str]:
    """Returns a job's addresses as a list. TF_CONFIG may also give them by their index."""
    if not isinstance(addresses, dict):
        return addresses
    by_index = {int(index): address for index, address in addresses.items()}
    if sorted(by_index) != list(range(len(addresses))):
        raise ValueError("a job's indices must count from 0, without gaps")
    return [by_index[index] for index in sorted(by_index)]
