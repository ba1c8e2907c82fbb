"""No story is in two splits, within a corpus or from a model to the one that starts from it."""

import json
import random
import re
import unicodedata

import numpy as np
import pytest

from tests.helpers import lines, run, write
from tfrecords_tools import prepare
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.preparation import pipeline
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.records.hashes import source_hashes, story_hashes
from tfrecords_tools.records.reader import DataDir
from tfsum import train

SMALL = "--hidden_size=8 --filter_size=8 --num_heads=2 --encoder_layers=1 --decoder_layers=1"
QUICK = [*SMALL.split(), "--max_length=2", "--train_steps=1", "--valid_examples=1"]


def story(number):
    return f"Café {number} and its bakery & bar reopened on Friday after the winter floods."


def table(path, sources):
    """Each target names its story's number."""
    rows = [{"source": s, "target": "Café " + re.search(r"\d+", s)[0]} for s in sources]
    return write(path, map(json.dumps, rows))


def numbers(data_dir):
    data = DataDir(data_dir)
    return {s: [int(t.split()[1]) for _, t in data.pairs(s)] for s in data.manifest.splits}


def prepared(folder, corpus, **flags):
    pipeline.prepare(Corpus(**corpus), Preparation(**flags), folder, annotates=False)
    return numbers(folder)


@pytest.mark.slow
def test_no_version_of_a_story_is_in_two_splits_whatever_the_order_and_the_flags(tmp_path):
    versions = [
        lambda text: f"<p>{text.replace('&', '&amp;')}</p>",
        lambda text: unicodedata.normalize("NFD", text),
        lambda text: text.replace("bakery", "bak\xadery"),
        str.upper,
    ]
    sources = [story(n) for n in range(80)] + [versions[n % 4](story(n)) for n in range(80)]
    sizes = {"test_size": 16, "valid_size": 12}
    found = prepared(tmp_path / "a", {"train_file": table(tmp_path / "a.jsonl", sources)}, **sizes)
    assert [len(found[split]) for split in ("train", "valid", "test")] == [104, 12, 16]
    assert sum(len(set(split)) for split in found.values()) == 80

    random.Random(0).shuffle(sources)
    corpus = {"train_file": table(tmp_path / "b.jsonl", sources)}
    again = prepared(tmp_path / "b", corpus, seed=7, max_source_length=4, **sizes)
    assert (again["valid"], again["test"]) == (found["valid"], found["test"])
    tested = [json.loads(line)["source"] for line in lines(tmp_path / "b/test.jsonl")]
    assert tested == [source for source, _ in DataDir(tmp_path / "a").pairs("test")]
    for split in ("valid", "test"):
        assert {source for source, _ in DataDir(tmp_path / "b").pairs(split)} <= set(sources)


@pytest.mark.slow
def test_sources_that_differ_only_past_the_last_word_read_stay_apart(tmp_path):
    sources = [f"Café {n} has closed {when}." for n in range(40) for when in ("today", "for good")]
    corpus = {"train_file": table(tmp_path / "a.jsonl", sources)}
    found = prepared(tmp_path / "data", corpus, max_source_length=4, test_size=15, valid_size=10)
    assert (len(found["valid"]), len(found["test"])) == (10, 15)
    assert sum(len(set(split)) for split in found.values()) == 40


def test_sizes_are_exact_although_pairs_are_dropped(tmp_path):
    rows = [(story(n), f"Café {n}" + " reopens" * (n % 2 * 5)) for n in range(40)]
    rows += [(story(n), "<br>") for n in range(40, 80)]
    file = write(tmp_path / "a.jsonl", [json.dumps({"source": s, "target": t}) for s, t in rows])
    flags = {"max_target_length": 3, "test_size": 10, "valid_size": 8}
    found = prepared(tmp_path / "data", {"train_file": file}, **flags)
    assert (len(found["valid"]), len(found["test"])) == (8, 10)
    assert {n % 2 for n in found["train"] + found["valid"]} == {0}
    assert {n % 2 for n in found["test"]} == {0, 1}


@pytest.mark.slow
def test_named_sets_are_kept_apart_too(tmp_path):
    corpus = {
        "train_file": table(tmp_path / "a.jsonl", map(story, range(8))),
        "valid_file": table(tmp_path / "b.jsonl", [f"<b>{story(n)}</b>" for n in (4, 5, 6)]),
        "test_file": table(tmp_path / "c.jsonl", [story(n).lower() for n in (6, 7)]),
    }
    found = prepared(tmp_path / "data", corpus)
    assert sorted(found.pop("train")) == [0, 1, 2, 3]
    assert found == {"valid": [4, 5], "test": [6, 7]}


def test_a_shared_opening_makes_one_story_unless_it_is_boilerplate():
    opening = "The harbour board has approved the plan to deepen the channel. " * 3
    notice = "This message is confidential, and is meant for its addressee alone. " * 3
    texts = [opening + "More soon.", opening + "Work starts in May."]
    texts += [notice + story(n) for n in (*range(20), 0)]
    stories = story_hashes(np.array([source_hashes(text) for text in texts], np.uint64))
    assert (stories[0], stories[2]) == (stories[1], stories[-1])
    assert len(set(stories)) == 21


@pytest.mark.slow
def test_a_grown_corpus_keeps_the_splits_of_the_model_that_it_starts_from(tmp_path, capsys):
    old, new = tmp_path / "old", tmp_path / "new"
    first = table(tmp_path / "first.jsonl", map(story, range(60)))
    run(train, *QUICK, train_file=first, model_dir=old, test_size=6, valid_size=5)
    before = numbers(old / "data")
    (old / "data").rename(tmp_path / "moved")
    grown = table(tmp_path / "grown.jsonl", [f"<p>{story(n)}</p>" for n in range(160)])
    run(train, *QUICK, train_file=grown, init_from=old, model_dir=new)
    assert "can't be told" not in capsys.readouterr().err
    after = numbers(new / "data")
    assert set(after["train"]) & set(range(60)) == set(before["train"])
    assert set(after["valid"]) & set(range(60)) == set(before["valid"])
    assert len(after["valid"]) == 5 + 100 // 20

    # The first model's test stories are remembered, although the second had no test set.
    third = prepared(tmp_path / "third", {"train_file": grown}, featurizer_from=new, test_size=6)
    assert third["test"] == before["test"]
    with pytest.raises(InputError, match="6 distinct stories that .*new leaves free are too few"):
        run(prepare, train_file=grown, featurizer_from=new, test_size=7, data_dir=tmp_path / "x")


@pytest.mark.slow
def test_a_named_set_loses_the_parents_training_stories_and_other_data_is_refused(tmp_path):
    def corpus(name, training, validation):
        parts = {"train_file": training, "valid_file": validation}
        return {f: table(tmp_path / f"{name}-{f}.jsonl", map(story, n)) for f, n in parts.items()}

    base = tmp_path / "base"
    prepared(base, corpus("base", [0, 1], [2]))
    prepared(tmp_path / "one", corpus("one", [3, 4], [2]), featurizer_from=base)
    two = prepared(tmp_path / "two", corpus("two", [2, 5], [0, 3]), featurizer_from=base)
    assert two == {"train": [5], "valid": [3]}
    run(train, *QUICK, data_dir=tmp_path / "one", model_dir=tmp_path / "parent")
    flags = {"init_from": tmp_path / "parent", "model_dir": tmp_path / "child"}
    with pytest.raises(InputError, match="two holds out stories that .*parent was trained on"):
        run(train, *QUICK, data_dir=tmp_path / "two", **flags)
