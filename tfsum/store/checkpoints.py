"""Saves and restores a run's latest weights, its best weights, and the state that resumes it.

Each of the three has its own folder. The two folders of weights each have a list file in
TensorFlow's format, and a checkpoint counts only once a list names it. Every change writes its
files, then replaces the list, and only then removes files, so a kill at any moment is safe. Frozen
weights are in no checkpoint: they are written once, to a fourth folder, before the first one.

`tf.train.CheckpointManager` would count a checkpoint written at a stop among the newest, so an
interruption would change which ones are averaged. It also leaves half-written files behind.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError, first_line, warn
from tfrecords_tools.base.files import text_output
from tfsum.models.interface import Model
from tfsum.models.loading import PLAIN, Loader
from tfsum.models.transformer import Transformer
from tfsum.models.weights import weight_values
from tfsum.settings.decoding import SavedWeights
from tfsum.store.identity import stored_identity
from tfsum.store.migrations import holds_training_state
from tfsum.store.model_dir import (
    CHECKPOINTS,
    FROZEN,
    OPTIMIZER,
    Description,
    has_checkpoint,
    is_best_untrained,
)

_LIST, _STOP = "checkpoint", "stop"
_OURS = re.compile(rf"(?:ckpt|{_STOP})-\d+")
_LISTED = re.compile(rf'all_model_checkpoint_paths: "(?:\.\./(\w+)/)?({_OURS.pattern})"')


def broken_weights(step: int) -> InputError:
    return InputError(
        f"the weights broke at step {step:,}, which was not saved: lower --learning_rate"
    )


def _step(path: Path) -> int:
    return int(path.name.split("-")[1])


def _regular(paths: list[Path]) -> list[Path]:
    return [path for path in paths if not path.name.startswith(_STOP)]


def _index(path: Path) -> Path:
    return path.with_suffix(".index")


def _are_equal(one: Path, other: Path) -> bool:
    """Compares two checkpoints by their indexes, which hold a checksum of every tensor."""
    one, other = _index(one), _index(other)
    return one.exists() and other.exists() and one.read_bytes() == other.read_bytes()


def _listed(folder: Path) -> list[Path]:
    """Returns the checkpoints that a folder's list names, from the oldest to the newest."""
    if not (folder / _LIST).exists():
        return []
    found = _LISTED.findall((folder / _LIST).read_bytes().decode(errors="replace"))
    if not found:
        raise InputError(f"{folder / _LIST} is damaged: it names no checkpoint")
    return [(folder.parent / other if other else folder) / name for other, name in found]


def _write_list(folder: Path, paths: list[Path]) -> None:
    names = [p.name if p.parent == folder else f"../{p.parent.name}/{p.name}" for p in paths]
    with text_output(folder / _LIST) as file:
        print(f'model_checkpoint_path: "{names[-1]}"', file=file)
        for name in names:
            print(f'all_model_checkpoint_paths: "{name}"', file=file)


def _remove_all_but(folder: Path, kept: list[Path]) -> None:
    for path in list(folder.iterdir()) if folder.exists() else ():
        if _OURS.match(path.name) and folder / path.name.split(".")[0] not in kept:
            (tf.io.gfile.rmtree if path.is_dir() else tf.io.gfile.remove)(str(path))


@contextlib.contextmanager
def _reporting(folder: Path, problem: str) -> Iterator[None]:
    try:
        yield
    except (tf.errors.OpError, ValueError, AssertionError, RuntimeError, IndexError) as error:
        raise InputError(f"the checkpoint in {folder} {problem}: {first_line(error)}") from error


def write_weights(model: Transformer, path: Path) -> None:
    """Writes all weights of a model that is never trained."""
    tf.train.Checkpoint(weights=weight_values(model)).write(str(path))


def read_weights(model: Transformer, path: Path) -> None:
    with _reporting(path.parent, "is damaged"):
        _read(tf.train.Checkpoint(weights=weight_values(model)), path)


def _read(checkpoint: tf.train.Checkpoint, path: Path) -> None:
    if weights := getattr(checkpoint, "weights", None):
        keys = (key.split("/") for key, _ in tf.train.list_variables(str(path)))
        stored = {
            key[1].replace(".S", "/").replace("..", ".") for key in keys if key[0] == "weights"
        }
        for name in sorted(stored ^ weights.keys()):
            owner, other = ("it", "the model") if name in stored else ("the model", "it")
            raise ValueError(f"{owner} has the weight {name}, which {other} lacks")
    checkpoint.read(str(path)).expect_partial().assert_existing_objects_matched()


