"""Jobs on Ray. It probes outside addresses as it starts, so it runs where only loopback exists."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from tests.helpers import ROOT, lines, run, write
from tests.two_nodes import DRIVER
from tfsum import InputError, check, summarize
from tfsum.jobs import on_ray
from tfsum.settings.ray_cluster import RayCluster

# It brings loopback up, and its own process ids end whatever Ray leaves running.
_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "-r"]
_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sh22x", b"lo", 0x41))
sys.exit(os.spawnv(os.P_WAIT, sys.executable, [sys.executable, *sys.argv[1:]]))
"""


@pytest.fixture
def isolated():
    """Returns a function that runs Python in a network namespace, and a short folder for Ray."""
    pytest.importorskip("ray", reason="the extra tfsum[ray] is not installed")

    def python(*arguments):
        command = [*_UNSHARE, sys.executable, "-c", _LOOPBACK, *map(str, arguments)]
        quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": folder, "PYTHONPATH": str(ROOT)}
        quiet["RAY_worker_niceness"] = "0"  # Or they would starve beside the other tests.
        quiet["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # Or a race fails some connections to ray://.
        return subprocess.run(
            command, capture_output=True, text=True, env=os.environ | quiet, timeout=600
        )

    with tempfile.TemporaryDirectory() as folder:  # A socket's path may have only 107 bytes.
        try:
            tried = python("-c", "")
        except FileNotFoundError:
            pytest.skip("no network namespace can be made without unshare")
        if tried.returncode:
            pytest.skip(f"no network namespace can be made: {tried.stderr.strip()}")
        yield python, Path(folder)


@pytest.mark.slow
def test_two_nodes_outlive_their_driver_and_a_worker_and_match_one_process(isolated, demo, tiny_t5):
    python, folder = isolated
    texts = write(folder / "texts.txt", lines(demo / "train.src")[:400])
    flags = [f"--pretrained={tiny_t5('flan')}", f"--input={texts}", "--max_length=8", "--n_best=2"]
    (folder / "flan").symlink_to(tiny_t5("flan"))  # Only the driver can find it by that name.
    done = python(ROOT / "tests/two_nodes.py", folder, *flags, "--pretrained=flan")
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])
    assert 2 <= seen.pop("kept") < 100 and "Going on after" in done.stderr
    assert seen == {"written early": False, "workers": 2, "exit code": 0}
    assert python("-c", DRIVER, *flags, f"--output={folder}/plain.csv").returncode == 0
    assert (folder / "on-ray.csv").read_bytes() == (folder / "plain.csv").read_bytes()


@pytest.mark.slow
def test_a_job_waits_aloud_for_a_node_and_ends_on_workers_that_die_or_differ(isolated):
    python, folder = isolated
    done = python(ROOT / "tests/ray_trials.py", folder)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])
    assert seen["late node"] == seen["from outside"] == [["A"], ["B"]]
    assert "The cluster has room for 0 worker(s)" in done.stderr
    assert (
        "3 Ray workers died on the rows from 1" in seen["dies"] and "--ray_workers" in seen["dies"]
    )
    assert "the model differs" in seen["other model"]


@pytest.mark.slow
def test_check_runs_on_this_machine_s_cores(isolated):
    python, folder = isolated
    table = write(folder / "in.csv", ["source,summary", "Leeds won 2 games.,Leeds win 3 games"])
    flags = ["--judge=none", f"--input={table}", f"--output={folder}/out.csv"]
    done = python("-m", "tfsum.check", "--ray_address=local", *flags)
    assert done.returncode == 0, done.stderr
    assert lines(folder / "out.csv")[1].endswith("number: 3")


@pytest.mark.slow
def test_a_worker_runs_the_plugin(isolated):
    python, folder = isolated
    shutil.unpack_archive(ROOT / "tests/formats/5.tar.xz", folder, filter="data")
    texts, summaries = zip(
        *json.loads((folder / "expected.json").read_text())["summaries"], strict=True
    )
    flags = [f"--model_dir={folder}/model", f"--plugin={folder}/plugin.py", "--ray_address=local"]
    flags += [f"--input={write(folder / 'in.txt', texts)}", f"--output={folder}/out.txt"]
    done = python("-m", "tfsum.summarize", *flags)
    assert done.returncode == 0, done.stderr
    assert lines(folder / "out.txt") == list(summaries)


def test_ray_is_refused_for_a_pipe_before_it_starts(tiny_t5, tmp_path):
    with pytest.raises(InputError, match="needs files or folders"):
        run(summarize, pretrained=tiny_t5("t5"), ray_address="local", output=tmp_path / "a.txt")
    with pytest.raises(InputError, match="goes with --ray_address"):
        run(check, input=write(tmp_path / "a.csv", ["source,summary", "a,b"]), ray_workers=2)


ABORTED = ConnectionAbortedError(
    "Initialization failure from server:\nTraceback (most recent call last):\n"
    "RuntimeError: Starting Ray client server failed.\n"
)


@pytest.fixture
def ray_init(monkeypatch):
    """Stands in for Ray, which then opens no socket."""
    monkeypatch.setitem(sys.modules, "ray", ray := mock.Mock())
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    return ray.init


def empty_job():
    cluster = RayCluster(ray_address="ray://127.0.0.1:10001")
    return list(on_ray.finished_on_ray(mock.Mock(), iter([]), 0, cluster))


def test_a_job_connects_again_when_the_head_s_server_dies_as_it_starts(ray_init, capsys):
    ray_init.side_effect = [ABORTED, ABORTED, None]
    assert empty_job() == [] and ray_init.call_count == 3
    assert "connection 2 of 5 failed: RuntimeError: Starting Ray" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "attempts", "cause"),
    [
        (ABORTED, 5, "can't start the job: RuntimeError: Starting Ray client server failed.$"),
        (ConnectionError("ray client connection timeout"), 1, "timeout HOST:6379 works only"),
        (RuntimeError("Version mismatch:\n    Ray: 2.50.0\n"), 1, "mismatch: Ray: 2.50.0$"),
    ],
)
def test_a_failure_to_connect_names_its_cause(ray_init, error, attempts, cause):
    ray_init.side_effect = error
    with pytest.raises(InputError, match=cause):
        empty_job()
    assert ray_init.call_count == attempts
