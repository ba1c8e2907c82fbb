"""A Hugging Face model's tensors, read without PyTorch, and their match with tfsum's weights."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401  Lets NumPy read bfloat16.
import numpy as np
import safetensors

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import Snapshot


class Tensors:
    """A snapshot's weights, each read when it is asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._paths: dict[str, Path] = {}
        for path in snapshot.weight_files():
            with _opened(path) as file:
                self._paths.update(dict.fromkeys(file.keys(), path))

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._paths:
            raise InputError(f"--pretrained={self.snapshot.name} is not whole: it has no {name}")
        with _opened(self._paths[name]) as file:
            return file.get_tensor(name).astype(np.float32, copy=False)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except safetensors.SafetensorError as error:
        raise InputError(f"{path} is damaged, so get it again: {error}") from error


class Twin(NamedTuple):
    """One of tfsum's weights, paired with the Hugging Face tensor that corresponds to it.

    Attributes:
        outputs: For a kernel, which Hugging Face stores transposed, its number of outputs.
        factor: The Hugging Face tensor times this factor equals the weight.
        first_rows: For a table with other special ids, the tensor's row for each of tfsum's first.
    """

    name: str
    weight: Any
    outputs: int | None = None
    factor: float = 1.0
    first_rows: tuple[int, ...] = ()

    def taken(self, theirs: np.ndarray) -> Any:
        """Returns the weight's values, given the tensor's, which it may overwrite."""
        import tensorflow as tf

        if self.factor != 1:
            theirs *= np.float32(self.factor)
        theirs[: len(self.first_rows)] = theirs[list(self.first_rows)]
        return tf.reshape(tf.transpose(theirs) if self.outputs else theirs, self.weight.shape)

    def give(self) -> np.ndarray:
        values = self.weight.numpy() / np.float32(self.factor)
        values[list(self.first_rows)] = values[: len(self.first_rows)].copy()
        return np.ascontiguousarray(values.reshape(-1, self.outputs).T if self.outputs else values)
