import io
import os

import pytest

from tfsum.jobs.on_ray import options
from tfsum.jobs.placement import Share
from tfsum.settings.ray_cluster import RayCluster

GIB = 2**30
HEAD, CARD = {"CPU": 16, "memory": 64 * GIB}, {"CPU": 4, "GPU": 1, "memory": 16 * GIB}


@pytest.mark.parametrize(
    ("nodes", "most", "takes_gpu", "memory", "share", "workers"),
    [
        ([HEAD, CARD, CARD], 99, True, 8, (4, 1, 8), 2),
        ([HEAD, CARD, CARD], 99, False, 1, (1, 0, 1), 24),
        ([HEAD], 99, True, 15, (4, 0, 15), 4),
        ([HEAD], 2, True, 0, (8, 0, 0), 2),
        ([CARD], 99, True, 40, (4, 1, 16), 1),
        ([{"memory": GIB}], 99, True, 8, (1, 0, 8), 0),
    ],
)
def test_workers_fit_the_nodes(nodes, most, takes_gpu, memory, share, workers):
    found = Share.of(nodes, most, takes_gpu, memory * GIB)
    assert (found.CPU, found.GPU, found.memory / GIB) == share
    assert found.fitting(nodes) == workers


def test_a_containers_quota_limits_the_cores(monkeypatch):
    quota = {"/sys/fs/cgroup/cpu.max": "200000 100000"}
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(os.path, "exists", quota.__contains__)
    with monkeypatch.context() as patch:
        patch.setattr("builtins.open", lambda name, *_, **__: io.StringIO(quota[name]))
        assert options(RayCluster(ray_address="local"))["num_cpus"] == 2
