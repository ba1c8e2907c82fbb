import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import tfsum
from tests.helpers import lines, run, write
from tfrecords_tools.records.reader import DataDir
from tfsum import api, evaluate
from tfsum.store.model_dir import Description
from tfsum.training import monitor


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
        ({"train_file": [{"text": "a"}]}, "^train_file.jsonl.*source"),
        ({"never": ["a", "b"]}, "never takes one value"),
        ({"train_minute": 1}, "did you mean --train_minutes"),
        ({"train_steps": 1.5}, "invalid int value"),
    ],
)
def test_a_wrong_keyword_is_named(tmp_path, flags, message):
    with pytest.raises(tfsum.InputError, match=message):
        api.train(tmp_path / "model", **flags)
