import html
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from tensorboard import plugin_util
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tfsum
from tests.helpers import lines, run, snapshot
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.records.reader import DataDir
from tfsum import train
from tfsum.evaluation.rouge import Rouge
from tfsum.store.model_dir import Description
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
        "gradient_norm",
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


def test_validation_uses_the_models_own_search_beside_the_first_words(trained, loaded, data_dir):
    events = trained("headline") / "events"
    sources, references = zip(*DataDir(data_dir).pairs("valid"), strict=True)

    def rouge_l(summaries):
        return Rouge("gigaword").corpus_score([*zip(summaries, references, strict=True)])["rougeL"]

    best = max(curves(events / "validation")["rougeL"].values())
    summaries = loaded("headline").summarize(sources, raw_output=True)
    assert best == pytest.approx(rouge_l(summaries).f1, abs=1e-3)
    count = round(np.mean([len(text.split()) for text in references]))
    copied = rouge_l(" ".join(text.split()[:count]) for text in sources).f1
    assert curves(events / "first-words")["rougeL"] == pytest.approx({300: copied, 500: copied})


def test_a_model_that_loses_to_the_first_words_is_said_to(trained, data_dir, tmp_path, capsys):
    flags = {"data_dir": data_dir, "valid_examples": 5}
    run(train, TINY, model_dir=tmp_path / "new", train_steps=1, **flags)
    said = capsys.readouterr().err
    assert "; copying the first words scores" in said
    assert "no better than copying each source's first words" in said
    run(train, TINY, model_dir=shutil.copytree(trained("bpe"), tmp_path / "good"), **flags)
    assert "no better than" not in capsys.readouterr().err


def test_a_model_keeps_to_the_length_of_its_targets_unless_it_is_given_one(trained, data_dir):
    targets = [target for _, target in DataDir(data_dir).pairs("train")]
    longest = max(len(target.split()) for target in targets)
    assert Description.read(trained("fre_lvt")).search({}).max_length == longest
    for given, limit in [
        ({"max_length": 99}, 99),
        ({"max_length": 0}, 0),
        ({"min_length": 99}, 0),
        ({"budget_bytes": 200}, 0),
    ]:
        assert Description.read(trained("fre_lvt")).search(given).max_length == limit


@pytest.mark.slow
def test_only_a_model_that_reads_tags_has_the_annotator_taught(demo, tmp_path, capsys):
    corpus = {"train_source": demo / "test.src", "train_target": demo / "test.tgt"}
    quick = "--flagfile=configs/tiny.flags", "--train_steps=2", "--max_length=2"
    plain, tagged = tmp_path / "plain", tmp_path / "tagged"
    run(train, *quick, model="baseline", model_dir=plain, **corpus)
    assert "annotator" not in capsys.readouterr().err
    assert not list(plain.rglob("annotator.npz"))
    before = (plain / "data/manifest.json").read_bytes()

    flags = {"init_from": plain, "data_dir": plain / "data", "model_dir": tagged}
    for steps in (2, 3):  # The second run resumes, on the same copy.
        run(train, *quick, model="fre_lm2h", train_steps=steps, **flags)
    assert capsys.readouterr().err.count("Teaching the annotator") == 1
    assert (plain / "data/manifest.json").read_bytes() == before
    old, new = DataDir(plain / "data"), DataDir(tagged / "annotated-data")
    for split in ("train", "valid"):
        assert sorted(old.pairs(split)) == sorted(new.pairs(split))
    assert len(set(next(iter(new.examples("train", ["tags"])))["tags"].numpy())) > 3
    assert "NN" in tfsum.load(tagged).featurizer.annotator.classes["tags"]

    for steps in (2, 3):  # With the corpus named, the new data teaches the annotator.
        flags = {"init_from": plain, "model_dir": tmp_path / "fre", "train_steps": steps}
        run(train, *quick, "--fre", **flags, **corpus)
    assert "Resuming baseline at step 2" in capsys.readouterr().err
    assert (tmp_path / "fre/featurizer/annotator.npz").exists()

    run(train, *quick, model="bpe", model_dir=tmp_path / "bpe", data_dir=tmp_path / "all", **corpus)
    assert DataDir(tmp_path / "all").manifest.sizes["tags"] > 3
