import html
import json
import shutil

import pytest
import tensorflow as tf
from tensorboard import plugin_util
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfsum
from tests.helpers import lines, run, snapshot
from tfrecords_tools.base.errors import InputError
from tfsum import train
from tfsum.training import monitor

TINY = "--flagfile=configs/tiny.flags"


def curves(folder):
    events = EventAccumulator(str(folder), {"tensors": 0}).Reload()
    return {
        tag: {event.step: tf.make_ndarray(event.tensor_proto) for event in events.Tensors(tag)}
        for tag in events.Tags()["tensors"]
    }


def test_tensorboard_has_the_curves(trained):
    training, validation = (
        curves(trained("fre_lvt") / "events" / run) for run in ("train", "validation")
    )
    assert set(training) == {
        "cross_entropy",
        "loss",
        "learning_rate",
        "tokens_per_second",
        "seconds",
        "epoch",
    }
    assert set(validation) == {"cross_entropy", "rouge1", "rouge2", "rougeL", "samples"}
    assert list(validation["rougeL"]) == [300, 500]
    assert training["cross_entropy"][500] < training["cross_entropy"][100] / 2
    assert validation["samples"][500].shape == (6, 3)


def test_samples_stay_text_in_tensorboard():
    text = "# <b>a</b> *b* [c](d) `` e `` <unk> & _f_"
    page = plugin_util.markdown_to_safe_html(monitor._as_text(text))
    assert page.count("<") == 2
    assert html.unescape(page) == f"<p>{text}</p>"


def test_the_best_weights_outlive_worse_ones(trained, data_dir, tmp_path):
    model_dir = shutil.copytree(trained("bpe"), tmp_path / "model")
    best = snapshot(model_dir / "best")
    run(train, TINY, data_dir=data_dir, model_dir=model_dir, train_steps=505, learning_rate=100)
    assert snapshot(model_dir / "best") == best
    assert tf.train.latest_checkpoint(model_dir / "checkpoints").endswith("-505")


def test_a_diverged_run_saves_nothing(trained, data_dir, tmp_path):
    model_dir = shutil.copytree(trained("bpe"), tmp_path / "model")
    before = snapshot(model_dir / "checkpoints")
    with pytest.raises(InputError, match="was not saved"):
        run(
            train, TINY, data_dir=data_dir, model_dir=model_dir, train_steps=505, learning_rate=1e38
        )
    assert snapshot(model_dir / "checkpoints") == before


def test_other_data_or_another_model_is_refused_and_harms_nothing(trained, data_dir, tmp_path):
    model_dir = trained("bpe")
    before = snapshot(model_dir)
    other = shutil.copytree(data_dir, tmp_path / "data")
    manifest = json.loads((other / "manifest.json").read_text())
    (other / "manifest.json").write_text(json.dumps(manifest | {"fingerprint": "other"}))
    for flags, message in [
        ({"data_dir": other}, "doesn't match the checkpoint"),
        ({"data_dir": data_dir, "hidden_size": 64}, "--hidden_size=96, not 64"),
        ({"data_dir": data_dir, "word_vocab_size": 64}, "prepared already"),
        ({}, "name the --data_dir"),
    ]:
        with pytest.raises(InputError, match=message):
            run(train, TINY, model_dir=model_dir, **flags)
    assert snapshot(model_dir) == before


@pytest.mark.slow
def test_with_no_corpus_it_learns_the_demo_and_says_what_to_run(
    demo, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    run(train, TINY, "--flagfile=configs/umst.flags", train_steps=350, checkpoint_steps=350)
    printed = capsys.readouterr()
    assert "No corpus was named" in printed.err
    assert "python -m tfsum.summarize --model_dir runs/demo-umst-96" in printed.out
    shutil.rmtree("runs/demo-umst-96/data")
    summaries = tfsum.load("runs/demo-umst-96").summarize(lines(demo / "test.src"))
    assert sum(a == b for a, b in zip(summaries, lines(demo / "test.tgt"), strict=True)) >= 90


def test_umst_without_a_teacher_says_how_to_get_one(demo, data_dir, tmp_path):
    tagged = shutil.copytree(data_dir, tmp_path / "data")
    manifest = json.loads((tagged / "manifest.json").read_text())
    (tagged / "manifest.json").write_text(json.dumps(manifest | {"parses": False}))
    corpus = {"train_source": demo / "train.src", "train_target": demo / "train.tgt"}
    for flags in (corpus, {"data_dir": tagged}):
        with pytest.raises(InputError, match="(?s)--treebank.*--teacher=spacy.*--nointer_group"):
            run(train, TINY, model="umst", model_dir=tmp_path / "model", **flags)
    assert not (tmp_path / "model").exists()
    with pytest.raises(InputError, match="needs dependency heads"):  # The demo, without its trees.
        run(train, TINY, model="umst", model_dir=tmp_path / "model", teacher="textblob")
