"""Reads a data_dir."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.records import schema
from tfrecords_tools.records.manifest import Manifest

_SHUFFLE_BUFFER = 20_000  # The records are shuffled on disk; this varies them between epochs.
_OPEN_SHARDS = 8


class DataDir:
    """A prepared corpus, checked against its manifest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = Manifest.read(path)
        self.manifest.check_shards(path)

    def shards(self, split: str) -> list[str]:
        return [str(self.path / name) for name in self.manifest.splits[split].shards]

    def examples(
        self, split: str, names: Sequence[str], seed: int | None = None
    ) -> tf.data.Dataset:
        """The named features of each pair: as stored, or in an order that `seed` fixes."""
        if seed is None:
            records = tf.data.TFRecordDataset(self.shards(split))
        else:
            shards = tf.data.Dataset.from_tensor_slices(self.shards(split))
            records = (
                shards.shuffle(len(shards), seed, reshuffle_each_iteration=False)
                .interleave(tf.data.TFRecordDataset, cycle_length=_OPEN_SHARDS)
                .shuffle(_SHUFFLE_BUFFER, seed, reshuffle_each_iteration=False)
            )
        return records.map(lambda record: schema.parse(record, names))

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
