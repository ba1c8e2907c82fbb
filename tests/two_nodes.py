"""Runs a job on a Ray cluster that grows, and kills a worker or the driver. It needs only loopback.

Usage: two_nodes.py FOLDER FLAG... It prints what it saw as one JSON object.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from ray.cluster_utils import Cluster

# Runs `summarize` in blocks of 4 rows.
DRIVER = """
from tfrecords_tools.base import command
from tfsum import summarize
from tfsum.api import summarizing
summarizing.SLOW_BLOCK = 4
command.run(summarize.main)
"""


def started(output, *flags):
    command = [sys.executable, "-c", DRIVER, f"--output={output}", *flags]
    return subprocess.Popen(command, cwd=Path(output).parent)


def blocks(output):
    return len([*Path(f"{output}.parts").glob("*.part")])


def wait_for_blocks(output, count, driver):
    while blocks(output) < count:
        assert driver.poll() is None, "the job ended before it could be killed"
        time.sleep(0.01)


def workers():
    """Returns the process ids of the job's actors, as this cluster's own control store has them."""
    import ray

    return [
        actor["Pid"]
        for actor in ray._private.state.actors().values()
        if actor["State"] == "ALIVE" and "_Worker" in actor["ActorClassName"]
    ]


def main(folder, *flags):
    import ray

    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    node = {"num_cpus": 1, "object_store_memory": 10**8, "memory": 2**31}
    head = {**node, "include_dashboard": False, "temp_dir": f"{folder}/ray"}
    cluster, seen = Cluster(initialize_head=True, head_node_args=head), {}
    try:
        ray.init(cluster.address, log_to_driver=False)
        output, flags = f"{folder}/on-ray.csv", [*flags, f"--ray_address={cluster.address}"]

        driver = started(output, *flags)
        wait_for_blocks(output, 2, driver)
        driver.kill()
        driver.wait()
        seen["kept"], seen["written early"] = blocks(output), Path(output).exists()

        earlier, driver = set(workers()), started(output, *flags)
        while not set(workers()) - earlier:
            assert driver.poll() is None
            time.sleep(0.1)
        cluster.add_node(**node)
        wait_for_blocks(output, seen["kept"] + 2, driver)
        while len(workers()) < 2 and driver.poll() is None:
            time.sleep(0.01)
        seen["workers"] = len(alive := workers())
        os.kill(alive[0], signal.SIGKILL)
        seen["exit code"] = driver.wait()
    finally:
        ray.shutdown()
        cluster.shutdown()
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
