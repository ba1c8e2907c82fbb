"""Saves and restores the latest checkpoints, with all training state, and the best weights."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError, first_line, warn
from tfrecords_tools.base.files import text_output
from tfsum.models.catalogue import build_model
from tfsum.models.interface import Model
from tfsum.models.transformer import Transformer
from tfsum.models.weights import weight_values
from tfsum.settings.decoding import SavedWeights
from tfsum.store.model_dir import CHECKPOINTS, Description, has_checkpoint

_LIST, _STOP = "checkpoint", "stop"
_OURS = re.compile(rf"(?:ckpt|{_STOP})-\d+")
_LISTED = re.compile(rf'all_model_checkpoint_paths: "({_OURS.pattern})"')


def _step(name: str) -> int:
    return int(name.split("-")[1])


def _regular(names: list[str]) -> list[str]:
    return [name for name in names if not name.startswith(_STOP)]


class Checkpoints:
    """One kind of checkpoint, `latest` or `best`, of a model and any further `state`.

    `tf.train.CheckpointManager` would count a checkpoint written at a stop among the newest, so an
    interruption would change which ones are averaged. It also leaves half-written files behind.
    """

    def __init__(
        self, model_dir: Path, kind: str, model: Model, kept: int = 1, **state: Any
    ) -> None:
        self._folder = model_dir / CHECKPOINTS[kind]
        self._model = model
        self._weights = tf.train.Checkpoint(weights=weight_values(model))
        self._checkpoint = tf.train.Checkpoint(weights=weight_values(model), **state)
        self._state = set(state)
        self._kept = kept
        values = tf.nest.flatten([weight_values(model), state.get("optimizer", [])])
        self._floats = [value for value in values if value.dtype.is_floating]

    def save(self, step: int, is_stop: bool = False) -> None:
        """Writes a checkpoint, adds it to the list file, and only then removes older ones.

        A checkpoint counts only once the list names it. One that is saved because training was
        stopped (`is_stop`) displaces no regular checkpoint, so a stop doesn't change the average.
        """
        if not all(tf.reduce_all(tf.math.is_finite(value)) for value in self._floats):
            raise InputError(
                f"the weights broke at step {step:,}, which was not saved: lower --learning_rate"
            )
        listed = self._names() if (self._folder / _LIST).exists() else []
        names = [name for name in listed if _step(name) < step]
        names.append(f"{_STOP if is_stop else 'ckpt'}-{step}")
        kept = {*_regular(names)[-self._kept :], *names[-min(2, self._kept) :]}
        with self._reporting("can't be written"):
            try:
                self._checkpoint.write(str(self._folder / names[-1]))
                with text_output(self._folder / _LIST) as file:  # In TensorFlow's own format.
                    print(f'model_checkpoint_path: "{names[-1]}"', file=file)
                    for name in sorted(kept, key=_step):
                        print(f'all_model_checkpoint_paths: "{name}"', file=file)
            finally:
                self._remove_unlisted()

    def _remove_unlisted(self) -> None:
        listed = self._names() if (self._folder / _LIST).exists() else []
        for path in list(self._folder.iterdir()) if self._folder.exists() else ():
            if _OURS.match(path.name) and path.name.split(".")[0] not in listed:
                (tf.io.gfile.rmtree if path.is_dir() else tf.io.gfile.remove)(str(path))

    def newest_step(self) -> int | None:
        return _step(self._names()[-1]) if (self._folder / _LIST).exists() else None

    def restore(self) -> None:
        """Restores the newest undamaged checkpoint. An imported one has only weights."""
        names = self._names()
        for name, before in zip(names[::-1], [*names[-2::-1], None], strict=True):
            try:
                with self._reporting(f"is damaged at {name}, or is not this model's"):
                    path = str(self._folder / name)
                    parts = {key.split("/")[0] for key, _ in tf.train.list_variables(path)}
                    checkpoint = self._checkpoint if parts & self._state else self._weights
                    checkpoint.read(path).expect_partial().assert_existing_objects_matched()
                return
            except InputError as error:
                if not before:
                    raise
                warn(f"{error}. Falling back to that of step {_step(before):,}")

    def restore_average(self) -> None:
        """Sets the model's weights to their mean over the regular checkpoints that are kept."""
        with self._reporting("is damaged, or is not this model's"):
            names = self._names()
            paths = [str(self._folder / name) for name in _regular(names) or names[-1:]]
            floats = [w for w in self._model.weights if w.value.dtype.is_floating]
            sums = [np.zeros(weight.shape, np.float32) for weight in floats]
            for path in paths:
                self._weights.read(path).expect_partial().assert_existing_objects_matched()
                for total, weight in zip(sums, floats, strict=True):
                    total += weight.numpy()
        for total, weight in zip(sums, floats, strict=True):
            weight.assign(total / len(paths))

    def _names(self) -> list[str]:
        """Returns the names in the list file, from the oldest checkpoint to the newest."""
        listed = _LISTED.findall((self._folder / _LIST).read_bytes().decode(errors="replace"))
        if not listed:
            raise InputError(f"{self._folder / _LIST} is damaged: it names no checkpoint")
        return listed

    @contextlib.contextmanager
    def _reporting(self, problem: str) -> Iterator[None]:
        try:
            yield
        except (tf.errors.OpError, ValueError, AssertionError, RuntimeError, IndexError) as error:
            cause = first_line(error)
            raise InputError(f"the checkpoint in {self._folder} {problem}: {cause}") from error


def load_model(saved: SavedWeights) -> tuple[Description, Transformer]:
    """Returns a model_dir's description, and its model in float32 with the chosen weights.

    Before any validation, asking for the best weights gives the latest.
    """
    description = Description.read(saved.model_dir)
    averages = description.training.get("average_checkpoints", 1) > 1
    wanted = saved.checkpoint or ("average" if averages else "best")
    kind = "best" if wanted == "best" and has_checkpoint(saved.model_dir, "best") else "latest"
    if not has_checkpoint(saved.model_dir, kind):
        raise InputError(f"{saved.model_dir} has no {wanted} checkpoint yet")
    model = build_model(description.model, description.sizes)
    checkpoints = Checkpoints(saved.model_dir, kind, model)
    if wanted == "average":
        checkpoints.restore_average()
    else:
        checkpoints.restore()
    return description, model
