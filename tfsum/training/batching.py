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
    """Exclusive upper bounds on length. Past tf-models' last they go on at the same rate."""
    bounds = [_FIRST_BOUND]
    while bounds[-1] < max(_LAST_BOUND, longest + 1):
        bound = max(bounds[-1] + 1, int(bounds[-1] * _GROWTH))
        bounds.append(_LAST_BOUND if bounds[-1] < _LAST_BOUND < bound else bound)
    return bounds


def _batch_sizes(bounds: list[int], batch_tokens: int) -> list[int]:
    return [max(1, batch_tokens // bound) for bound in bounds]


def bucketed(pairs: tf.data.Dataset, bounds: list[int], batch_tokens: int) -> tf.data.Dataset:
    """Pads together the pairs whose longer sides share a bucket."""
    return pairs.bucket_by_sequence_length(
        lambda pair: tf.maximum(tf.size(pair["source"]), tf.size(pair["target"])),
        bounds[:-1],
        _batch_sizes(bounds, batch_tokens),
    )


@tf.autograph.experimental.do_not_convert
def _with_copy_keys(pair: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Puts `COPY_KEYS` in place of the hashes of a pair's unknown words.

    Records from before format 3 have no hashes, and so all their unknown words are one.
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
        spec: The types of a batch.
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
        """Every pair once: in an order that `seed` fixes, or as stored."""
        records = self._data.examples(self._split, list(self._names.values()), seed, part)
        pairs = records.map(lambda record: {name: record[key] for name, key in self._names.items()})
        if "unknown" in self._names:
            pairs = pairs.map(_with_copy_keys)
        batches = bucketed(pairs, self._bounds, self._batch_tokens)
        if seed is None:
            return batches
        # What is left in each bucket comes last, from the shortest texts to the longest. Those
        # small batches in a row would undo much of what the epoch has taught.
        return batches.shuffle(_SHUFFLED_BATCHES, seed, reshuffle_each_iteration=False)

    def stream(self, seed: int, position: int, part: Part = WHOLE) -> Iterator[Batch]:
        """Yields epoch after epoch, each in its own order, from the part's batch number `position` on.

        Batches are prefetched into host memory. TensorFlow keeps a function's int32 arguments there
        even beside a GPU, so batches sent ahead to the card would only be copied back.
        """
        per_epoch = self.per_epoch
        if position and part != WHOLE:  # The manifest has the lengths of the whole alone.
            per_epoch = sum(1 for _ in self.epoch(None, part))
        first, skipped = divmod(position, per_epoch)
        for epoch in itertools.count(first):
            batches = self.epoch(seed * 100_003 + epoch + 1, part)
            yield from batches.skip(skipped if epoch == first else 0).prefetch(8)
