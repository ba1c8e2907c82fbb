"""Two worker processes on loopback."""

import contextlib
import itertools
import json
import shutil
import socket

import pytest

from tests.helpers import assert_same_weights, run, start_process, wait_for
from tfrecords_tools import prepare
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.records import writer
from tfrecords_tools.records.reader import DataDir, Part
from tfsum import train
from tfsum.settings.cluster import Cluster
from tfsum.settings.training import Training
from tfsum.training import loop
from tfsum.training.batching import Batches
from tfsum.training.fixed_batches import FixedBatches

FLAGS = [
    "--flagfile=configs/tiny.flags",
    *("--model=fre_lvt", "--copy", "--lvt_size=100", "--lvt_negatives=16", "--batch_tokens=768"),
    *("--dropout=0", "--attention_dropout=0", "--relu_dropout=0"),
    *("--train_steps=100", "--checkpoint_steps=92", "--max_length=2", "--valid_examples=2"),
    "--peak_learning_rate=1e-4",
]
# With Adam's usual epsilon, rounding noise in a gradient near zero becomes a whole step.
EPSILON = 1e-5
# The workers run the same unoptimized graphs as this process. Fused ops would round otherwise, and
# now and then put a ReLU's input on the other side of zero.
TRAIN = f"""
import runpy
import tensorflow as tf
from tfsum.settings.training import Training
tf.config.optimizer.set_experimental_options({{"disable_meta_optimizer": True}})
Training.adam_epsilon = {EPSILON}
runpy.run_module("tfsum.train", run_name="__main__")
"""


@contextlib.contextmanager
def workers(logs, *arguments, by_index=False):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]
    cluster = {"worker": dict(enumerate(addresses)) if by_index else addresses}
    processes = [
        start_process(
            *("-c", TRAIN, *arguments),
            log=logs / f"{index}.log",
            TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        )
        for index in range(2)
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_two_workers_outlive_a_kill_and_end_as_one_process_that_accumulates(
    data_dir, tmp_path, monkeypatch
):
    two, one = tmp_path / "two", tmp_path / "one"
    arguments = *FLAGS, f"--data_dir={data_dir}", f"--model_dir={two}"
    with workers(tmp_path, *arguments) as (chief, other):
        wait_for((two / "checkpoints/checkpoint").exists, chief, other)
        other.kill()
        assert chief.wait(240) == 1
    with workers(tmp_path, *arguments, by_index=True) as processes:
        assert [process.wait(240) for process in processes] == [0, 0]
    log = (tmp_path / "0.log").read_text()
    assert "a worker has stopped" in log
    assert "Resuming fre_lvt at step 92" in log
    assert "Traceback" not in log
    assert len(list((two / "events/train").iterdir())) == 2  # One for each of the chief's starts.

    stream = Batches.stream

    def in_turns(self, seed, position, _):
        parts = (stream(self, seed, position, Part(number, 2)) for number in range(2))
        return itertools.chain.from_iterable(zip(*parts, strict=True))

    monkeypatch.setattr(Batches, "stream", in_turns)
    monkeypatch.setattr(Training, "adam_epsilon", EPSILON)
    run(train, *FLAGS, data_dir=data_dir, model_dir=one, accumulate_steps=2)
    assert_same_weights(two, one, atol=1e-5)


@pytest.mark.slow
def test_two_compiled_workers_end_as_one_process_that_accumulates(data_dir, tmp_path, monkeypatch):
    two, one = tmp_path / "two", tmp_path / "one"
    flags = *FLAGS, "--jit_compile", "--train_steps=6", "--warmup_steps=1", f"--data_dir={data_dir}"
    with workers(tmp_path, *flags, f"--model_dir={two}") as processes:
        assert [process.wait(240) for process in processes] == [0, 0]

    def for_two(*given):
        batches = FixedBatches(*given[:-1], workers=2)
        stream = batches.stream
        batches.stream = lambda seed, position, _: itertools.chain.from_iterable(
            zip(*(stream(seed, position, Part(number, 2)) for number in range(2)), strict=True)
        )
        return batches

    monkeypatch.setattr(loop, "FixedBatches", for_two)
    monkeypatch.setattr(Training, "adam_epsilon", EPSILON)
    run(train, *flags, model_dir=one, accumulate_steps=2)
    assert_same_weights(two, one, atol=1e-5)


@pytest.mark.slow
def test_workers_share_out_every_record_and_open_only_their_own_shards(
    data_dir, demo, tmp_path, monkeypatch
):
    monkeypatch.setattr(writer, "_SHARD_PAIRS", 15)
    corpus = {"train_source": demo / "test.src", "train_target": demo / "test.tgt"}
    run(prepare, data_dir=tmp_path / "data", featurizer_from=data_dir, **corpus)
    data = DataDir(tmp_path / "data")

    def texts(part, seed=None):
        examples = data.examples("train", ["source_text"], seed, part)
        return sorted(example["source_text"] for example in examples.as_numpy_iterator())

    for count in (2, 3, 11):
        parts = [texts(Part(number, count), seed=1) for number in range(count)]
        assert sorted(itertools.chain(*parts)) == texts(Part(0, 1))
        assert max(map(len, parts)) - min(map(len, parts)) <= 1
    second = texts(Part(1, 2))
    for shard in data.shards("train")[:3]:
        shutil.move(shard, tmp_path)
    assert texts(Part(1, 2)) == second


@pytest.mark.parametrize(
    ("cluster", "task", "expected"),
    [
        ({"worker": ["a:1", "b:1"], "chief": ["c:1"]}, ("worker", 0), Cluster(1, 3)),
        ({"worker": ["a:1"], "chief": ["c:1"]}, ("chief", 0), Cluster(0, 2)),
        ({"worker": ["a:1", "b:1"]}, ("worker", 2), "has no worker 2"),
        ({"worker": {"1": "b:1", "0": "a:1"}}, ("worker", 1), Cluster(1, 2)),
        ({"worker": {"0": "a:1", "2": "b:1"}}, ("worker", 0), "without gaps"),
        ({"worker": ["a:1", "a:1"]}, ("worker", 0), "host:port of its own"),
        ({"worker": ["a:1"], "ps": ["b:1"]}, ("worker", 0), "no use for the job ps"),
    ],
)
def test_tf_config(monkeypatch, cluster, task, expected):
    config = {"cluster": cluster, "task": {"type": task[0], "index": task[1]}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            Cluster.from_environment()
    else:
        assert Cluster.from_environment() == expected