class Checkpoints:
    """The checkpoints of a model, and of the further `state` that training needs to resume."""

    def __init__(self, model_dir: Path, model: Model, **state: Any) -> None:
        self._latest, self._best = (model_dir / CHECKPOINTS[kind] for kind in ("latest", "best"))
        self._model_dir, self._optimizer = model_dir, model_dir / OPTIMIZER
        weights = weight_values(model)
        frozen = {name: weights.pop(name) for name in sorted(model.frozen)}
        self._frozen = tf.train.Checkpoint(weights=frozen) if frozen else None
        self._weights = tf.train.Checkpoint(weights=weights)
        self._state = tf.train.Checkpoint(**state) if state else None
        self._floats = [value for value in weights.values() if value.dtype.is_floating]
        optimizer = tf.nest.flatten(state.get("optimizer", []))
        self._moments = [value for value in optimizer if value.dtype.is_floating]

    def begin(self) -> None:
        """Starts a new run: removes what one that never trained left, and saves frozen weights."""
        with self._writing():
            for folder in (self._best, self._model_dir / FROZEN):
                if folder.exists():
                    tf.io.gfile.rmtree(str(folder))
            if self._frozen:
                self._frozen.write(str(self._model_dir / FROZEN / "weights"))

    def save(self, step: int, kept: int = 1, is_stop: bool = False) -> None:
        """Saves the weights and the state as the latest, and keeps `kept` regular checkpoints.

        One that is saved because training was stopped (`is_stop`) displaces no regular checkpoint,
        so a stop doesn't change the average.
        """
        if not all(tf.reduce_all(tf.math.is_finite(x)) for x in self._floats + self._moments):
            raise broken_weights(step)
        new = self._latest / f"{_STOP if is_stop else 'ckpt'}-{step}"
        paths = [*(path for path in _listed(self._latest) if _step(path) < step), new]
        with self._writing():
            self._weights.write(str(new))
            if self._state:
                self._state.write(str(self._optimizer / new.name))
            wanted = {*_regular(paths)[-kept:], *paths[-min(2, kept) :]}
            _write_list(self._latest, sorted(wanted, key=_step))

    def save_best(self, step: int) -> None:
        """Saves the weights as the best. Any that `compact` shared are first copied back."""
        with self._writing():
            latest = _listed(self._latest)
            for shared in (path for path in latest if path.parent == self._best):
                for path in self._best.iterdir():
                    if path.stem == shared.name:
                        tf.io.gfile.copy(str(path), str(self._latest / path.name), overwrite=True)
                _write_list(self._latest, [self._latest / path.name for path in latest])
            self._weights.write(str(self._best / f"ckpt-{step}"))
            _write_list(self._best, [self._best / f"ckpt-{step}"])

    def best_step(self) -> int | None:
        return max(map(_step, _listed(self._best)), default=None)

    def compact(self, step: int) -> None:
        """Leaves a run that ended at `step` with each set of weights once, and its last state.

        The list of the latest checkpoints names the best in place of one that equals it.
        """
        with self._writing(first_state=step):
            latest = _listed(self._latest)
            for best in _listed(self._best):
                copy = self._latest / best.name
                if copy in latest and _are_equal(copy, best):
                    _write_list(self._latest, [best if path == copy else path for path in latest])

    def restore(self, kind: str = "latest") -> None:
        """Restores the newest undamaged checkpoint of a kind, with its state if there is any."""
        self._restore_frozen()
        paths = _listed(self._model_dir / CHECKPOINTS[kind])
        for path, before in zip(paths[::-1], [*paths[-2::-1], None], strict=True):
            try:
                with _reporting(path.parent, f"is damaged at {path.name}, or is not this model's"):
                    _read(self._weights, path)
                if self._state and _step(path):  # An imported model is at step 0, with no state.
                    self._restore_state(path)
                return
            except InputError as error:
                if not before:
                    raise
                warn(f"{error}. Falling back to that of step {_step(before):,}")

    def _restore_frozen(self) -> None:
        if self._frozen:
            with _reporting(self._model_dir / FROZEN, "is damaged, or is not this model's"):
                _read(self._frozen, self._model_dir / FROZEN / "weights")

    def _restore_state(self, weights: Path) -> None:
        path = weights if holds_training_state(weights) else self._optimizer / weights.name
        if not _index(path).exists():
            raise InputError(
                f"{self._model_dir} can't be resumed, since {_index(path)} is gone. To train on "
                f"from its weights, give --init_from={self._model_dir} and a new --model_dir"
            )
        with _reporting(path.parent, f"is damaged at {path.name}, or is not this model's"):
            _read(self._state, path)

    def restore_average(self) -> None:
        """Sets the model's weights to their mean over the regular checkpoints that are kept."""
        listed = _listed(self._latest)
        paths = _regular(listed) or listed[-1:]
        self._restore_frozen()
        sums = [np.zeros(weight.shape, np.float32) for weight in self._floats]
        for path in paths:
            with _reporting(path.parent, "is damaged, or is not this model's"):
                _read(self._weights, path)
            for total, weight in zip(sums, self._floats, strict=True):
                total += weight.numpy()
        for total, weight in zip(sums, self._floats, strict=True):
            weight.assign(total / len(paths))

    @contextlib.contextmanager
    def _writing(self, first_state: int = 0) -> Iterator[None]:
        """Afterwards, removes what no list names, and the states from before `first_state`."""
        with _reporting(self._model_dir, "can't be written"):
            try:
                yield
            finally:
                latest = _listed(self._latest)
                states = [self._optimizer / p.name for p in latest if _step(p) >= first_state]
                _remove_all_but(self._latest, latest)
                _remove_all_but(self._best, latest + _listed(self._best))
                _remove_all_but(self._optimizer, states)


def load_model(saved: SavedWeights, load: Loader = PLAIN) -> tuple[Description, Transformer]:
    """Returns a model_dir's description, and its model with the chosen weights.

    Before any validation, asking for the best weights gives the latest.
    """
    description = Description.read(saved.model_dir)
    averages = description.training.get("average_checkpoints", 1) > 1
    averages &= not is_best_untrained(saved.model_dir)
    wanted = saved.checkpoint or ("average" if averages else "best")
    kind = "best" if wanted == "best" and has_checkpoint(saved.model_dir, "best") else "latest"
    if not has_checkpoint(saved.model_dir, kind):
        raise InputError(f"{saved.model_dir} has no {wanted} checkpoint yet")

    def fill(model: Transformer) -> None:
        checkpoints = Checkpoints(saved.model_dir, model)
        checkpoints.restore_average() if wanted == "average" else checkpoints.restore(kind)

    def identity() -> list[str]:
        return [stored_identity(saved.model_dir), wanted]

    return description, load(description.model, description.sizes, fill, identity)
