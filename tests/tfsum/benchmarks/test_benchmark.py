"""That the rivals do the same work, and that it is counted rightly. No test looks at a speed."""

import dataclasses
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import nltk
import numpy as np
import pytest

from tests.helpers import lines, run
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import Snapshot
from tfrecords_tools.corpus.parses import depth
from tfsum import benchmark
from tfsum.benchmarks import (
    commands,
    compiled,
    decoding,
    finetuning,
    preparing,
    pretrained,
    suites,
    tf_models,
    timing,
    training,
    workload,
)
from tfsum.benchmarks.timing import training_turn
from tfsum.models.t5.family import T5Family
from tfsum.models.t5.settings import T5Settings
from tfsum.settings.configs import Size
from tfsum.settings.model import ModelSettings


@pytest.fixture
def report(monkeypatch, capsys):
    """Runs the command with its rivals in this process, which has imported TensorFlow."""
    monkeypatch.setattr(timing, "_worker", partial(ThreadPoolExecutor, 1))
    monkeypatch.setattr(timing, "_REST", 0)

    def measured(**flags):
        capsys.readouterr()
        run(benchmark, "--json", sizes="tiny", rounds=1, **flags)
        return json.loads(capsys.readouterr().out)

    return measured


def test_the_synthetic_batch_has_words_and_trees():
    batch = workload.multiscale_batch(400, 56, 2048, 99)
    assert batch["source"].shape == batch["word_ids"].shape == (5, 400)
    assert set(np.diff(batch["word_ids"]).flat) == {0, 1}
    assert set(batch["word_ids"][:, -1]) == {batch["heads"].shape[1]}
    assert np.mean(batch["heads"] > 0) > 0.9
    assert all(depth(row, i) is not None for row in batch["heads"] for i in range(len(row)))


def test_the_lengths_are_gigawords(real_data):
    for suffix, lengths in (("src", workload.SOURCE_LENGTHS), ("tgt", workload.TARGET_LENGTHS)):
        real = [len(line.split()) for line in lines(real_data / "gigaword" / f"valid.{suffix}")]
        assert np.mean(lengths) == pytest.approx(np.mean(real), rel=0.02)
        assert np.std(lengths) == pytest.approx(np.std(real), rel=0.1)


def test_words_have_zipfs_frequencies():
    counts = np.bincount(workload.zipf(np.random.default_rng(0), 1000, 200_000))
    np.testing.assert_allclose(counts[0] / counts[[1, 4, 9]], [2, 5, 10], rtol=0.1)


def test_operations_are_six_for_each_weight_and_token_and_attentions_products():
    batch = {"source": np.array([[5, 1, 0]]), "target": np.array([[1, 0]])}
    memory = 6 * 2 * 512**2
    encoder, decoder = 6 * (4 * 512**2 + 2 * 512 * 2048), 6 * (6 * 512**2 + 2 * 512 * 2048)
    attention = 6 * 2 * 512 * (2 * 2 + 1 * 1 + 1 * 2)
    expected = 6 * (2 * (encoder + memory) + decoder + 512 * 100 + attention)
    assert training.operations(ModelSettings(), 100, batch) == expected


def test_a_rival_has_its_own_process_and_padding_and_warm_up_do_not_count():
    rounds = [[{"source": np.array([[5, 1, 0]]), "target": np.array([[1, 0]])}] * n for n in (1, 2)]
    turn = partial(training_turn, len, rounds)
    assert turn()(1).amount == 6
    held = np.ones(2**26)  # Half a GiB of this process, which is not the rival's.
    speeds, outputs = timing.time_in_turns({"only": turn}, rounds=1)
    assert outputs == {"only": [[2, 2]]}
    assert 0 < speeds["only"].peak_gib < held.nbytes / 2**30


@pytest.mark.parametrize(
    "rival", [tf_models.updates, pytest.param(training.torch_rival, marks=pytest.mark.peers)]
)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_rival_learns_the_batches_that_it_is_timed_on(rival, dtype):
    if rival is training.torch_rival:
        pytest.importorskip("torch", reason="make peers installs PyTorch")
    _, model, settings = Size.named("tiny")
    rounds = [workload.training_batches(100, 256, 1) * 20]
    turn = rival(model, settings, 100, rounds, timing.Setup(dtype=dtype))
    losses = (turn() if rival is training.torch_rival else turn)(0).output
    assert losses[-1] < 0.9 * losses[0]


