"""Reports a run's progress in a progress bar, log lines, TensorBoard and callbacks."""

import contextlib
import math
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tqdm import tqdm

from tfrecords_tools.base.errors import InputError, first_line, say
from tfsum.training.step import Totals
from tfsum.training.validation import Validated

SYNC_SECONDS = 1.0  # Between validations, the host waits for the device about this often.


class Monitor:
    """Shows the progress, and writes TensorBoard's runs.

    They are `train`, `validation`, and the two that it is compared with: `first-words` and `start`.
    TensorBoard draws values that share a tag in one chart.

    Attributes:
        is_compiling: Whether the step under way has had to compile. No speed includes such a step.
    """

    def __init__(self, folder: Path | None, callbacks: keras.callbacks.CallbackList) -> None:
        """Writes TensorBoard's files under `folder`. Without a folder, the monitor only prints."""
        self._folder, self._callbacks, self._validations = folder, callbacks, 0
        self._logs: dict[str, float] = {}
        self._writers: dict[str, Any] = {}
        self._bar = tqdm(total=1.0, bar_format="{percentage:3.0f}%|{bar}| {desc}", disable=None)
        self._step, self._status = 0, ""
        self._totals, self._timed_tokens, self._seconds = Totals(), 0.0, 0.0
        self.is_compiling, self._untimed = False, set[int]()
        self._unread: dict[int, tf.Tensor] = {}  # Each step's totals, still on the device.
        self._read_at, self._left = time.monotonic(), 0.0

    def note_compiling(self) -> None:
        """Says that the step under way is compiling."""
        if not self.is_compiling:
            self.is_compiling = True
            status = "compiling the update for a new shape of batch, which may take minutes"
            self._bar.set_description_str(status)
            if self._bar.disable:
                say(status)

    def record(
        self, step: int, totals: tf.Tensor, seconds: float, done: float, left: float
    ) -> None:
        """Records a step's totals and duration, the share of the run done, and the seconds left.

        Reading the totals makes the host wait for the GPU, so they are read only once a second.
        """
        self._step, self._left, self._unread[step] = step, left, totals
        if self.is_compiling:
            self.is_compiling = False
            self._untimed.add(step)
        else:
            self._seconds += seconds
        if time.monotonic() - self._read_at >= SYNC_SECONDS:
            self.read_results()
        self._bar.update(min(done, 1.0) - self._bar.n)

    def read_results(self) -> None:
        """Fetches the totals of the steps recorded so far, and fails if a loss is not finite."""
        if not self._unread:
            return
        began = time.monotonic()
        unread, self._unread = self._unread, {}
        for step, totals in zip(unread, Totals.read(list(unread.values())), strict=True):
            if not math.isfinite(totals.loss):
                raise InputError(
                    f"the loss is {totals.loss} at step {step:,}, which was not saved: "
                    "lower --learning_rate, raise --warmup_steps or use --precision=float32"
                )
            self._totals = self._totals.plus(totals)
            self._timed_tokens += totals.tokens * (step not in self._untimed)
        self._read_at = time.monotonic()
        self._seconds += self._read_at - began
        self._status = (
            f"step {self._step:,}, loss {self._totals.loss / self._totals.target_tokens:.3f}, "
            + f"{self._timed_tokens / self._seconds:,.0f} tokens/s, " * bool(self._timed_tokens)
            + f"{tqdm.format_interval(self._left)} left"
        )
        self._bar.set_description_str(self._status, refresh=False)

    def log_training(self, rate: float, epoch: float) -> None:
        """Plots the learning rate, the epoch, and the mean losses and speed since the last call."""
        self.read_results()
        totals = self._totals
        self._logs = {
            "cross_entropy": totals.cross_entropy / totals.target_tokens,
            "loss": totals.loss / totals.target_tokens,
            "gradient_norm": totals.gradient_norm / max(totals.updates, 1),
            "learning_rate": rate,
        }
        self._plot("train", **self._logs, seconds=self._seconds, epoch=epoch)
        if self._timed_tokens:
            self._plot("train", tokens_per_second=self._timed_tokens / self._seconds)
        self._callbacks.on_train_batch_end(self._step, dict(self._logs))
        self._totals, self._timed_tokens, self._seconds = Totals(), 0.0, 0.0
        if self._bar.disable:  # Not a terminal: a log file gets lines instead.
            say(self._status)

    def log_validation(self, result: Validated, start: dict[str, float], is_best: bool) -> None:
        """Reports a validation beside `start`, the figures of the run's first weights, if any."""
        self._plot("validation", cross_entropy=result.cross_entropy, **result.scores)
        self._plot("first-words", **result.baseline)
        self._plot("start", **start)
        rows = [("source", "reference", "summary"), *result.samples]
        with self._writing("validation"):
            tf.summary.text(
                "samples", [[_as_text(cell) for cell in row] for row in rows], self._step
            )
        scores = ", ".join(f"{name} {score:.2f}" for name, score in result.scores.items())
        line = f"step {self._step:,}: validation cross-entropy {result.cross_entropy:.3f}, {scores}"
        line += " (best so far)" * is_best
        rivals = {"step 0": start if self._step else {}, "copying the first words": result.baseline}
        for rival, theirs in rivals.items():
            if known := [f"{theirs[name]:.2f}" for name in result.scores if name in theirs]:
                line += f"; {rival} scores {' / '.join(known)}"
        say(line)
        if self._step:
            measured = {"loss": result.cross_entropy, **result.scores}
            logs = self._logs | {f"val_{name}": value for name, value in measured.items()}
            self._callbacks.on_epoch_begin(self._validations)
            self._callbacks.on_epoch_end(self._validations, logs)
            self._validations += 1

    def _plot(self, run: str, **values: float) -> None:
        if not values:  # An empty run would still be listed in TensorBoard.
            return
        with self._writing(run):
            for tag, value in values.items():
                tf.summary.scalar(tag, value, self._step)

    @contextlib.contextmanager
    def _writing(self, run: str) -> Iterator[None]:
        try:
            if run not in self._writers:
                self._writers[run] = (
                    tf.summary.create_file_writer(str(self._folder / run))
                    if self._folder
                    else tf.summary.create_noop_writer()
                )
            with self._writers[run].as_default(), tf.device("CPU:0"):
                yield
        except tf.errors.OpError as error:
            raise InputError(f"{self._folder} can't be written: {first_line(error)}") from error

    def close(self) -> None:
        self._bar.close()
        for writer in self._writers.values():
            with contextlib.suppress(tf.errors.OpError):  # Failed writes were already reported.
                writer.close()


def _as_text(text: str) -> str:
    """Escapes Markdown and HTML marks as character references, so TensorBoard shows plain text."""
    return re.sub(r"[<>&\\`*_\[\]#|~]|^[-+=]|(?<=^\d)\.", lambda m: f"&#{ord(m.group())};", text)
