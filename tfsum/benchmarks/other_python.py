"""Runs a rival in another Python, such as one whose PyTorch has its own CUDA libraries."""

import os
import pickle
import subprocess
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError

# tfsum comes last on the path, so that the other Python keeps all of its own packages.
_PROGRAM = f"import sys; sys.path.append(sys.argv[1]); import {__name__} as m; m.answer()"


class OtherPython(ThreadPoolExecutor):
    """Makes calls, one at a time, in one process of the given Python."""

    def __init__(self, python: Path) -> None:
        super().__init__(1)
        self._python = python
        command = [str(python), "-c", _PROGRAM, str(Path(__file__).parents[2])]
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._call, function, args, kwargs)

    def _call(self, *call: Any) -> Any:
        try:
            pickle.dump(call, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError) as error:
            raise InputError(f"a rival has failed in {self._python}, as it says above") from error

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._process.kill()
        super().shutdown(wait, cancel_futures=cancel_futures)
        self._process.communicate()


def answer() -> None:
    """Makes the calls that come on standard input. What they print goes to standard error."""
    with os.fdopen(0, "rb") as calls, os.fdopen(os.dup(1), "wb") as results:
        os.dup2(2, 1)
        while calls.peek(1):
            function, args, kwargs = pickle.load(calls)
            pickle.dump(function(*args, **kwargs), results)
            results.flush()
