import inspect
import json
import os
import signal
import tempfile
import typing
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfsum
from tests.helpers import lines, read_table, run, write
from tfrecords_tools.base.errors import warn
from tfrecords_tools.base.keywords import from_keywords, naming_keywords
from tfrecords_tools.base.settings import kinds_of
from tfrecords_tools.records.reader import DataDir
from tfrecords_tools.tables.memory import MemoryTable
from tfsum import api, evaluate
from tfsum.inference.summarizer import Summarizer
from tfsum.settings.decoding import Decoding
from tfsum.store.model_dir import Description
from tfsum.training import job, monitor


@pytest.mark.slow
def test_lists_dicts_and_a_data_frame_give_the_data_of_their_files(demo, data_dir, tmp_path):
    sources, targets = lines(demo / "test.src"), lines(demo / "test.tgt")
    frame = pd.DataFrame({"text": sources, "title": targets, "day": pd.Timestamp(0)})
    columns = {"source_column": "text", "target_column": "title"}
    found = []
    for corpus in (
        {"train_source": demo / "test.src", "train_target": demo / "test.tgt"},
        {"train_source": frame["text"], "train_target": iter(targets)},
        {"train_file": frame, **columns},
        {"train_file": frame.to_dict("records"), **columns},
    ):  # Each call after the first finds the same corpus there. Any other would be refused.
        found.append(api.prepare(tmp_path / "data", featurizer_from=data_dir, **corpus))
    data = DataDir(found[-1])
    assert {*data.pairs("train"), *data.pairs("valid")} == set(zip(sources, targets, strict=True))
    with pytest.raises(tfsum.InputError, match="another corpus"):
        api.prepare(found[0], featurizer_from=data_dir, train_file=frame[1:], **columns)


