import collections
import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import run, small_model, two_devices
from tfrecords_tools import prepare
from tfrecords_tools.records import writer
from tfrecords_tools.records.reader import WHOLE, DataDir, Part
from tfsum.models.catalogue import build_model
from tfsum.training import fixed_batches
from tfsum.training.batching import Batches, pairs_in_batch
from tfsum.training.dealing import bucket_of, choose_buckets, deal
from tfsum.training.fixed_batches import FixedBatches

ONE_DEVICE = tf.distribute.OneDeviceStrategy("CPU:0")


def random_lengths(seed, count):
    """Short and long corpora, with heavy tails."""
    rng = np.random.default_rng(seed)
    medians = rng.choice([8, 30, 400], 2)
    return np.ceil(medians * rng.lognormal(0, rng.uniform(0.1, 0.6), (count, 2))).astype(int)


@pytest.mark.parametrize("seed", range(20))
def test_a_deal_has_every_pair_once_and_the_same_totals_under_any_seed(seed):
    rng = np.random.default_rng(seed)
    lengths, pairs = random_lengths(seed, rng.choice([0, 1, 7, 500])), rng.choice([1, 3, 40])
    deals = [deal(lengths, pairs, np.random.default_rng(other)) for other in range(2)]
    for batches in deals:
        assert sorted(itertools.chain(*batches)) == list(range(len(lengths)))
        assert len(batches) == -(-len(lengths) // pairs)
        assert all(0 < len(batch) <= pairs for batch in batches)
    one, other = ([lengths[batch].sum(axis=0).tolist() for batch in each] for each in deals)
    assert one == other


@pytest.mark.parametrize("seed", range(20))
def test_a_few_buckets_hold_every_pair_and_an_outlier_does_not_widen_the_rest(seed):
    lengths = random_lengths(seed, 3000)
    lengths[0] = 30_000, 2
    shares = 1 / pairs_in_batch(lengths.max(axis=1), 4096)
    buckets = choose_buckets(lengths, shares, 4096, 512)
    chosen = np.array(buckets)[bucket_of(lengths, buckets)]
    assert len(buckets) <= 3
    assert (lengths <= chosen[:, :2]).all()
    assert chosen[0, 2] == 1
    assert np.sum(1 / chosen[:, 2]) == pytest.approx(shares.sum(), rel=0.15)


@pytest.fixture(scope="module")
def sharded(data_dir, demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded") / "data"
    corpus = {"train_source": demo / "test.src", "train_target": demo / "test.tgt"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writer, "_SHARD_PAIRS", 15)
        run(prepare, data_dir=folder, featurizer_from=data_dir, valid_size=4, **corpus)
    return DataDir(folder)


def pairs_of(batches, names):
    """Counts the pairs in some batches, each as its lists without their padding."""
    return collections.Counter(
        tuple(tuple(np.trim_zeros(batch[name][row].numpy(), "b")) for name in names)
        for batch in batches
        for row in np.flatnonzero(batch["source"][:, 0])
    )


def test_each_epoch_has_the_buckets_pairs_and_resumes_at_any_batch(sharded, monkeypatch):
    monkeypatch.setattr(fixed_batches, "_BLOCK_BATCHES", 5)
    model = small_model("umst", fre=True, copy=True)
    batches, buckets = (
        FixedBatches(sharded, "train", model, 100, ONE_DEVICE),
        Batches(sharded, "train", model, 100),
    )
    count, names = batches.per_epoch, list(buckets.spec)
    stream = list(itertools.islice(batches.stream(1, 0), 2 * count + 3))
    expected = pairs_of(buckets.epoch(), names)
    assert pairs_of(stream[:count], names) == pairs_of(stream[count:-3], names) == expected
    assert pairs_of(stream[:3], names) != pairs_of(stream[count : count + 3], names)
    shapes = {tuple(tuple(x.shape) for x in tf.nest.flatten(batch)) for batch in stream}
    assert len(shapes) == len(batches.buckets)
    resumed = itertools.islice(batches.stream(1, 2 * count - 2), 5)
    for ours, theirs in zip(
        tf.nest.flatten(list(resumed)), tf.nest.flatten(stream[-5:]), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_workers_share_out_an_epoch_and_each_replica_gets_its_batches_in_turn(sharded):
    model, names = small_model(), ("source", "target")
    batches = FixedBatches(sharded, "train", model, 100, two_devices(), workers=3)
    parts = [list(batches.epoch(1, Part(number, 3))) for number in range(3)]
    assert all(parts)
    assert sum(map(len, parts)) == batches.per_epoch
    expected = pairs_of(Batches(sharded, "train", model, 100).epoch(), names)
    assert pairs_of(itertools.chain(*parts), names) == expected
    stream = list(itertools.islice(batches.stream(1, 0, WHOLE), batches.per_epoch))
    assert pairs_of(stream, names) == expected
    for number, batch in enumerate(stream[:4]):
        assert {x.device[-5:] for x in tf.nest.flatten(batch)} == {f"CPU:{number % 2}"}
        assert tf.int32 not in {x.dtype for x in tf.nest.flatten(batch)}


@pytest.mark.slow
def test_gigaword_fills_a_few_shapes_with_about_as_many_pairs(real_data, data_dir, tmp_path):
    folder = real_data / "gigaword"
    files = {"train_source": folder / "valid.src", "train_target": folder / "valid.tgt"}
    run(prepare, data_dir=tmp_path / "data", featurizer_from=data_dir, valid_size=4, **files)
    data = DataDir(tmp_path / "data")
    model = build_model(small_model("fre_lvt").settings, data.manifest.sizes)
    batches = FixedBatches(data, "train", model, 512, ONE_DEVICE)
    epoch = list(itertools.islice(batches.stream(1, 0), batches.per_epoch))
    assert len({tuple(tuple(x.shape) for x in tf.nest.flatten(batch)) for batch in epoch}) <= 4
    layouts = [layout for b in epoch for layout in (b["layout"], b["sources"]["layout"])]
    assert np.concatenate([layout.is_real() for layout in layouts]).mean() > 0.85
    assert len(epoch) == pytest.approx(Batches(data, "train", model, 512).per_epoch, rel=0.15)
