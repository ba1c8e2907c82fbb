"""Reads and writes `stories.npz`, which tells the stories of a data_dir or a model_dir by split."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.files import read_arrays, reading, staged
from tfrecords_tools.corpus.sources import SPLITS
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records import migrations
from tfrecords_tools.records.hashes import reading_hashes, source_hashes, story_hashes
from tfrecords_tools.records.manifest import STORIES
from tfrecords_tools.records.reader import DataDir

_BATCH = 1024


@dataclasses.dataclass(frozen=True)
class Stories:
    """What a model, and every model that it started from, was trained, validated and tested on.

    Attributes:
        hashes: Each split's story hashes and reading hashes together. A hash belongs to one split
            only, the first that has it, since a story that was trained on isn't held out.
        is_complete: False if some of the stories can't be told.
    """

    hashes: dict[str, np.ndarray]
    is_complete: bool = True

    @classmethod
    def of(cls, *parts: dict[str, np.ndarray], is_complete: bool = True) -> "Stories":
        """Gathers the hashes of all `parts`, each of which may lack splits."""
        hashes: dict[str, np.ndarray] = {}
        nothing = np.zeros(0, np.uint64)
        for split in SPLITS:
            found = np.concatenate([nothing, *(part.get(split, nothing).ravel() for part in parts)])
            hashes[split] = np.setdiff1d(found, np.concatenate([nothing, *hashes.values()]))
        return cls(hashes, is_complete)

    @classmethod
    def read(cls, folder: Path) -> "Stories":
        if not (path := folder / STORIES).exists():
            data_dir, is_complete = migrations.records_of(folder)
            return cls.of(_hash_records(data_dir) if data_dir else {}, is_complete=is_complete)
        with reading(path):
            arrays = read_arrays(path)
            return cls.of(arrays, is_complete=bool(arrays["is_complete"]))

    def write(self, folder: Path) -> None:
        arrays: dict[str, Any] = {"is_complete": self.is_complete, **self.hashes}
        with staged(folder / STORIES) as path, path.open("wb") as file:
            np.savez(file, **arrays)

    def joined(self, other: "Stories") -> "Stories":
        is_complete = self.is_complete and other.is_complete
        return Stories.of(self.hashes, other.hashes, is_complete=is_complete)

    def shares(self, split: str, other: "Stories", *others_splits: str) -> bool:
        """Returns whether a story of `split` is in any of the named splits of `other`."""
        return any(np.isin(self.hashes[split], other.hashes[s]).any() for s in others_splits)


def _hash_records(data_dir: Path) -> dict[str, np.ndarray]:
    """Returns the story hashes and reading hashes of each split's records."""
    data, featurizer = DataDir(data_dir), Featurizer.read(data_dir)
    hashes, readings = [], []
    for split in data.manifest.splits:
        pairs = data.pairs(split)
        while sources := [source for source, _ in itertools.islice(pairs, _BATCH)]:
            words = featurizer.splitter(tf.constant(sources), featurizer.max_source_length).words
            readings.append(reading_hashes(words).numpy())
            hashes.append(np.array([source_hashes(source) for source in sources], np.uint64))
    both = np.stack([story_hashes(np.concatenate(hashes)), np.concatenate(readings)], axis=1)
    ends = np.cumsum([split.examples for split in data.manifest.splits.values()])
    return dict(zip(data.manifest.splits, np.split(both, ends[:-1]), strict=True))
