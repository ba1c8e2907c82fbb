"""A run that starts from trained weights: its prompt, its step 0 and its time limit."""

import json
import re

import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

import tfsum
from tests.helpers import lines, run
from tfrecords_tools.records.manifest import Manifest
from tfsum import convert, train
from tfsum.models.t5.family import T5Family
from tfsum.settings.pretrained import Prompt
from tfsum.training import clock, loop, prompt, validation
from tfsum.training.validation import Validated

QUICK = {"lvt_size": 100, "batch_tokens": 256, "faithful": False}


def description(model_dir):
    return json.loads((model_dir / "model.json").read_text())


def points(model_dir, name, tag):
    files = (model_dir / "events" / name).iterdir()
    events = [e for file in files for e in tf.compat.v1.train.summary_iterator(str(file))]
    values = [(e.step, v) for e in events for v in e.summary.value if v.tag == tag]
    return {step: float(tf.make_ndarray(value.tensor)) for step, value in values}


@pytest.fixture
def taught(trained, tmp_path):
    """The Hugging Face folder of a T5 that has learned the demo corpus, and its prompt."""
    run(convert, model_dir=trained("pretrained"), to_huggingface=tmp_path / "taught")
    model = description(trained("pretrained"))["model"]
    return tmp_path / "taught", Prompt(model["prefix"], model["suffix"])


@pytest.mark.slow
def test_the_prompt_that_a_model_knows_is_chosen_and_kept(
    taught, pieces_dir, tmp_path, monkeypatch, capsys
):
    folder, known = taught
    others = Prompt("Acme said on Monday it rose 5"), Prompt("", "in Paris , police said")
    monkeypatch.setattr(T5Family, "prompts", (others[0], known, others[1]))
    flags = {"pretrained": folder, "data_dir": pieces_dir, "model_dir": tmp_path / "m", **QUICK}
    run(train, train_steps=1, **flags)
    assert f"{known} (chosen)" in capsys.readouterr().err
    monkeypatch.setattr(T5Family, "prompts", others)
    run(train, train_steps=2, **flags)
    model = description(tmp_path / "m")["model"]
    assert (model["prefix"], model["suffix"]) == known
    assert "changed flags: train_steps=2 (was 1)\n" in capsys.readouterr().err


def test_training_that_does_harm_keeps_the_start_and_says_so(
    trained, loaded, demo, pieces_dir, tmp_path, capsys
):
    flags = {"data_dir": pieces_dir, "model_dir": tmp_path, "init_from": trained("pretrained")}
    flags.update(peak_learning_rate=1, warmup_steps=1, train_steps=2, checkpoint_steps=1, **QUICK)
    capsys.readouterr()  # The parent's own run may have printed here.
    run(train, average_checkpoints=2, **flags)
    printed = capsys.readouterr()
    assert printed.out.splitlines()[-1].startswith("Training gained nothing")
    start = re.search(r"step 0: .* rougeL ([\d.]+)", printed.err)[1]
    assert re.search(rf"step 2: .*; step 0 scores [\d.]+ / [\d.]+ / {start};", printed.err)
    curve = points(tmp_path, "validation", "rougeL")
    assert curve[0] == pytest.approx(float(start), abs=0.01) and curve[2] < curve[0] - 10
    assert points(tmp_path, "start", "rougeL") == dict.fromkeys([0, 1, 2], curve[0])
    texts = lines(demo / "test.src")[:6]
    kept = tfsum.load(tmp_path).summarize(texts)
    assert kept == loaded("pretrained").summarize(texts, faithful=False)
    assert kept != tfsum.load(tmp_path, checkpoint="latest").summarize(texts)


@pytest.mark.slow
def test_a_run_that_died_before_its_first_checkpoint_binds_no_flags(
    tiny_t5, pieces_dir, tmp_path, monkeypatch, capsys
):
    flags = {"data_dir": pieces_dir, "model_dir": tmp_path, "max_length": 4, "prefix": "", **QUICK}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.Trainer, "_loop", lambda *_: 1 / 0)
        run(train, pretrained=tiny_t5("t5"), lora_rank=2, **flags)
    assert list(tmp_path.glob("best/ckpt-0.*")) and (tmp_path / "frozen").exists()
    monkeypatch.setattr(Validated, "beats_start", lambda *_: True)  # 40 steps teach too little.
    run(train, pretrained=tiny_t5("flan"), train_steps=40, peak_learning_rate=0.01, **flags)
    assert not (tmp_path / "frozen").exists()
    curve = points(tmp_path, "validation", "cross_entropy")
    last = capsys.readouterr().out.splitlines()[-1]
    assert f"to {curve[40]:.3f}, and the ROUGE-L of 40 pairs" in last