@pytest.mark.slow
def test_the_lvt_suite_reports_ratios_of_medians(report, monkeypatch):
    monkeypatch.setattr(training, "WORDS", 300)
    found = report(suite="lvt")
    assert set(found["ratios"]) == {"lvt_vs_full_tiny", "lvt_growth"}
    sides = found["details"]["lvt_growth"]["sides"]
    growth = sides["300 words"]["median"] / sides["3,000 words"]["median"]
    assert found["ratios"]["lvt_growth"] == growth
    assert f"{len(os.sched_getaffinity(0))} cores" in found["hardware"]


def test_the_decode_suite_gets_tf_models_own_outputs(report, monkeypatch, trained, demo):
    monkeypatch.setattr(decoding, "CT2_SENTENCES", 8)
    found = report(suite="decode", model_dir=trained("bpe"), input=demo / "test.src")
    details = found["details"]["decode_vs_official"]
    assert details["same_outputs"] == 1
    assert details["mean_ids"] > 4


@pytest.mark.peers
def test_all_sides_of_decode_t5_write_summaries_of_one_length(report, monkeypatch, trained, demo):
    for peer in ("transformers", "ctranslate2"):
        pytest.importorskip(peer, reason="make peers installs it")
    monkeypatch.setattr(pretrained, "T5_TEXTS", 8)
    found = report(suite="decode_t5", model_dir=trained("pretrained"), input=demo / "test.src")
    assert set(found["ratios"]) == {"decode_t5_vs_transformers", "decode_t5_vs_ctranslate2"}
    for details in found["details"].values():
        assert details["mean_ids"] > 4
        assert details["peer_mean_ids"] == pytest.approx(details["mean_ids"], rel=0.1)


def test_the_summarize_suite_streams_ten_times_the_lines(report, monkeypatch, demo):
    counts = []

    def count_lines(*arguments):
        path = arguments[-1].removeprefix("--input=")
        counts.append(len(lines(Path(path))) if arguments[0] == "-m" else 0)

    monkeypatch.setattr(commands, "_run_python", count_lines)
    monkeypatch.setattr(commands.resource, "getrusage", lambda _: SimpleNamespace(ru_maxrss=2**20))
    found = report(suite="summarize", model_dir=demo, input=demo / "test.src")
    assert set(found["ratios"]) == {"start_vs_import", "stream_growth"}
    assert sorted(set(counts)) == [0, 1, 16, 20_000, 200_000]
    assert (counts.count(1), counts.count(200_000)) == (2, 1)  # Only starting is warmed up.


def test_the_synthetic_corpus_is_of_english_words(tmp_path):
    corpus = preparing.write_corpus(tmp_path, 200)
    assert len(lines(corpus.train_source)) == len(lines(corpus.train_target)) == 200
    assert corpus.train_source.read_text().split().count("the") > 100


def test_without_nltks_data_the_other_suites_are_still_reported(monkeypatch, capsys):
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(suites, "_SUITES", ("prepare",))
    run(benchmark, "--json")
    printed = capsys.readouterr()
    assert "NLTK's tagger data" in printed.err
    assert json.loads(printed.out)["ratios"] == {}
    with pytest.raises(InputError, match="NLTK's tagger data"):
        run(benchmark, suite="prepare")


def test_a_comparison_is_printed_with_its_speeds_and_facts():
    sides = {"ours": timing.Speed(1500, 1400, 1600, 1.23), "theirs": timing.Speed(0.5, 0.25, 2, 3)}
    assert timing.Comparison.of(sides, "texts", share=0.12345).described("both").splitlines() == [
        "both: 3000.00",
        "  ours: 1,500.0 texts/s (1,400.0 to 1,600.0), peak 1.2 GiB",
        "  theirs: 0.500 texts/s (0.250 to 2.0), peak 3.0 GiB",
        "  share: 0.123",
    ]


def test_an_unknown_size_is_named():
    with pytest.raises(InputError, match="huge"):
        run(benchmark, sizes="small,huge")


