"""The training loop: steps, validation, checkpoints and resuming."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import keras
import tensorflow as tf

from tfrecords_tools.base.errors import InputError, say, warn
from tfrecords_tools.records.reader import DataDir, Part
from tfsum.models.interface import Model
from tfsum.models.weights import random_states
from tfsum.settings.pretrained import PretrainedSettings
from tfsum.settings.training import DEFAULT_EPOCHS, Training
from tfsum.store.checkpoints import Checkpoints
from tfsum.store.model_dir import EVENTS, has_checkpoint
from tfsum.training.batching import Batches
from tfsum.training.clock import Clock
from tfsum.training.consensus import Consensus
from tfsum.training.fixed_batches import FixedBatches
from tfsum.training.monitor import SYNC_SECONDS, Monitor
from tfsum.training.optimizer import learning_rate
from tfsum.training.profiling import Profiler
from tfsum.training.step import TrainStep
from tfsum.training.validation import Validation

_STEPS_TO_ESTIMATE = 10  # After this many steps, a time-limited run's last step is estimated.


@dataclasses.dataclass
class _Progress:
    """The counters of a run, which are checkpointed and so carry on when it is resumed."""

    step: float = 0
    batches: float = 0
    seconds: float = 0
    best_score: float = -1
    best_cross_entropy: float = math.inf
    best_step: float = 0
    since_best: float = 0  # The number of validations since the best one.


class Trainer:
    """Trains a model that was built in `strategy`'s scope, resuming what `model_dir` holds.

    Args:
        validation: It is None on every worker but the chief.
        clock: It has run since this process began its work on the run.
    """

    def __init__(
        self,
        model: Model,
        strategy: tf.distribute.Strategy,
        settings: Training,
        data: DataDir,
        model_dir: Path,
        validation: Validation | None,
        consensus: Consensus,
        clock: Clock,
    ) -> None:
        self._cluster, self._consensus = consensus.cluster, consensus
        self._model, self._settings, self._validation = model, settings, validation
        self._data, self._model_dir, self._clock = data, model_dir, clock
        given = data, "train", model, settings.batch_tokens
        self._train = (
            FixedBatches(*given, strategy, self._cluster.workers)
            if settings.jit_compile
            else Batches(*given)
        )
        self._step = TrainStep(model, strategy, settings)
        self._saved = {
            name: tf.Variable(value, dtype=tf.float64, trainable=False)
            for name, value in vars(_Progress()).items()
        }
        state = {"optimizer": self._step.state, "random": random_states(model)}
        self._checkpoints = Checkpoints(model_dir, model, progress=self._saved, **state)
        if has_checkpoint(model_dir):
            self._checkpoints.restore()
        self._now = _Progress(**{name: float(value) for name, value in self._saved.items()})
        if len(steps := set(self._consensus.of_all(self._now.step)[:, 0])) > 1:
            raise InputError(
                f"the workers stand at steps {min(steps):,.0f} and {max(steps):,.0f}: they must "
                f"all read one model_dir, so put {model_dir} on storage that they share"
            )
        # The last run may have been killed after it saved `latest`, but before it saved `best`.
        was_best = self._cluster.is_chief and self._now.step == self._now.best_step > 0
        if was_best and self._checkpoints.best_step() != self._now.step:
            self._checkpoints.save_best(int(self._now.step))
        self._next_agreement = 0.0
        self._last_step = self._planned_steps()
        # When the updates began and when they must end, as the workers last agreed.
        self._first_second, self._last_second = 0.0, clock.limit
        clock.resume(self._now.seconds)

    def _planned_steps(self) -> float:
        settings, now = self._settings, self._now
        epochs = settings.train_epochs or math.inf
        if not (settings.train_steps or settings.train_epochs or settings.train_minutes):
            epochs = DEFAULT_EPOCHS
        steps = (epochs * self._train.per_epoch - now.batches) / self._step.batches_per_step
        by_epochs = now.step + math.ceil(steps) if math.isfinite(steps) else math.inf
        return min(settings.train_steps or math.inf, by_epochs)

    def _share_done(self) -> float:
        """Returns the share of the updates that are made. Getting ready doesn't count."""
        now, first, last = self._now, self._first_second, self._last_second
        by_time = 1 if now.seconds >= last else max(now.seconds - first, 0) / max(last - first, 1)
        return max(now.step / max(self._last_step, 1), by_time)

    def _is_stalled(self) -> bool:
        return self._now.since_best >= (self._settings.patience or math.inf)

    def _is_done(self) -> bool:
        return self._share_done() >= 1 or self._is_stalled() or self._model.stop_training

    def run(self, callbacks: keras.callbacks.CallbackList) -> str:
        """Trains to the run's limit. Returns a sentence on what that gained, if it can be told."""
        now = self._now
        self._run(callbacks)
        if self._is_stalled():
            say(
                f"Stopped early at step {self._now.step:,.0f}, after {self._now.since_best:.0f} "
                "validations without a new best. To train on, raise --patience."
            )
        if not self._validation:
            return ""
        self._checkpoints.compact(int(now.step))
        self._validation.warn_unless_beaten(now.best_score, self._model.settings)
        return self._validation.gain(now.best_step, now.best_score, now.best_cross_entropy)

    def _run(self, callbacks: keras.callbacks.CallbackList) -> None:
        now = self._now
        if self._is_stalled():
            return
        if self._is_done():
            say(
                f"{self._model_dir} has reached its limit, at step {now.step:,.0f} and "
                f"{now.seconds / 60:.1f} minutes. To train on, raise --train_steps, "
                "--train_epochs or --train_minutes."
            )
            return
        say(
            f"{'Resuming' if now.step else 'Training'} {self._model.settings.name} at step "
            f"{now.step:,.0f}: {self._model.count_params():,} parameters, "
            f"{self._train.per_epoch / self._step.batches_per_step:,.0f} steps an epoch"
        )
        with self._data.reporting_damage():
            if not now.step:
                self._model.observe_batches(self._train.epoch(self._settings.seed))
            events, is_chief = self._model_dir / EVENTS, self._cluster.is_chief
            monitor = Monitor(events if is_chief else None, callbacks)
            profiler = Profiler(events / "train", self._settings.profiled if is_chief else range(0))
            self._step.on_compiling = monitor.note_compiling
            with contextlib.closing(monitor), contextlib.closing(profiler):
                if self._validation and not now.step:
                    self._begin(monitor, self._validation)
                callbacks.on_train_begin()
                with _deferred_interrupts() as interrupted:
                    self._loop(monitor, profiler, interrupted)
                callbacks.on_train_end()

    def _begin(self, monitor: Monitor, validation: Validation) -> None:
        """Validates weights that aren't random, so that training must beat them."""
        is_imported = has_checkpoint(self._model_dir)
        if not is_imported:
            self._checkpoints.begin()
            validation.plan.write(self._model_dir)
        is_pretrained = isinstance(self._model.settings, PretrainedSettings)
        if is_pretrained or is_imported or self._settings.init_from:
            self._clock.check_time_to_train()
            self._validate(monitor, validation)
            self._clock.check_time_to_train(validation.plan.seconds)

    def _loop(self, monitor: Monitor, profiler: Profiler, interrupted: list[int]) -> None:
        now, settings = self._now, self._settings
        part = Part(*self._cluster)
        batches = self._train.stream(settings.seed, int(now.batches) // part.parts, part)
        first_step, first_seconds, compiling = now.step, self._clock.seconds(), 0.0
        warned = self._warn_of_warmup(self._last_step)
        while not self._is_done():
            began, done = time.monotonic(), self._share_done()
            with profiler.step(int(now.step) + 1):
                totals = self._step(batches, int(now.step), done)
                took = time.monotonic() - began
            now.step += 1
            now.batches += self._step.batches_per_step
            seconds = self._clock.seconds()
            step, steps_here = int(now.step), now.step - first_step
            if steps_here == 1:  # The first step builds the graph, so later estimates skip it.
                pace, first_seconds = seconds - first_seconds, seconds
            elif monitor.is_compiling:
                compiling += took
            else:
                pace = (seconds - first_seconds - compiling) / (steps_here - 1)
            if step == 1 and self._validation:
                self._validation.plan = self._validation.plan._replace(ready=seconds)
                self._validation.plan.write(self._model_dir)
                if seconds > self._clock.limit / 2:
                    warn(
                        f"getting ready took {seconds / 60:.1f} of the {settings.train_minutes:g} "
                        "--train_minutes, which leaves little time to train. The same command with "
                        "more minutes goes on from where this run ends"
                    )
            left = max(0, min((self._last_step - step) * pace, self._last_second - seconds))
            if steps_here == _STEPS_TO_ESTIMATE and not warned and settings.train_minutes:
                self._warn_of_warmup(round(step + left / pace))
            left += self._validation_seconds() or 0
            monitor.record(step, totals, took, self._share_done(), left)
            stop = self._agree(pace, interrupted) if step >= self._next_agreement else 0

            if stop or self._is_done():
                profiler.close()
            is_due = step % settings.checkpoint_steps == 0 or self._is_done()
            if is_due or step % settings.log_steps == 0:
                rate = learning_rate(step - 1, self._model.settings.hidden_size, settings, done)
                monitor.log_training(float(rate), now.batches / self._train.per_epoch)
                is_due |= self._is_done()
            if self._validation and (is_due or stop):
                monitor.read_results()
                has_time = self._clock.has_time_to_validate(self._validation_seconds() or 0)
                if is_due and (has_time or self._is_done()):
                    self._validate(monitor, self._validation)
                else:
                    self._save(is_stop=not is_due)
            if is_due or stop:  # The other workers wait here until the chief has saved.
                stop = self._agree(pace, interrupted, reads_clock=False)
            if stop:
                say(f"Stopped and saved at step {step:,}. The same command resumes.")
                raise SystemExit(128 + stop)

    def _validation_seconds(self) -> float | None:
        return self._validation.plan.seconds if self._validation else None

    def _agree(self, pace: float, interrupted: list[int], reads_clock: bool = True) -> int:
        """Adopts the chief's clock and patience count. Returns any worker's stop signal, or 0.

        Each exchange makes every worker wait for its GPUs. So several workers exchange only about
        once a second, measured in steps at the chief's `pace` (seconds per step). The run's clock
        doesn't advance between exchanges.
        """
        now = self._now
        times = now.seconds, self._last_second
        if reads_clock:
            times = self._clock.seconds(), self._clock.last_update(self._validation_seconds())
        ready = self._validation.plan.ready if self._validation else 0
        stop = max(interrupted, default=0)
        each = self._consensus.of_all(ready, *times, pace, now.since_best, stop)
        chiefs = each[0, :-1].tolist()
        self._first_second, now.seconds, self._last_second, pace, now.since_best = chiefs
        if now.seconds >= self._last_second:  # What is left belongs to the last validation.
            now.seconds = max(now.seconds, self._clock.limit)
        if self._cluster.workers > 1:
            self._next_agreement = now.step + SYNC_SECONDS // pace
        return int(each[:, -1].max())

    def _warn_of_warmup(self, last_step: float) -> bool:
        warmup = self._settings.warmup_steps
        if warmup > last_step:
            warn(
                f"the warm-up of {warmup:,} steps is longer than this run of about "
                f"{last_step:,.0f}, so the learning rate stays below {last_step / warmup:.1%} of "
                "its peak: lower --warmup_steps, train for longer or choose a smaller size"
            )
        return warmup > last_step

    def _validate(self, monitor: Monitor, validation: Validation) -> None:
        """Validates the model and saves a checkpoint, also as `best` if it is the best so far.

        The weights of step 0 are saved only as the best, since there is nothing to resume yet.
        """
        now = self._now
        with self._clock.measuring():
            result = validation(int(now.step), self._clock.for_validation)
        validation.plan.write(self._model_dir)
        if now.step and not now.best_step and validation.plan.start:
            is_best = result.beats_start(now.best_score, validation.plan.start_lines)
        else:
            is_best = result.beats(now.best_score, now.best_cross_entropy)
        now.since_best = 0 if is_best else now.since_best + 1
        if is_best:
            now.best_score, now.best_cross_entropy = result.score, result.cross_entropy
            now.best_step = now.step
            # This comes first, because a run that resumes from `latest` can only redo `best`.
            if result.calibration:
                result.calibration.write(self._model_dir)
        if now.step:
            self._save()
        if is_best:
            self._checkpoints.save_best(int(now.step))
        monitor.log_validation(result, validation.plan.start or {}, is_best)

    def _save(self, is_stop: bool = False) -> None:
        for name, value in vars(self._now).items():
            self._saved[name].assign(value)
        # Until the end, a second checkpoint is kept in case the newest is damaged.
        kept = max(1 if self._is_done() else 2, self._settings.average_checkpoints)
        self._checkpoints.save(int(self._now.step), kept, is_stop)


@contextlib.contextmanager
def _deferred_interrupts() -> Iterator[list[int]]:
    """Yields a list that records the first Ctrl-C or SIGTERM. A second signal acts at once."""
    received: list[int] = []
    # Only the main thread can handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in previous:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
