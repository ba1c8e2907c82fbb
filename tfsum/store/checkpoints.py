"""The latest checkpoints, with all that training needs, and the best weights."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfsum.models.catalogue import build_model
from tfsum.models.transformer import Transformer
from tfsum.models.weights import weight_values
from tfsum.settings.decoding import SavedWeights
from tfsum.store.model_dir import CHECKPOINTS, Description, has_checkpoint


class Checkpoints:
    """One kind of checkpoint, `latest` or `best`, of a model and any further `state`."""

    def __init__(
        self, model_dir: Path, kind: str, model: Transformer, kept: int = 1, **state: Any
    ) -> None:
        self._folder = model_dir / CHECKPOINTS[kind]
        self._model = model
        self._weights = tf.train.Checkpoint(weights=weight_values(model))
        self._checkpoint = tf.train.Checkpoint(weights=weight_values(model), **state)
        self._state = set(state)
        self._kept = kept

    def save(self, step: int) -> None:
        with self._reporting("can't be written"):
            manager = tf.train.CheckpointManager(self._checkpoint, str(self._folder), self._kept)
            manager.save(step)

    def restore(self) -> None:
        """Reads the newest one. An imported checkpoint has weights, and no further state."""
        with self._reporting("is damaged, or is not this model's"):
            path = self._paths()[-1]
            parts = {name.split("/")[0] for name, _ in tf.train.list_variables(path)}
            checkpoint = self._checkpoint if parts & self._state else self._weights
            checkpoint.read(path).expect_partial().assert_existing_objects_matched()

    def restore_average(self) -> None:
        """Gives the model the mean weights of all that are kept."""
        with self._reporting("is damaged, or is not this model's"):
            paths = self._paths()
            sums = [np.zeros(weight.shape, np.float32) for weight in self._model.weights]
            for path in paths:
                self._weights.read(path).expect_partial().assert_existing_objects_matched()
                for total, weight in zip(sums, self._model.get_weights(), strict=True):
                    total += weight
        self._model.set_weights([total / len(paths) for total in sums])

    def _paths(self) -> list[str]:
        """From the oldest to the newest."""
        state = tf.train.get_checkpoint_state(str(self._folder))
        if state is None:
            raise ValueError("its list of checkpoints can't be read")
        return list(state.all_model_checkpoint_paths)

    @contextlib.contextmanager
    def _reporting(self, problem: str) -> Iterator[None]:
        try:
            yield
        except (tf.errors.OpError, ValueError, AssertionError, RuntimeError, IndexError) as error:
            cause = getattr(error, "message", str(error)).split("\n")[0][:300]
            raise InputError(f"the checkpoint in {self._folder} {problem}: {cause}") from error


def load_model(saved: SavedWeights) -> tuple[Description, Transformer]:
    """Builds a model_dir's model in float32. Before any validation, the best is the latest."""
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
