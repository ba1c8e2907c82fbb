import signal
import subprocess
import sys

import pytest
import tensorflow as tf

from tests.helpers import run_process, write
from tfrecords_tools.base import command

# Python waits for the thread before it exits, as it does for a download that has stalled.
STALLED = """
import threading, time
from tfrecords_tools.base import command

def stall():
    threading.main_thread().join()
    print("waiting", flush=True)
    time.sleep(60)

def main(_):
    threading.Thread(target=stall).start()
    try:
        print("started", flush=True)
        time.sleep(60)
    finally:
        print("cleaned up", flush=True)

command.run(main)
"""


def test_sigterm_cleans_up_and_a_second_ends_a_stalled_exit_without_a_traceback():
    with subprocess.Popen(
        [sys.executable, "-c", STALLED], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout.readline() == "started\n"
        process.terminate()
        assert process.stdout.readline() == "cleaned up\n"
        assert process.stdout.readline() == "waiting\n"
        process.terminate()
        assert process.stderr.read() == ""
    assert process.returncode == -signal.SIGTERM


IN_A_CALLBACK = """
import signal, sys, time, weakref
from tfrecords_tools.base import command

def main(argv):
    def dropped(): pass
    reference = weakref.ref(dropped, lambda _: signal.raise_signal(int(argv[0])))
    del dropped
    time.sleep(60)
    print("published")

signal.signal(signal.SIGINT, signal.default_int_handler)
command.run(main)
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_inside_a_weak_references_callback_still_stops_the_command(number):
    done = run_process("-c", IN_A_CALLBACK, int(number), text=True)
    assert (done.returncode, done.stdout) == (128 + number, "")
    assert "Traceback" not in done.stderr


TOO_LARGE = """
import resource, sys
from pathlib import Path
from tfrecords_tools.base import command
from tfrecords_tools.base.files import text_output

def main(argv):
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    with text_output(Path(argv[0])) as file:
        file.write("x" * 2000)

command.run(main)
"""


def test_a_failed_write_names_its_file_and_leaves_the_old_one(tmp_path):
    path = write(tmp_path / "out.txt", ["old"])
    done = run_process("-c", TOO_LARGE, path, text=True)
    assert done.stderr == f"error: {path}: File too large\n"
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old\n"]


@pytest.mark.parametrize("kind", [tf.errors.AbortedError, tf.errors.ResourceExhaustedError])
def test_tensorflows_error_is_one_whole_line_and_a_bug_keeps_its_traceback(monkeypatch, kind):
    def run_failing(error):
        def main(_):
            raise error

        command.run(main)

    for module, name in ((signal, "signal"), (command.logging, "disable")):
        monkeypatch.setattr(module, name, lambda *_: None)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    answer = "{{node Save}} code 503 with body '{\n}'\n\t when reading metadata of gs://bucket/run"
    line = "^error: code 503 with body '{ }' when reading metadata of gs://bucket/run .*traceback.$"
    with pytest.raises(SystemExit, match=line):
        run_failing(kind(None, None, answer))
    with pytest.raises(KeyError):
        run_failing(KeyError(answer))
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "0")
    with pytest.raises(kind):
        run_failing(kind(None, None, answer))


FULL_DISK = """
import tensorflow as tf
from tfrecords_tools.base import command

command.run(lambda _: tf.io.write_file("/dev/full", "x"))
"""


def test_a_full_disk_under_tensorflow_is_one_line():
    done = run_process("-c", FULL_DISK, text=True)
    assert done.stderr.splitlines()[-1].startswith("error: /dev/full; No space left on device")
    assert "Traceback" not in done.stderr
