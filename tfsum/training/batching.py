"""Batches of about equal numbers of tokens, in tf-models' length buckets."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterator

import tensorflow as tf

from tfrecords_tools.features.vocabulary import UNKNOWN_ID
from tfrecords_tools.records.reader import WHOLE, DataDir, Part
from tfsum.models.interface import COPY_KEYS, Batch, Model

_FIRST_BOUND, _GROWTH, _LAST_BOUND = 8, 1.1, 257
_SHUFFLED_BATCHES = 1024


def bucket_bounds(longest: int) -> list[int]:
    """Returns the buckets' exclusive upper bounds on length, enough to hold `longest`.

    They are tf-models' bounds, continued at the same growth rate past its last one.
    """
    bounds = [_FIRST_BOUND]
    while bounds[-1] < max(_LAST_BOUND, longest + 1):
        bound = max(bounds[-1] + 1, int(bounds[-1] * _GROWTH))
        bounds.append(_LAST_BOUND if bounds[-1] < _LAST_BOUND < bound else bound)
    return bounds


def _batch_sizes(bounds: list[int], batch_tokens: int) -> list[int]:
    return [max(1, batch_tokens // bound) for bound in bounds]


def bucketed(pairs: tf.data.Dataset, bounds: list[int], batch_tokens: int) -> tf.data.Dataset:
    """Groups pairs into padded batches, bucketed by the length of each pair's longer side."""
    return pairs.bucket_by_sequence_length(
        lambda pair: tf.maximum(tf.size(pair["source"]), tf.size(pair["target"])),
        bounds[:-1],
        _batch_sizes(bounds, batch_tokens),
    )


@tf.autograph.experimental.do_not_convert
def _with_copy_keys(pair: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Replaces the hashes of a pair's unknown words with the `COPY_KEYS` entries.

    Unknown words without a hash all count as the same word.
    """
    pair = dict(pair)
    hashes, ids = pair.pop("unknown"), tf.concat([pair["source"], pair["target"]], axis=0)
    places = tf.where(ids == UNKNOWN_ID)[: tf.size(hashes)]
    keys, length = tf.tensor_scatter_nd_update(ids, places, -1 - hashes), tf.size(pair["source"])
    return {**pair, **dict(zip(COPY_KEYS, (keys[:length], keys[length:]), strict=True))}


class Batches:
    """A split of a data_dir, batched for one model.

    Attributes:
        per_epoch: The number of batches in an epoch, which is the same in any order.
        spec: The `tf.TensorSpec` of each tensor in a batch.
    """

    def __init__(self, data: DataDir, split: str, model: Model, batch_tokens: int) -> None:
        self._data, self._split = data, split
        self._names = {
            "source": f"source_{model.unit}",
            "target": f"target_{model.unit}",
            **{name: name for name in model.features},
        }
        names = [*self._names, *(COPY_KEYS if model.copies else ())]
        self.spec = {name: tf.TensorSpec([None, None], tf.int32) for name in names}
        if model.copies:
            self._names["unknown"] = f"unknown_{model.unit}"
        histogram = data.manifest.splits[split].lengths[model.unit]
        self._bounds = bucket_bounds(len(histogram) - 1)
        self._batch_tokens = batch_tokens
        sizes = _batch_sizes(self._bounds, batch_tokens)
        filled: Counter[int] = Counter()
        for length, count in enumerate(histogram):
            filled[bisect.bisect_right(self._bounds, length)] += count
        self.per_epoch = sum(math.ceil(n / sizes[bucket]) for bucket, n in filled.items())

    def epoch(self, seed: int | None = None, part: Part = WHOLE) -> tf.data.Dataset:
        """Returns batches that hold every pair once, shuffled by `seed` or else in stored order."""
        records = self._data.examples(self._split, list(self._names.values()), seed, part)
        pairs = records.map(lambda record: {name: record[key] for name, key in self._names.items()})
        if "unknown" in self._names:
            pairs = pairs.map(_with_copy_keys)
        batches = bucketed(pairs, self._bounds, self._batch_tokens)
        if seed is None:
            return batches
        # Bucketing emits its partly filled batches last, from the shortest texts to the longest.
        # Unshuffled, those small batches in a row would undo much of what the epoch has taught.
        return batches.shuffle(_SHUFFLED_BATCHES, seed, reshuffle_each_iteration=False)

    def stream(self, seed: int, position: int, part: Part = WHOLE) -> Iterator[Batch]:
        """Yields `part`'s batches without end, starting at batch number `position`.

        Each epoch is shuffled differently.

        Batches are prefetched into host memory. TensorFlow keeps a function's int32 arguments there
        even beside a GPU, so batches sent ahead to the card would only be copied back.
        """
        per_epoch = self.per_epoch
        if position and part != WHOLE:  # The manifest has lengths only for the whole split.
            per_epoch = sum(1 for _ in self.epoch(None, part))
        first, skipped = divmod(position, per_epoch)
        for epoch in itertools.count(first):
            batches = self.epoch(seed * 100_003 + epoch + 1, part)
            yield from batches.skip(skipped if epoch == first else 0).prefetch(8)
