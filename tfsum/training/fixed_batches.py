"""Batches of a few fixed shapes, arranged in `tf.data` for a compiled step."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.processor import cores
from tfrecords_tools.records import schema
from tfrecords_tools.records.reader import WHOLE, DataDir, Part, read_pieces
from tfsum.layers.room import FixedRoom, MeasuringRoom
from tfsum.models.interface import Batch, Model
from tfsum.training.batching import Batches, epoch_seed, pairs_in_batch
from tfsum.training.dealing import Bucket, bucket_of, choose_buckets, deal
from tfsum.training.feeding import as_sent, on_devices

# Pairs are dealt within a block of records, which is in memory as a whole. A block has at least a
# shard's pairs, and at least this many batches, so that filling the last of each bucket is cheap.
_BLOCK_BATCHES = 256
_SAMPLED_BATCHES = 16  # So many of a bucket's fullest, on each side, settle its sizes.


class _Block(NamedTuple):
    """The batches of a block of records: each one's bucket, and its records' indexes there."""

    number: int
    batches: list[tuple[int, np.ndarray]]


class FixedBatches(Batches):
    """A split, in batches with as many pairs as `Batches` has on average, but in few shapes.

    Making it reads the lengths of all pairs. So every worker has the same shapes.

    Args:
        strategy: `stream` sends its batches to this worker's devices in it.
        workers: The number of parts that `epoch` and `stream` may be asked for.

    Attributes:
        buckets: The shapes of the padded ids.
    """

    def __init__(
        self,
        data: DataDir,
        split: str,
        model: Model,
        batch_tokens: int,
        strategy: tf.distribute.Strategy,
        workers: int = 1,
    ) -> None:
        super().__init__(data, split, model, batch_tokens)
        self._model, self._strategy = model, strategy
        blocks = min(math.ceil(self.per_epoch / _BLOCK_BATCHES), len(data.shards(split)))
        self._blocks = math.ceil(blocks / workers) * workers
        with data.reporting_damage():
            lengths = self._read_lengths()
        shares = 1 / pairs_in_batch(lengths.max(axis=1), batch_tokens)
        self.buckets = choose_buckets(lengths, shares, batch_tokens, model.settings.hidden_size)
        edges = np.arange(1, self._blocks) * len(lengths) // self._blocks
        self._lengths = np.split(lengths, edges)
        self._counts, self._fullest = self._survey()
        self.per_epoch = sum(self._counts)

    def epoch(self, seed: int | None = None, part: Part = WHOLE) -> tf.data.Dataset:
        return self._dataset(lambda: self._epoch(seed or 0, part), lambda batch, _: batch)

    def stream(self, seed: int, position: int, part: Part = WHOLE) -> Iterator[Batch]:
        first, skipped = divmod(position, sum(self._counts[part.number :: part.parts]))

        def blocks() -> Iterator[_Block]:
            left = skipped
            for epoch in itertools.count(first):
                for number, batches in self._epoch(epoch_seed(seed, epoch), part):
                    if batches[left:]:
                        yield _Block(number, batches[left:])
                    left = max(left - len(batches), 0)

        sizes = self._sizes

        def arranged(batch: Batch, bucket: tf.Tensor) -> Batch:
            room = FixedRoom({name: tf.gather(each, bucket) for name, each in sizes.items()})
            return as_sent(self._model.arrange(batch, room))

        return on_devices(self._dataset(blocks, arranged), self._strategy)

    def _read_lengths(self) -> np.ndarray:
        sides = [self._names["source"], self._names["target"]]

        def of_records(records: tf.Tensor) -> tf.Tensor:
            lists = schema.parse_lists(records, sides)
            return tf.stack([lists[side].row_lengths() for side in sides], axis=1)

        records = read_pieces(self._data.pieces(self._split, WHOLE)).batch(1024)
        return np.concatenate(list(_mapped(records, of_records).as_numpy_iterator()))

    def _dealt(self, number: int, rng: np.random.Generator) -> _Block:
        lengths, batches = self._lengths[number], []
        chosen = bucket_of(lengths, self.buckets)
        for index, bucket in enumerate(self.buckets):
            own = np.flatnonzero(chosen == index)
            batches += [(index, own[batch]) for batch in deal(lengths[own], bucket.pairs, rng)]
        return _Block(number, [batches[at] for at in rng.permutation(len(batches))])

    def _epoch(self, seed: int, part: Part) -> Iterator[_Block]:
        rng = np.random.default_rng(seed)
        for number in rng.permutation(range(part.number, self._blocks, part.parts)):
            yield self._dealt(number, rng)

    def _survey(self) -> tuple[list[int], list[_Block]]:
        """Returns each block's number of batches, and the fullest batches of each bucket."""
        counts, fullest = [], {}
        most: dict[tuple[int, int], int] = {}
        for number, lengths in enumerate(self._lengths):
            batches = self._dealt(number, np.random.default_rng(0)).batches
            counts.append(len(batches))
            totals = np.array([lengths[records].sum(axis=0) for _, records in batches])
            for key in itertools.product({bucket for bucket, _ in batches}, range(2)):
                bucket, side = key
                own = [at for at in np.argsort(-totals[:, side]) if batches[at][0] == bucket]
                if totals[own[0], side] > most.get(key, 0):
                    most[key] = totals[own[0], side]
                    fullest[key] = _Block(number, [batches[at] for at in own[:_SAMPLED_BATCHES]])
        return counts, list(fullest.values())

    @functools.cached_property
    def _sizes(self) -> dict[str, list[int]]:
        """The size in each bucket of every array that the model arranges.

        They are measured at their first use, since they depend on what the model has observed.
        """

        def measured(batch: Batch, bucket: tf.Tensor) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
            self._model.arrange(batch, room := MeasuringRoom())
            return bucket, room.sizes

        sizes: dict[str, list[int]] = {}
        for bucket, needs in self._dataset(lambda: self._fullest, measured).as_numpy_iterator():
            for name, needed in needs.items():
                each = sizes.setdefault(name, [1] * len(self.buckets))
                each[bucket] = max(each[bucket], int(needed))
        return sizes

    def _dataset(
        self, blocks: Callable[[], Iterable[_Block]], finish: Callable[[Batch, tf.Tensor], Any]
    ) -> tf.data.Dataset:
        """Returns what `finish` makes of each padded batch of the blocks, and of its bucket.

        Python runs only once for each block, so it holds up neither the cores nor the step.
        """

        def described() -> Iterator[tuple[Any, ...]]:
            for number, batches in blocks():
                buckets, records = zip(*batches, strict=True)
                pieces = self._data.pieces(self._split, Part(number, self._blocks))
                yield pieces, buckets, np.concatenate(records), np.cumsum([0, *map(len, records)])

        def read(pieces: Any, buckets: tf.Tensor, order: tf.Tensor, edges: tf.Tensor) -> Any:
            whole = read_pieces(pieces).batch(max(map(len, self._lengths)))
            return whole.get_single_element(), buckets, order, edges

        def cut(records: tf.Tensor, buckets: tf.Tensor, order: tf.Tensor, edges: tf.Tensor) -> Any:
            each = tf.data.Dataset.from_tensor_slices((buckets, edges[:-1], edges[1:]))
            return each.map(_plain(lambda b, start, end: (tf.gather(records, order[start:end]), b)))

        def padded(records: tf.Tensor, bucket: tf.Tensor) -> Any:
            shape = Bucket(*tf.unstack(tf.gather(np.array(self.buckets, np.int32), bucket)))
            return finish(self._padded(records, shape), bucket)

        names, numbers = (tf.TensorSpec([None], dtype) for dtype in (tf.string, tf.int64))
        signature = ((names, numbers, numbers), numbers, numbers, numbers)
        plans = tf.data.Dataset.from_generator(described, output_signature=signature)
        return _mapped(plans.map(_plain(read)).prefetch(1).flat_map(_plain(cut)), padded)

    def _padded(self, records: tf.Tensor, shape: Bucket) -> Batch:
        lists, batch = schema.parse_lists(records, list(self._names.values())), {}
        for name, values in self._renamed(lists).items():
            width = shape.target if name == "target" else shape.source
            if name not in ("source", "target"):  # A pretrained model's piece may hold two words.
                width *= tf.maximum(-(-tf.reduce_max(values.row_lengths()) // width), 1)
            batch[name] = values.to_tensor(shape=tf.stack([shape.pairs, width]))
        return self._with_copy_keys(batch)


def _plain(function: Callable[..., Any]) -> Any:
    return tf.autograph.experimental.do_not_convert(function)


def _mapped(dataset: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
    """Maps on every core, and keeps the order."""
    options = tf.data.Options()
    options.autotune.enabled = False  # Timing each small record takes longer than reading it.
    return dataset.map(_plain(function), num_parallel_calls=cores()).with_options(options)
