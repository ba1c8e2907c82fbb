"""Folders of every format version, folders at URLs, and kills while they are written."""

import json
import random
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import tfsum
from tests.helpers import ROOT, lines, run, snapshot, start_process, wait_for
from tfrecords_tools import prepare
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import write_json
from tfrecords_tools.base.remote import folder_path
from tfrecords_tools.records.migrations import whole_test_pairs
from tfrecords_tools.records.reader import DataDir
from tfsum import export, train
from tfsum.jobs.parts import Parts
from tfsum.serving.predictor import Predictor
from tfsum.store.model_dir import Description
from tfsum.store.study_note import StudyNote

ARCHIVES = sorted((ROOT / "tests/formats").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def old(request, tmp_path):
    """What a release stored. These archives are never made again: a new format adds one."""
    shutil.unpack_archive(request.param, tmp_path / "old", filter="data")
    return tmp_path / "old"


def test_stored_folders_open_whole(old, capsys, monkeypatch):
    expected = json.loads((old / "expected.json").read_text())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    before = snapshot(old)
    texts, summaries = map(list, zip(*expected["summaries"], strict=True))
    assert [list(pair) for pair in DataDir(old / "data").pairs("valid")] == expected["valid"]
    plugin = old / "plugin.py" if "plugin" in expected else None
    summarizer = tfsum.load(old / "model", plugin=plugin)
    assert summarizer.summarize(texts) == summaries
    found = Predictor(old / "export")([text.encode() for text in texts], {})
    assert [each["summary"] for each in found] == summaries
    if not (old / "model/calibration.json").exists():
        assert summarizer.checked(texts[:1])[0][0].confidence is None
    if "support" in expected:
        support = [best[0].support for best in summarizer.checked(texts)]
        assert support == pytest.approx(expected["support"], abs=1e-3)
    assert snapshot(old) == before
    steps = expected["steps"]
    flags = {"data_dir": old / "data", "model_dir": old / "model", "train_steps": steps + 1}
    upgraded = [flag for flag in expected["flags"] if flag != "--nomend"]  # As the changelog says.
    run(train, *upgraded, **flags)
    said = capsys.readouterr().err
    assert f"at step {steps}:" in said
    assert f"changed flags: train_steps={steps + 1} (was {steps})" in said


@pytest.fixture
def begun(tmp_path, monkeypatch):
    """A run that the release of format 1 began from a corpus with HTML and odd spacing."""
    shutil.unpack_archive(ROOT / "tests/formats/begun/1.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())


def test_a_run_of_format_1_resumes_under_its_command(begun, capsys):
    run(train, *begun["command"], train_steps=3)
    said = capsys.readouterr().err
    assert "already holds this corpus" in said
    assert "Resuming bpe at step 2" in said
    assert tfsum.load("model").tokenize(begun["texts"]) == begun["tokens"]


@pytest.mark.slow
def test_what_starts_from_format_1_keeps_its_splitting(begun):
    run(train, *begun["command"], init_from="model", model_dir="tuned", train_steps=1)
    assert tfsum.load("tuned").tokenize(begun["texts"]) == begun["tokens"]
    names = ["source_subwords", "target_subwords", "tags"]
    old, new = (DataDir(Path(m, "data")).examples("train", names) for m in ("model", "tuned"))
    np.testing.assert_equal(list(new.as_numpy_iterator()), list(old.as_numpy_iterator()))


@pytest.fixture
def begun_3(tmp_path, monkeypatch):
    """The command of a run of format 3, with the default teacher, split-off sets and cut sources.

    Its annotator was never taught or used, and has zeros for weights to keep the archive small.
    """
    shutil.unpack_archive(ROOT / "tests/formats/begun/3.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads((tmp_path / "expected.json").read_text())["command"]


def test_a_run_of_format_3_resumes_under_its_command_with_its_split(begun_3, capsys):
    before = snapshot(Path("model/data"))
    run(train, *begun_3, train_steps=3)
    said = capsys.readouterr().err
    assert "already holds this corpus" in said
    assert "Resuming bpe at step 2" in said
    assert snapshot(Path("model/data")) == before
    assert json.loads(Path("model/model.json").read_text())["format_version"] == 5


def test_a_run_of_format_3_at_its_limit_keeps_the_state_beside_its_weights(begun_3, capsys):
    before = snapshot(Path("model/checkpoints"))
    run(train, *begun_3, train_steps=2)
    assert "has reached its limit, at step 2" in capsys.readouterr().err
    assert snapshot(Path("model/checkpoints")) == before


@pytest.mark.parametrize(
    "change", ["--test_size=5", "--max_target_length=99", "--train_file=b.csv"]
)
def test_data_of_format_3_is_not_taken_for_other_flags_or_another_corpus(begun_3, change):
    Path("b.csv").write_text(Path("stories.csv").read_text() + "Ferry sails again.,Ferry sails\n")
    with pytest.raises(InputError, match="don't match"):
        run(train, *begun_3, change, train_steps=3)


def test_removed_flags_leave_stored_settings(begun_3):
    assert "adam_epsilon" in json.loads(Path("model/model.json").read_text())["training"]
    assert not {"adam_epsilon", "embeddings_encoding"} & {*Description.read(Path("model")).training}
    note = {
        "name": "bpe",
        "sweep": [],
        "flags": {"adam_epsilon": "1e-9", "mend": "False", "seed": "2"},
    }
    write_json(Path("model/study.json"), {"format_version": 1, "reached": {}, **note})
    assert StudyNote.read(Path("model")).flags == {"seed": "2"}


def test_a_stored_translation_model_goes_sentence_by_sentence(begun_3):
    stored = json.loads(Path("model/model.json").read_text())
    assert not Description.read(Path("model")).decoding.by_sentence
    stored["training"]["valid_protocol"] = "bleu"
    write_json(Path("model/model.json"), stored)
    assert Description.read(Path("model")).decoding.by_sentence


def test_the_parts_of_a_job_of_format_1_are_taken_up(tmp_path):
    write_json(tmp_path / "job.json", {"format_version": 1, "--mend": True, "--beam_size": 4})
    (tmp_path / "000000.part").write_text('[[["Ferry sails"], []]]')
    defaults = {"--by_sentence": False, "--min_support": 0.9}
    assert Parts(tmp_path, {"--beam_size": 4, **defaults}).read(0) == [(["Ferry sails"], [])]
    with pytest.raises(InputError, match="another job: --beam_size was 4 and is now 2[.]"):
        Parts(tmp_path, {"--beam_size": 2, **defaults})


@pytest.mark.slow
def test_a_parent_of_format_3_tells_its_stories_by_its_data_or_is_said_not_to(begun_3, capsys):
    with Path("stories.csv").open("a") as file:
        file.writelines(f"Ferry {n} sails again.,Ferry {n} sails\n" for n in range(40))
    run(train, *begun_3, init_from="model", model_dir="tuned", train_steps=1)
    assert "can't be told" not in capsys.readouterr().err
    old, new = DataDir(Path("model/data")), DataDir(Path("tuned/data"))
    for split in ("valid", "test"):
        assert {t for _, t in new.pairs(split)} == {t for _, t in old.pairs(split)}

    shutil.rmtree("model/data")
    run(train, *begun_3, init_from="model", model_dir="blind", train_steps=1)
    assert "can't be told which stories model was trained on" in capsys.readouterr().err


def test_a_study_of_format_3_is_tested_on_whole_sources(begun_3):
    data = DataDir(Path("model/data"))
    whole, cut = list(whole_test_pairs(data)), list(data.pairs("test"))
    assert [target for _, target in whole] == [target for _, target in cut]
    assert ["the mayor said" in source for source, _ in whole + cut] == [True] * 4 + [False] * 4


@pytest.mark.slow
def test_data_models_and_exports_can_live_at_urls(demo, tmp_path, capsys):
    """Python's own functions can't open a file:// URL, so it stands in for a bucket's."""
    data, model, exports = (f"file://{tmp_path}/{name}" for name in ("data", "model", "export"))
    corpus = {"train_source": demo / "test.src", "train_target": demo / "test.tgt"}
    run(prepare, data_dir=data, teacher="textblob", **corpus)
    for steps in (1, 2):
        flags = {"data_dir": data, "model_dir": model, "train_steps": steps, "max_length": 2}
        run(train, "--flagfile=configs/tiny.flags", **flags)
    assert "Resuming bpe at step 1" in capsys.readouterr().err
    run(export, model_dir=model, export_dir=exports)
    (found,) = Predictor(folder_path(exports))([b"a text"], {})
    assert [found["summary"]] == tfsum.load(tmp_path / "model").summarize(["a text"])
    assert not list(ROOT.glob("file:*"))
    with pytest.raises(InputError, match="is a URL: name a local file"):
        run(prepare, data_dir=data, train_file=f"{data}.csv")


@pytest.mark.slow
def test_kills_in_the_middle_of_writing_lose_no_finished_work(data_dir, demo, tmp_path, capsys):
    rng, log = random.Random(0), tmp_path / "log"
    data, model, exports = (tmp_path / name for name in ("data", "model", "export"))

    def kill_and_repeat(command, flags, is_writing, seconds):
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        process = start_process("-m", command.__name__, *arguments, log=log)
        try:
            wait_for(is_writing, process)
            time.sleep(rng.uniform(0, seconds))
        finally:
            process.kill()
        assert process.wait() == -9
        run(command, *arguments)

    flags = {"train_source": demo / "test.src", "train_target": demo / "test.tgt"}
    flags.update(data_dir=data, featurizer_from=data_dir)
    kill_and_repeat(prepare, flags, lambda: any(tmp_path.glob(".data.*/new")), 0.1)
    flags = {"flagfile": "configs/tiny.flags", "data_dir": data, "model_dir": model}
    flags.update(train_steps=12, checkpoint_steps=1, max_length=2)
    kill_and_repeat(train, flags, (model / "checkpoints/ckpt-3.index").exists, 0.1)
    assert "Resuming bpe at step" in capsys.readouterr().err
    flags = {"model_dir": model, "export_dir": exports}
    kill_and_repeat(export, flags, lambda: any(exports.glob(".1.*/new")), 0.05)

    assert not [path for path in tmp_path.rglob("*") if path.name.startswith(".")]
    assert len(list(model.glob("optimizer/*"))) == 2
    assert len(list(model.glob("*/ckpt-*"))) == (
        4 if (model / "best/ckpt-12.index").exists() else 6
    )
    text = lines(demo / "test.src")[0]
    (found,) = Predictor(exports)([text.encode()], {})
    assert [found["summary"]] == tfsum.load(model).summarize([text])
