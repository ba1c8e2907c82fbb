import signal
import subprocess
import sys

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
