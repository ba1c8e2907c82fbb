"""Works out, in memory, what a data_dir of an earlier format doesn't store.

Formats 1 to 3 have no `stories.npz`, and their records hold held-out sources only up to the cut.
Their splits stay as they are.
"""

import itertools
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import warn
from tfrecords_tools.base.files import reading
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records.hashes import reading_hashes, source_hashes, story_hashes
from tfrecords_tools.records.manifest import MANIFEST, STORIES, TEST_TABLE, Manifest
from tfrecords_tools.records.reader import DataDir

_BATCH = 1024


def stories(folder: Path) -> dict[str, np.ndarray]:
    """Returns the arrays of `stories.npz` for a data_dir or a model_dir, from its records."""
    data_dir, is_complete = (folder, True) if (folder / MANIFEST).exists() else _data_of(folder)
    arrays = {"is_complete": np.array(is_complete)}
    if not data_dir:
        return arrays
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
    return arrays | dict(zip(data.manifest.splits, np.split(both, ends[:-1]), strict=True))


def _data_of(model_dir: Path) -> tuple[Path | None, bool]:
    """Returns a model's data_dir if it lies inside, and whether the model saw no other."""
    with reading(model_dir / "model.json"):
        model = json.loads((model_dir / "model.json").read_bytes())
        fingerprint, parent = model["data_fingerprint"], model["training"].get("init_from")
    for path in (model_dir / "data", model_dir / "annotated-data"):
        if (path / MANIFEST).exists() and Manifest.read(path).fingerprint == fingerprint:
            return path, not parent
    return None, False


def whole_test_pairs(data: DataDir) -> Iterable[tuple[str, str]]:
    """Returns the test pairs with whole sources, which only `test.jsonl` had before format 4."""
    table = data.path / TEST_TABLE
    if data.manifest.splits["test"].cut and not (data.path / STORIES).exists():
        if table.exists():
            with reading(table):
                rows = map(json.loads, table.read_bytes().splitlines())
                return [(row["source"], row["target"]) for row in rows]
        warn(f"{data.path} holds its test sources cut short: prepare it anew to have them whole")
    return data.pairs("test")
