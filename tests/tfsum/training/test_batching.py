import bisect
import itertools

import numpy as np
from official.legacy.transformer import data_pipeline

from tests.helpers import small_model
from tfrecords_tools.records.reader import DataDir
from tfsum.training.batching import Batches, bucket_bounds


def test_the_buckets_are_the_official_ones_and_go_on_for_longer_text():
    official = data_pipeline._create_min_max_boundaries(256)[1]
    assert bucket_bounds(30) == official
    assert bucket_bounds(300) == [*official, 282, 310]


def test_an_epoch_holds_every_pair_once_within_the_token_budget(data_dir):
    data = DataDir(data_dir)
    batches = Batches(data, "valid", small_model("fre_f2h"), batch_tokens=100)
    count = batches.per_epoch
    stream = [b["source"].numpy() for b in itertools.islice(batches.stream(1, 0), 2 * count + 1)]
    stored = data.examples("valid", ["source_words"]).as_numpy_iterator()
    expected = sorted(tuple(example["source_words"]) for example in stored)
    epochs = [
        [tuple(np.trim_zeros(row)) for batch in part for row in batch]
        for part in (stream[:count], stream[count:-1])
    ]
    assert sorted(epochs[0]) == sorted(epochs[1]) == expected
    assert epochs[0] != epochs[1]
    assert max(batch.size for batch in stream) <= 100
    np.testing.assert_array_equal(next(batches.stream(1, count + 3))["source"], stream[count + 3])


def test_an_epoch_does_not_end_on_the_leftovers_of_every_bucket(data_dir):
    batches = Batches(DataDir(data_dir), "train", small_model(), batch_tokens=512)
    bounds = bucket_bounds(0)

    def places_of_leftovers(seed):
        shapes = [batch["source"].shape for batch in batches.epoch(seed)]
        full = [512 // bounds[bisect.bisect_right(bounds, width)] for _, width in shapes]
        return np.flatnonzero(np.less([rows for rows, _ in shapes], full)) / len(shapes)

    stored, shuffled = places_of_leftovers(None), places_of_leftovers(1)
    assert len(stored) == len(shuffled) > 5
    assert stored.min() > 0.9
    assert np.median(shuffled) < 0.75
