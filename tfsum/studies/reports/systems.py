"""Reads a report's runs and their curves, and groups the runs that differ only in their seeds."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import warn
from tfsum.store.model_dir import CHECKPOINTS, EVENTS, has_checkpoint
from tfsum.store.study_note import StudyNote

_Scalars = dict[str, dict[int, float]]  # Logged values by TensorBoard tag, and then by step.


class Run(NamedTuple):
    """One model_dir, with its logged scalars and its number of weights.

    A folder that only holds another tool's summaries has no scalars and no weights.
    """

    folder: Path
    train: _Scalars
    validation: _Scalars
    weights: int | None

    def curve(self, kind: str, tag: str) -> tuple[np.ndarray, np.ndarray]:
        """Returns the epochs and the values of a tag. `kind` is `train` or `validation`."""
        values, epochs = getattr(self, kind).get(tag, {}), self.train.get("epoch", {})
        steps = sorted(values.keys() & epochs.keys())
        return np.array([epochs[s] for s in steps]), np.array([values[s] for s in steps])


class System(NamedTuple):
    """Runs that differ only in their seeds. `sweep` has the value of each swept flag."""

    name: str
    sweep: dict[str, str]
    runs: list[Run]

    @property
    def label(self) -> str:
        return " ".join([self.name, *map("=".join, self.sweep.items())])


def read_systems(folders: Sequence[Path]) -> list[System]:
    """Groups the runs into systems. A run from no study stands alone, named after its folder."""
    names = [folder.resolve().name for folder in folders]
    groups: dict[tuple[object, ...], System] = {}
    for folder, name in zip(folders, names, strict=True):
        key: tuple[object, ...] = (folder,)
        system = System(name if names.count(name) == 1 else str(folder), {}, [])
        if note := StudyNote.read(folder):
            key = (
                note.name,
                *sorted({**note.flags, **note.reached, "seed": ""}.items()),
                *note.sweep,
            )
            system = System(note.name, note.swept, [])
            if key not in groups and system.label in (other.label for other in groups.values()):
                system = system._replace(name=str(folder))
        train, validation = (_scalars(folder / EVENTS / kind) for kind in ("train", "validation"))
        groups.setdefault(key, system).runs.append(Run(folder, train, validation, _weights(folder)))
    return list(groups.values())


def _scalars(folder: Path) -> _Scalars:
    """Reads a folder's event files. Where a resumed run repeats steps, its newer values win."""
    scalars: _Scalars = {}
    for path in sorted(folder.glob("*tfevents*")):
        new: _Scalars = {}
        try:
            for event in tf.compat.v1.train.summary_iterator(str(path)):
                for value in event.summary.value:
                    if value.tensor.dtype == tf.float32.as_datatype_enum:
                        new.setdefault(value.tag, {})[event.step] = float(
                            tf.make_ndarray(value.tensor)
                        )
        except tf.errors.DataLossError:
            warn(f"{path} is cut short or damaged, so its curves end early")
        for tag, values in new.items():
            kept = {step: x for step, x in scalars.get(tag, {}).items() if step < min(values)}
            scalars[tag] = {**kept, **values}
    return scalars


def _weights(folder: Path) -> int | None:
    if not has_checkpoint(folder):
        return None
    variables = tf.train.list_variables(str(folder / CHECKPOINTS["latest"]))
    return sum(math.prod(shape) for name, shape in variables if name.startswith("weights/"))