@pytest.mark.parametrize(
    ("score", "doubt", "cross_entropy", "wins"),
    [
        (31, 0, 9, True),
        (29, 0, 1, False),
        (30, 0, 1, True),
        (29, 2, 1, True),
        (31, 2, 9, False),
        (27, 2, 1, False),
    ],
)
def test_cross_entropy_decides_only_where_the_scores_do_not(score, doubt, cross_entropy, wins):
    assert Validated(cross_entropy, {}, score, [], doubt, [], {}, None).beats(30, 2) is wins


def test_the_start_is_beaten_only_beyond_chance_whatever_the_cross_entropy():
    rng, wins = np.random.default_rng(0), []
    for gain in np.linspace(-3, 9, 60):
        start = rng.uniform(0, 60, 40)
        ours = start + rng.normal(gain, 12, 40)
        result = Validated(0.0, {}, ours.mean(), list(ours), 9, [], {}, None)
        p = stats.ttest_rel(ours, start, alternative="greater").pvalue
        if not 0.03 < p < 0.08:
            wins.append(result.beats_start(start.mean(), list(start)))
            assert wins[-1] == (p < 0.05)
    assert 10 < sum(wins) < len(wins) - 10


@pytest.mark.parametrize(
    ("lines", "wins"), [([90] * 3, False), ([90] * 8, True), ([5] * 50, False)]
)
def test_a_few_pairs_or_equal_scores_prove_no_gain(lines, wins):
    assert Validated(0.0, {}, lines[0], lines, 0, [], {}, None).beats_start(5, None) is wins


class SlowMachine:
    """A clock on which an update takes 5 seconds, a summary 2 and a pair's cross-entropy 0.3."""

    def __init__(self, monkeypatch):
        self.now, self.measuring, self.summaries = 0.0, 0.0, []
        for module in (clock, loop, validation, prompt):
            monkeypatch.setattr(module, "time", self)
        self._charge(monkeypatch, loop.TrainStep, "__call__", lambda *_: 5)
        self._charge(monkeypatch, Manifest, "read", lambda *_: 20)
        self._charge(monkeypatch, validation.Summarizer, "_started", self._summarizing)
        self._charge(monkeypatch, prompt, "summed_cross_entropy", self._scoring)

    def monotonic(self):
        self.now += 1e-6
        return self.now

    def _summarizing(self, _, pool, texts, *more):
        self.summaries.append(len(texts))
        self.measuring += 2 * len(texts)
        return 2 * len(texts)

    def _scoring(self, _, batch):
        self.measuring += 0.3 * len(batch["source"])
        return 0.3 * len(batch["source"])

    def _charge(self, monkeypatch, owner, name, seconds):
        original = getattr(owner, name)

        def charged(*args):
            self.now += seconds(*args)
            return original(*args)

        monkeypatch.setattr(owner, name, charged)


@pytest.mark.slow
def test_the_whole_run_fits_in_its_minutes(tiny_t5, pieces_dir, tmp_path, monkeypatch, capsys):
    machine = SlowMachine(monkeypatch)
    flags = {"pretrained": tiny_t5("flan"), "data_dir": pieces_dir, "model_dir": tmp_path, **QUICK}
    flags.update(train_minutes=8, checkpoint_steps=10, max_length=4)
    run(train, **flags)
    assert 450 < machine.now <= 480
    assert machine.measuring <= 0.34 * 480
    # There was no time for all 40, or for a third validation.
    assert machine.summaries == [8, 8, 8, 10, 34]
    rates = points(tmp_path, "train", "learning_rate")
    assert rates[max(rates)] < 0.05 * max(rates.values())
    assert max(rates.values()) > 0.7 * 0.0003  # Getting ready used up none of the schedule.
    capsys.readouterr()
    run(train, **flags)
    assert "has reached its limit" in capsys.readouterr().err
    run(train, **{**flags, "train_minutes": 100, "train_steps": max(rates) + 1})
    assert machine.summaries == [8, 8, 8, 10, 34, 34]


@pytest.mark.slow
def test_too_few_minutes_end_the_run_early_and_more_go_on_in_its_folder(
    tiny_t5, pieces_dir, tmp_path, monkeypatch, capsys
):
    SlowMachine(monkeypatch)
    flags = {"pretrained": tiny_t5("flan"), "data_dir": pieces_dir, "model_dir": tmp_path, **QUICK}
    flags.update(max_length=4, prefix="summarize:", train_steps=3)
    with pytest.raises(
        tfsum.InputError, match="getting ready has taken .* with more minutes, such as"
    ):
        run(train, train_minutes=1, **flags)
    assert not (tmp_path / "checkpoints").exists()
    run(train, train_minutes=60, **flags)
    assert "getting ready" not in capsys.readouterr().err
    assert max(points(tmp_path, "train", "loss")) == 3
