"""The training statistics that shortlist decoding uses, and their file in a model_dir."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from tfrecords_tools.base.files import read_arrays, reading, staged
from tfrecords_tools.features.vocabulary import RESERVED
from tfrecords_tools.records.reader import DataDir
from tfsum.models.interface import Model

SHORTLIST = "shortlist.npz"
_PARTNERS = 4
# This many of the most frequent target ids are on every useful shortlist, so none is a partner.
_COMMON = 500
# Counting stops at this many pairs of a source id and a target id: about 400,000 Gigaword examples.
_MOST_PAIRS = 10**8


class Shortlist(NamedTuple):
    """The target ids that are frequent, and those that tend to occur with each source id.

    The ids are those of the model's V words or subwords.

    Attributes:
        ranked: [V]: the reserved ids, then all others from the most frequent in targets down.
        partners: [V, 4]: the target ids most associated with each source id, padded with 0.
    """

    ranked: np.ndarray
    partners: np.ndarray

    @classmethod
    def learn(cls, data: DataDir, model: Model) -> "Shortlist":
        """Learns a shortlist from the first training pairs, which are in random order."""
        names = [f"source_{model.unit}", f"target_{model.unit}"]
        batches = data.examples("train", names).ragged_batch(1024)
        with data.reporting_damage():
            return cls.from_ids(map(itemgetter(*names), batches), model.vocab_size)

    @classmethod
    def from_ids(cls, batches: Iterable[Sequence[tf.RaggedTensor]], size: int) -> "Shortlist":
        """Learns from batches of source and target ids, ranking partners by Dice's coefficient."""
        parts, pairs = [], 0
        for batch in batches:
            parts.append([_incidence(ids, size) for ids in batch])
            pairs += np.dot(*(side.sum(axis=1) for side in parts[-1]))
            if pairs >= _MOST_PAIRS:
                break
        sources, targets = map(sparse.vstack, zip(*parts, strict=True))
        in_sources, in_targets = sources.sum(axis=0), targets.sum(axis=0)
        is_reserved = np.arange(len(in_targets)) < len(RESERVED)
        ranked = np.argsort(np.where(is_reserved, -np.inf, -in_targets), kind="stable")
        rare = ranked[_COMMON:]
        together = sparse.coo_array(sources.T @ targets[:, rare])
        source, target = together.row, rare[together.col]
        order = np.lexsort((-together.data / (in_sources[source] + in_targets[target]), source))
        source, target = source[order], target[order]
        place = np.arange(len(source)) - np.searchsorted(source, source)
        kept = (place < _PARTNERS) & ~is_reserved[source]
        partners = np.zeros((len(ranked), _PARTNERS), np.int32)
        partners[source[kept], place[kept]] = target[kept]
        return cls(ranked.astype(np.int32), partners)

    def write(self, model_dir: Path) -> None:
        with staged(model_dir / SHORTLIST) as path, path.open("wb") as file:
            np.savez_compressed(file, **self._asdict())

    @classmethod
    def read(cls, model_dir: Path) -> "Shortlist":
        path = model_dir / SHORTLIST
        with reading(path):
            return cls(**read_arrays(path))


def _incidence(ids: tf.RaggedTensor, size: int) -> sparse.csr_array:
    """Returns a sparse matrix [examples, V] that is 1 where an example contains an id."""
    places = ids.value_rowids().numpy(), ids.values.numpy()
    counts = sparse.csr_array((np.ones(len(places[0])), places), (int(ids.nrows()), size))
    return counts.sign()
