"""Reads a data_dir."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.records import schema
from tfrecords_tools.records.manifest import Manifest

_SHUFFLE_BUFFER = 20_000  # The records are shuffled on disk; this varies them between epochs.
_OPEN_SHARDS = 8


class Part(NamedTuple):
    """Slice `number`, from 0, of a split's records cut into `parts` equal consecutive slices.

    Neighbouring slices share at most one shard.
    """

    number: int
    parts: int


WHOLE = Part(0, 1)
# Some shards, and how many records to skip in each and then to take.
Pieces = tuple[list[str], np.ndarray, np.ndarray]


@tf.autograph.experimental.do_not_convert
def _records(shard: tf.Tensor, skipped: tf.Tensor, taken: tf.Tensor) -> tf.data.Dataset:
    return tf.data.TFRecordDataset(shard).skip(skipped).take(taken)


def read_pieces(pieces: Pieces) -> tf.data.Dataset:
    """Returns the pieces' serialized records, in their stored order."""
    return tf.data.Dataset.from_tensor_slices(pieces).flat_map(_records)


class DataDir:
    """A prepared corpus, checked against its manifest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = Manifest.read(path)
        self.manifest.check_shards(path)

    def shards(self, split: str) -> list[str]:
        return [str(self.path / name) for name in self.manifest.splits[split].shards]

    def examples(
        self, split: str, names: Sequence[str], seed: int | None = None, part: Part = WHOLE
    ) -> tf.data.Dataset:
        """Returns the named features of each pair, shuffled by `seed` or else in stored order."""
        pieces = self.pieces(split, part)
        if seed is None:
            records = read_pieces(pieces)
        else:
            records = (
                tf.data.Dataset.from_tensor_slices(pieces)
                .shuffle(len(pieces[0]), seed, reshuffle_each_iteration=False)
                .interleave(_records, cycle_length=_OPEN_SHARDS)
                .shuffle(_SHUFFLE_BUFFER, seed, reshuffle_each_iteration=False)
            )
        options = tf.data.Options()
        options.autotune.enabled = False  # Timing each small record takes longer than parsing it.
        return records.map(lambda record: schema.parse(record, names)).with_options(options)

    def pieces(self, split: str, part: Part) -> Pieces:
        total, shards = self.manifest.splits[split].examples, self.shards(split)
        if total < part.parts:
            raise InputError(f"{self.path} has {total} {split} pairs, for {part.parts} workers")
        size = math.ceil(total / len(shards))
        starts = np.arange(len(shards)) * size
        first, last = (
            np.clip(total * (part.number + end) // part.parts - starts, 0, size) for end in (0, 1)
        )
        own = last > first
        return list(itertools.compress(shards, own)), first[own], (last - first)[own]

    def pairs(self, split: str) -> Iterator[tuple[str, str]]:
        with self.reporting_damage():
            for batch in self.examples(split, schema.TEXTS).batch(1024).as_numpy_iterator():
                for source, target in zip(*(batch[name] for name in schema.TEXTS), strict=True):
                    yield source.decode(), target.decode()

    @contextlib.contextmanager
    def reporting_damage(self) -> Iterator[None]:
        """Turns a failed checksum into an error that names the shard and the record."""
        try:
            yield
        except tf.errors.DataLossError as error:
            for shard in (path for split in self.manifest.splits for path in self.shards(split)):
                good = 0
                try:
                    for _ in tf.data.TFRecordDataset(shard):
                        good += 1
                except tf.errors.DataLossError:
                    raise InputError(
                        f"{shard}, record {good + 1}: the record is truncated or damaged. "
                        "Copy the file again, or prepare with --overwrite"
                    ) from error
            raise
