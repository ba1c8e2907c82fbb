"""Runs made-up work on a Ray cluster whose head has no cores. Run it with only loopback.

Usage: ray_trials.py FOLDER. It prints what each job gave as one JSON object.
"""

import json
import os
import socket
import sys

from ray.cluster_utils import Cluster

from tfsum import InputError
from tfsum.jobs import on_ray
from tfsum.jobs.work import Outcome, Work, blocks_of
from tfsum.settings.ray_cluster import RayCluster


class Shouting(Work):
    takes_gpu, streamed, reported = False, None, None

    def __init__(self, fault):
        self.fault = fault

    def identity(self):
        return {"the model": os.getpid() if self.fault == "other model" else 0}

    def memory(self):
        return 2**20

    def in_blocks(self, blocks):
        if self.fault == "dies":
            os._exit(1)
        return ([Outcome([text.upper()], []) for (text,) in block.rows] for block in blocks)


def tried(fault, address):
    blocks, cluster = blocks_of([["a"], ["b"]], 1), RayCluster(ray_address=address)
    try:
        found = on_ray.finished_on_ray(Shouting(fault), blocks, 2, cluster)
        return [outcome.cells for _, (outcome,) in sorted(found)]
    except InputError as error:
        return str(error)


def main(folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    small = {"object_store_memory": 10**8}
    head = {"num_cpus": 0, "include_dashboard": False, "temp_dir": f"{folder}/ray", **small}
    cluster = Cluster(initialize_head=True, head_node_args=head | {"ray_client_server_port": 10001})
    try:
        say = on_ray.say  # The node joins once the job has said that it lacks one.
        on_ray.say = lambda text: say(text) or cluster.add_node(num_cpus=1, **small)
        seen = {
            fault: tried(fault, cluster.address) for fault in ("late node", "dies", "other model")
        }
        seen["from outside"] = tried("", "ray://127.0.0.1:10001")
    finally:
        cluster.shutdown()
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])
