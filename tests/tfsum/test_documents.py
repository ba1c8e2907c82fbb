"""Documents and summaries of several sentences, from `.story` files to a table and its score."""

import csv
import itertools
import json

import numpy as np
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import run, write
from tfrecords_tools import prepare
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.sources import read_stories, story_files
from tfrecords_tools.records.reader import DataDir
from tfrecords_tools.text.marks import with_separators
from tfsum import evaluate, summarize, train

STORIES = list(itertools.product(["Ashford", "Kelmar", "Garrow"], ["school", "bridge", "market"]))


def article(town, place, day):
    return f"A storm hit {town} on day {day}.\n\nIt closed the {place}."


@pytest.mark.slow
def test_from_stories_to_a_scored_table(tmp_path, capsys):
    (tmp_path / "stories").mkdir()
    for day, (town, place) in itertools.product(range(12), STORIES):
        highlights = f"@highlight\n\nStorm hits {town}\n\n@highlight\n\nThe {place} is shut"
        write(
            tmp_path / f"stories/{town}{place}{day}.story",
            [article(town, place, day), "", highlights],
        )
    model_dir = tmp_path / "model"
    run(
        train,
        "--flagfile=configs/cnndm.flags",
        "--flagfile=configs/tiny.flags",
        "--nointer_group",
        model="umst",
        train_file=tmp_path / "stories",
        model_dir=model_dir,
        teacher="textblob",
        accumulate_steps=1,
        batch_tokens=512,
        train_steps=160,
        checkpoint_steps=20,
        average_checkpoints=3,
        min_length=1,
        max_length=20,
    )
    assert next(DataDir(model_dir / "data").pairs("train"))[1].count(" <s> ") == 1

    with (tmp_path / "in.csv").open("w") as file:
        csv.writer(file).writerows([("id", "Text"), *((t, article(t, p, 3)) for t, p in STORIES)])
    files = {"input": tmp_path / "in.csv", "output": tmp_path / "out.csv"}
    run(summarize, model_dir=model_dir, source_column="text", **files)
    with files["output"].open() as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "Text", "summary"]
    assert rows == [[t, article(t, p, 3), f"Storm hits {t}. The {p} is shut."] for t, p in STORIES]

    references = [f"<t> The {p} is shut </t> <t> Storm hits {t} </t>" for t, p in STORIES]
    capsys.readouterr()
    run(
        evaluate,
        "--json",
        hypotheses=write(tmp_path / "h", [row[2] for row in rows]),
        references=write(tmp_path / "r", references),
        protocol="cnndm",
    )
    assert json.loads(capsys.readouterr().out)["rougeL"] == 100

    key = "weights/embedding_softmax_layer.Stable/.ATTRIBUTES/VARIABLE_VALUE"
    kept = tf.train.get_checkpoint_state(model_dir / "checkpoints").all_model_checkpoint_paths
    assert [path.split("/")[-1] for path in kept] == ["ckpt-120", "ckpt-140", "ckpt-160"]
    tables = [tf.train.load_variable(path, key) for path in kept]
    assert np.abs(tables[0] - tables[2]).max() > 1e-3
    averaged = tfsum.load(model_dir).model.embedding_softmax_layer.table.numpy()
    np.testing.assert_allclose(averaged, np.mean(tables, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    "text", ["a .\r\n\r\nb\n", "<s> a . </s> <s> b </s>", "<t>a .</t><T>b</T>", "a . <s> b"]
)
def test_every_way_of_marking_sentences_becomes_one(text):
    assert with_separators(text) == "a . <s> b"


def test_stories_as_people_have_them(tmp_path):
    with pytest.raises(InputError, match="no .story file"):
        run(prepare, train_file=tmp_path, data_dir=tmp_path / "data")
    (tmp_path / "cnn").mkdir()
    (tmp_path / "cnn/b.STORY").write_bytes(
        b"\xef\xbb\xbfB\r\n\r\n@highlight \r\n\r\nc\r\nd\r\n@highlight e"
    )
    write(tmp_path / "a.story", ["No @highlight here"])
    (tmp_path / "._a.story").write_bytes(b"\xff")
    assert [(s.strip(), t) for s, t in read_stories(story_files(tmp_path), "utf-8")] == [
        ("No @highlight here", ""),
        ("B", "c d\ne"),
    ]