def test_train_takes_keywords_over_its_flagfile_and_an_interrupt_saves(
    data_dir, tmp_path, monkeypatch, capsys
):
    flags = {"flagfile": ["configs/tiny.flags"], "data_dir": data_dir, "patience": None}
    flags.update(hidden_size=16, stop_early=False, max_length=2, valid_examples=2, train_steps=2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(monitor.Monitor, "record", lambda *_: os.kill(os.getpid(), signal.SIGINT))
        api.train(tmp_path, **flags)
    with ThreadPoolExecutor() as thread:
        assert thread.submit(api.train, str(tmp_path), **flags).result() == tmp_path
    assert "Resuming bpe at step 1" in capsys.readouterr().err
    saved = Description.read(tmp_path)
    assert (saved.model.hidden_size, saved.model.filter_size) == (16, 192)
    assert not saved.decoding.stop_early


def test_evaluate_returns_what_the_command_prints(tmp_path, capsys):
    ours, theirs = ["the cat sat", "", "dogs bark"], ["a cat sat", "rain", "two\ndogs bark"]
    more = ["the cat", "snow", "bark"]
    files = [
        write(tmp_path / f"{n}.txt", [text.replace("\n", " <s> ") for text in texts])
        for n, texts in enumerate((ours, theirs, more))
    ]
    frame = pd.DataFrame({"summary": [ours[0], None, ours[2]], "target": theirs})
    for references, calls in (
        (files[1], [(ours, theirs), (frame,), (frame["summary"].astype("string"), files[1])]),
        (f"{files[1]},{files[2]}", [(ours, [theirs, more])]),
    ):
        run(evaluate, "--json", hypotheses=files[0], references=references)
        printed = json.loads(capsys.readouterr().out)
        for arguments in calls:
            assert json.loads(json.dumps(api.evaluate(*arguments))) == printed


def test_references_that_fit_both_layouts_are_refused_with_both(tmp_path):
    ours, each = ["cats sit", "dogs bark"], [["cats sit", "cats sit"], ["dogs bark", "dogs bark"]]
    for hypotheses in (ours, iter(ours), write(tmp_path / "ours.txt", ours)):
        with pytest.raises(tfsum.InputError, match=r"two ways.*\(references\).*zip\(\*references"):
            api.evaluate(hypotheses, each)
    assert api.evaluate(ours, dict(enumerate(each)))["rouge1"] == 50
    assert api.evaluate(ours, dict(enumerate(zip(*each, strict=True))))["rouge1"] == 100


def test_references_that_fit_one_layout_are_read_in_it():
    ours = ["cats sit", "dogs bark", "rain falls"]
    for references in (
        [ours, ours],
        [[text] * 2 for text in ours],
        pd.Series([[text] * (n + 1) for n, text in enumerate(ours)]),
        [{"target": text} for text in ours],
        [pd.DataFrame({"target": ours})] * 3,
    ):
        assert api.evaluate(ours, references)["rouge1"] == 100


def test_summarize_takes_a_column_and_not_its_table(loaded, demo):
    model, row = loaded("headline"), {"text": lines(demo / "test.src")[0]}
    for method in (model.summarize, model.n_best, model.checked, model.tokenize):
        for table in (pd.DataFrame([row]), row):
            with pytest.raises(tfsum.InputError, match="pass a column"):
                method(table)
    assert model.summarize(pd.DataFrame([row])["text"]) == model.summarize([row])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"train_source": ["a"], "train_target": []}, "has 1 texts, but train_target has 0"),
        ({"train_source": ["a"], "train_target": "b.txt"}, "give both .* as lists"),
        ({"train_source": [["a"]], "train_target": ["b"]}, r"train_source\[0\] must be a string"),
        ({"train_file": ["a.csv"]}, "its item 0 is 'a.csv'"),
        ({"train_file": [{"text": "a"}]}, "^train_file, row 1: .* such as source_column"),
        ({"train_file": pd.DataFrame([["a", "b"]], columns=["x", "x"])}, "^train_file: .*unique"),
        ({"never": ["a", "b"]}, "never takes one value"),
        ({"train_minute": 1}, "^unknown keyword train_minute: did you mean train_minutes"),
        ({"train_steps": 1.5}, "^train_steps=1.5: must be a whole number"),
        ({"train_steps": True}, "^train_steps=True: must be a whole number"),
        ({"copy": "yes"}, "^copy='yes': must be True or False"),
        ({"never": True}, "^never=True: must be a string"),
        ({"data_dir": object}, "^data_dir=<class 'object'>: must be a path"),
        ({"flagfile": [None]}, "^flagfile=None: must be a path"),
        ({"train_file": "gs://desk/a.csv"}, "^train_file: gs://desk/a.csv is a URL"),
        ({"dropout": 1}, "^dropout=1.0: must be below 1"),
        ({"hidden_size": 100}, "^hidden_size=100 must be even and a multiple of num_heads=8"),
        ({"model": "umst", "train_file": [{}]}, "(?s)\n  treebank=FILE.*: inter_group=False$"),
    ],
)
def test_a_wrong_keyword_is_named(tmp_path, flags, message):
    with pytest.raises(tfsum.InputError, match=message):
        api.train(tmp_path / "model", **flags)


def test_a_keyword_takes_a_value_of_another_type_that_spells_it():
    spelled = {"train_steps": "7", "seed": np.int64(3), "patience": 2.0, "copy": 0, "rpr": "true"}
    spelled.update(dropout=np.float32(0.1), source_column=2, pretrained=Path("t5"), data_dir="~")
    expected = {"train_steps": 7, "seed": 3, "patience": 2, "copy": False, "rpr": True}
    expected.update(dropout=0.1, source_column="2", pretrained="t5", data_dir=Path.home())
    assert repr(from_keywords(spelled, job.CLASSES).given) == repr(expected)


def test_a_table_in_memory_has_the_texts_of_its_json_file(tmp_path):
    """Releases wrote such a file, and their runs resume only if the texts are the same."""
    frame = pd.DataFrame({"source": [pd.Timestamp(0), pd.NaT], 7: [1 / 3, np.nan]})
    frame.to_json(tmp_path / "frame.jsonl", orient="records", lines=True)
    rows = [{"source": {"parts": ("a", np.str_("b"))}, 7: np.int64(4)}]
    write(tmp_path / "rows.jsonl", [json.dumps(rows[0], default=str)])
    for name, table, column in (("frame", frame, "source"), ("rows", rows, "source.parts.*")):
        expected = list(read_table(tmp_path / f"{name}.jsonl", [column, "7"]))
        assert list(MemoryTable(name, table).texts([column, "7"])) == expected


