"""Batches of about equal numbers of tokens, in tf-models' length buckets."""

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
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


def pairs_in_batch(lengths: np.ndarray, batch_tokens: int) -> np.ndarray:
    """Returns how many pairs a batch holds, for pairs whose longer sides have these lengths."""
    bounds = bucket_bounds(lengths.max())
    return np.take(_batch_sizes(bounds, batch_tokens), np.searchsorted(bounds, lengths, "right"))


def epoch_seed(seed: int, epoch: int) -> int:
    return seed * 100_003 + epoch + 1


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
        batches = bucketed(records.map(self._renamed), self._bounds, self._batch_tokens)
        batches = batches.map(self._with_copy_keys)
        if seed is None:
            return batches
        # Bucketing emits its partly filled batches last, from the shortest texts to the longest.
        # Unshuffled, those small batches in a row would undo much of what the epoch has taught.
        return batches.shuffle(_SHUFFLED_BATCHES, seed, reshuffle_each_iteration=False)

    def stream(self, seed: int, position: int, part: Part = WHOLE) -> Iterator[Batch]:
        """Yields `part`'s batches without end, starting at batch number `position`.

        Each epoch is shuffled differently.
        """
        per_epoch = self.per_epoch
        if position and part != WHOLE:  # The manifest has lengths only for the whole split.
            per_epoch = sum(1 for _ in self.epoch(None, part))
        first, skipped = divmod(position, per_epoch)
        for epoch in itertools.count(first):
            batches = self.epoch(epoch_seed(seed, epoch), part)
            yield from batches.skip(skipped if epoch == first else 0).prefetch(8)

    @tf.autograph.experimental.do_not_convert
    def _renamed(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """Names a record's lists as a batch does. Hashes become negative, unlike any padding."""
        lists = {name: record[key] for name, key in self._names.items()}
        return {name: -1 - x if name == "unknown" else x for name, x in lists.items()}

    @tf.autograph.experimental.do_not_convert
    def _with_copy_keys(self, batch: Batch) -> Batch:
        """Replaces any hashes of the pairs' unknown words with the `COPY_KEYS` entries.

        Unknown words without a hash all count as the same word.
        """
        if "unknown" not in batch:
            return batch
        batch = dict(batch)
        ids, length = tf.concat([batch["source"], batch["target"]], 1), tf.shape(batch["source"])[1]
        earlier = tf.cumsum(tf.cast(ids == UNKNOWN_ID, tf.int32), axis=1, exclusive=True)
        hashes = tf.concat([batch.pop("unknown"), tf.zeros_like(ids)], axis=1)
        hashes = tf.gather(hashes, earlier, batch_dims=1)
        keys = tf.where((ids == UNKNOWN_ID) & (hashes < 0), hashes, ids)
        return {**batch, **dict(zip(COPY_KEYS, (keys[:, :length], keys[:, length:]), strict=True))}
