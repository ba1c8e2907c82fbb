"""Runs commands as processes, so that each has its own memory, devices and threads."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.plugins import LOADED
from tfrecords_tools.base.processor import cores

T = TypeVar("T")

_LOG = "study.log"
_GRACE = 5  # Seconds for a child process to save, in case our stop signal has reached it too.


class Processes:
    """Runs `jobs` tasks at once. With several jobs, commands write to logs, not to the terminal."""

    def __init__(self, jobs: int = 1) -> None:
        self._jobs = jobs
        self._running: list[subprocess.Popen[bytes]] = []
        self._lock, self._is_stopping = threading.Lock(), False
        threads = str(max(1, cores() // jobs))
        shares = dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"), threads)
        shares["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
        self._environment = {**(shares if jobs > 1 else {}), **os.environ}

    def run(self, module: str, arguments: Sequence[str], folder: Path) -> None:
        """Runs `python -m module` and waits for it. Call this from a task given to `each`.

        `folder` is the one that the command works on. With several jobs, it gets the command's log.
        """
        log = folder / _LOG
        if self._jobs > 1:
            folder.mkdir(parents=True, exist_ok=True)
        with log.open("ab") if self._jobs > 1 else contextlib.nullcontext() as file, self._lock:
            if self._is_stopping:
                raise InputError("stopped")
            process = subprocess.Popen(
                [sys.executable, "-m", module, *arguments, *(f"--plugin={x}" for x in LOADED)],
                stdout=subprocess.DEVNULL,
                stderr=file,
                env=self._environment,
            )
            self._running.append(process)
        if process.wait():
            where = log if self._jobs > 1 else "its message above"
            raise InputError(f"{module} failed for {folder}: see {where}")

    def each(self, task: Callable[[T], None], items: Sequence[T]) -> None:
        """Runs the task on every item. Failures stop no other task, and are raised at the end."""
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                errors = [done.exception() for done in [pool.submit(task, x) for x in items]]
            except (KeyboardInterrupt, SystemExit):
                pool.shutdown(wait=False, cancel_futures=True)
                self._stop()
                raise
        for error in filter(None, errors):
            if not isinstance(error, InputError):
                raise error
        if any(errors):
            raise InputError("\n".join(map(str, filter(None, errors))))

    def _stop(self) -> None:
        with self._lock:
            self._is_stopping = True
        for process in self._running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE)
            process.terminate()