def test_texts_in_memory_are_scored_without_a_file(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/nonexistent")
    ours = ["Łódź wins,summary", "dogs bark"]  # In a file, the first would look like a header.
    scores = api.evaluate(ours, ours, baseline=["", "dogs"], encoding="ascii")
    assert scores["rouge1"] == 100
    assert scores["against_baseline"]["rouge1"]["difference"] > 50
    with pytest.raises(tfsum.InputError, match="hypotheses has 2, references has 1$"):
        api.evaluate(ours, ours[:1])
    with pytest.raises(tfsum.InputError, match="^hypotheses, row 1: .* with hypothesis_column$"):
        api.evaluate([{"title": "dogs bark"}], ours[:1])
    with pytest.raises(tfsum.InputError, match=r"^sources\[1\] holds half a surrogate pair"):
        api.evaluate(ours, ours, sources=["a", "b \ud83d"])


def test_a_warning_names_keywords_only_during_the_call(capsys):
    with naming_keywords():
        warn("raise --patience, or lower --novel_word_penalty (--nocopy). See git --version")
    warn("raise --patience")
    assert capsys.readouterr().err.splitlines() == [
        "warning: raise patience, or lower novel_word_penalty (copy=False). See git --version",
        "warning: raise --patience",
    ]


def test_the_users_own_words_and_flagfiles_keep_their_dashes(tmp_path):
    file = write(tmp_path / "run --seed 2", [])
    with pytest.raises(tfsum.InputError) as raised:
        api.train(file)
    assert str(raised.value) == f"model_dir={file} is a file, not a folder"
    with pytest.raises(tfsum.InputError, match="only 'a --seed b'. Name it with hypothesis_column"):
        api.evaluate([{"a --seed b": "x"}], ["x"])
    with pytest.raises(tfsum.InputError, match="line 1: unknown flag --sed: did you mean --seed"):
        api.train(tmp_path / "model", flagfile=write(tmp_path / "a.flags", ["--sed=1"]))


def test_load_and_its_methods_name_keywords(tiny_t5):
    with pytest.raises(tfsum.InputError, match="^n_best=3 needs a beam as wide, but beam_size=2"):
        tfsum.load(pretrained=tiny_t5("t5"), n_best=3, beam_size=2)
    model = tfsum.load(pretrained=tiny_t5("t5"), device="auto")
    for method in (model.summarize, model.n_best, model.checked):
        with pytest.raises(tfsum.InputError, match="^max_chars=-1: must be at least 0"):
            method(["A ferry sank."], max_chars=-1)


def test_the_keywords_that_an_editor_completes_are_the_settings():
    def unpacked(function, name):
        (keywords,) = typing.get_args(inspect.get_annotations(function)[name])
        hints = typing.get_type_hints(keywords)
        return {key: (typing.get_args(hint) or [hint])[0] for key, hint in hints.items()}

    assert unpacked(tfsum.load, "decoding") == kinds_of(Decoding)
    for method in (Summarizer.summarize, Summarizer.n_best, Summarizer.checked):
        assert unpacked(method, "search") == kinds_of(Decoding)

    kinds = {name: kind for cls in job.CLASSES for name, kind in kinds_of(cls).items()}
    for name, hint in typing.get_type_hints(api.train).items():
        if name not in ("flagfile", "flags", "return", "device", "callbacks"):
            assert typing.get_args(hint)[0] is (str if kinds[name] is Path else kinds[name]), name


def test_each_named_keyword_of_train_reaches_the_run(monkeypatch):
    monkeypatch.setattr(job, "train", lambda given, _: job.Trained(given.given, None, False, ""))
    names = set(inspect.signature(api.train).parameters) - {"flagfile", "flags", "callbacks"}
    assert api.train(**dict.fromkeys(names, "1"), copy=True).keys() == names | {"copy"}