@pytest.mark.peers
@pytest.mark.parametrize(("kind", "rank"), [("t5", 0), ("flan", 0), ("flan", 4)])
def test_both_sides_of_finetune_start_at_one_loss_and_learn(tiny_t5, kind, rank):
    pytest.importorskip("peft", reason="make peers installs PyTorch and peft")
    snapshot = Snapshot.find(str(tiny_t5(kind)))
    rates = dict.fromkeys(("dropout", "attention_dropout", "relu_dropout"), 0.0)
    settings = T5Settings(
        **T5Family().read_config(snapshot), **rates, lora_rank=rank
    )  # LVT holds all of so small a table.
    rounds = [workload.briefs(settings.table_rows, 4, 1) * 6]
    ours = finetuning.updates(settings, snapshot, rounds)(0).output
    theirs = finetuning.t5_rival(settings, snapshot, rounds, timing.ON_CPU)()(0).output
    assert ours[0] == pytest.approx(theirs[0], abs=1e-3)
    assert ours[-1] < ours[0]
    assert theirs[-1] < theirs[0]


def test_the_batches_of_a_gpus_suites_have_one_shape_and_as_many_tokens():
    batches = workload.one_bucket(100, 10, range(28, 33), range(5, 17), 3)
    assert {(b["source"].shape, b["target"].shape) for b in batches} == {((10, 32), (10, 16))}
    assert set(map(timing.real_tokens, batches)) == {2 * sum(range(28, 33)) + sum(range(5, 15))}
    assert (batches[0]["source"] != batches[1]["source"]).any()
    for row in batches[0]["source"]:
        assert np.flatnonzero(row <= 1)[0] == np.count_nonzero(row) - 1


@pytest.mark.slow
def test_a_gpus_train_suite_runs_compiled_on_the_cpu(report, monkeypatch):
    monkeypatch.setattr(compiled, "BATCH_TOKENS", [128])
    monkeypatch.setattr(compiled, "TURN_BATCHES", 2)
    monkeypatch.setattr(workload, "SUBWORDS", 100)
    monkeypatch.setattr(suites, "_has_peers", lambda *_: False)  # Its compiler takes minutes.
    found = report(suite="train", jit_compile=True)
    details = found["details"]["train_vs_official_tiny_128"]
    ours, *theirs = (side["median"] for side in details["sides"].values())
    assert set(details["sides"]) == {"tfsum", "tf-models with XLA", "tf-models"}
    assert found["ratios"] == {"train_vs_official_tiny_128": ours / max(theirs)}
    assert details["share_of_matmul_peak"] > 0


@pytest.mark.slow
def test_a_gpus_decoding_suite_runs_on_the_cpu(report, monkeypatch, transformers):
    size = {"hidden_size": 16, "filter_size": 16, "num_heads": 2, "table_rows": 64}
    tiny = dataclasses.replace(compiled.FLAN_T5_BASE, encoder_layers=1, decoder_layers=1, **size)
    monkeypatch.setitem(compiled.DECODED, "decode_t5", (tiny, 9, 3, [2]))
    details = report(suite="decode_t5", jit_compile=True)["details"]
    sides = details["decode_t5_vs_transformers_2"]["sides"]
    assert list(sides) == ["tfsum", "transformers"] and sides["tfsum"]["median"] > 0


def test_the_batches_suite_counts_shapes_and_padding(report, data_dir):
    details = report(suite="batches", data_dir=data_dir)["details"]
    assert set(details) == {"batches_fre_lvt_tiny", "batches_umst_tiny"}
    for facts in details.values():
        assert 1 <= facts["shapes"] <= 4
        assert 0 < facts["real_share_in_attention"] < facts["real_share_of_tokens"] <= 1


def test_a_rival_may_live_in_a_python_without_tensorflow(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    (packages,) = tmp_path.glob("lib/*/site-packages")
    for path in Path(np.__file__).parents[1].iterdir():
        if path.name in ("numpy", "numpy.libs", "tqdm"):
            (packages / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    python, rounds = tmp_path / "bin/python", [[{"source": np.ones(3), "target": np.ones(1)}]] * 2
    rival = timing.InPython(python, partial(training_turn, len, rounds))
    assert timing.time_in_turns({"only": rival}, rounds=1)[1] == {"only": [[2]]}
    assert not suites._is_installed("torch", python)
    with pytest.raises(InputError, match="a rival has failed in .*bin/python"):
        timing.time_in_turns({"only": timing.InPython(python, training.matmul)}, rounds=1)


def test_a_gpu_that_is_missing_and_a_suite_that_it_lacks_are_named():
    with pytest.raises(InputError, match="--device=gpu: "):
        run(benchmark, device="gpu", suite="train")
    with pytest.raises(InputError, match="A GPU's suites are train, lvt"):
        run(benchmark, device="gpu", suite="serve")
