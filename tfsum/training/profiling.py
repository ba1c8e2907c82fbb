"""Records some steps for TensorBoard's profiler."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import tensorflow as tf

from tfrecords_tools.base.errors import say


class Profiler:
    """Records those of `steps` that this process makes, and writes them under `folder`."""

    def __init__(self, folder: Path, steps: range) -> None:
        self._folder, self._steps, self._is_on = folder, steps, False

    @contextlib.contextmanager
    def step(self, number: int) -> Iterator[None]:
        if number not in self._steps:
            yield
            return
        if not self._is_on:
            tf.profiler.experimental.start(str(self._folder))
            self._is_on = True
        with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
            yield
        if number == self._steps[-1]:
            self.close()

    def close(self) -> None:
        if self._is_on:
            self._is_on = False
            tf.test.experimental.sync_devices()  # A GPU may be several steps behind the host.
            tf.profiler.experimental.stop()
            say(f"The profile is in {self._folder}, for TensorBoard's Profile tab.")
