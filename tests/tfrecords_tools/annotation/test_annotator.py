import json

import nltk
import numpy as np
import pytest
import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotator
from tfrecords_tools.annotation.teachers import load_teacher
from tfrecords_tools.annotation.teaching import teach
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.treebank import Tagged, read_treebank
from tfrecords_tools.features.conventions import Conventions
from tfrecords_tools.features.splitting import Splitter
from tfrecords_tools.preparation.learning import respell_treebank


def tags(annotator, sentences):
    numbers = annotator.tag(tf.ragged.constant(sentences, tf.string, ragged_rank=1)).to_list()
    return [[annotator.tags[number] for number in row] for row in numbers]


def test_it_learns_from_context_and_is_stored_whole(tmp_path):
    lessons = [Tagged(["the", "run"], ["DT", "NN"]), Tagged(["we", "run"], ["PRP", "VB"])] * 10
    annotator, agreement = teach(lessons, seed=0)
    annotator.write(tmp_path / "a.npz")
    again = Annotator.read(tmp_path / "a.npz", annotator.tags)
    assert agreement == 1
    assert tags(again, [["we", "run"], [], ["the", "run"]]) == [["PRP", "VB"], [], ["DT", "NN"]]


def test_neighbouring_sentences_change_nothing():
    annotator = Annotator([str(number) for number in range(30)])
    rng = np.random.default_rng(0)
    annotator.set_weights([rng.normal(size=weight.shape) for weight in annotator.weights])
    sentences = [[f"w{n}" for n in rng.integers(0, 99, size)] for size in rng.integers(1, 5, 10)]
    assert tags(annotator, sentences) == [tags(annotator, [one])[0] for one in sentences]


def test_without_nltk_data_textblob_teaches(monkeypatch, capsys):
    monkeypatch.setattr(nltk.data, "path", [])
    name, tagger = load_teacher("auto")
    assert (name, tagger(["the", "dogs", "1.1"])) == ("textblob", ["DT", "NNS", "CD"])
    assert "using TextBlob" in capsys.readouterr().err
    with pytest.raises(InputError, match="NLTK_DATA"):
        load_teacher("nltk")


def test_nltk_teaches_where_its_data_is_found(tmp_path, monkeypatch):
    folder = tmp_path / "taggers/averaged_perceptron_tagger_eng"
    folder.mkdir(parents=True)
    for part, content in {"weights": {}, "tagdict": {"a": "ONE"}, "classes": ["ONE"]}.items():
        (folder / f"{folder.name}.{part}.json").write_text(json.dumps(content))
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    name, tagger = load_teacher("auto")
    assert (name, tagger(["a"])) == ("nltk", ["ONE"])


def test_a_real_treebank_teaches_lower_cased_text(real_data):
    splitter = Splitter(Conventions(lowercase=True, digits="masked"))
    train, dev = (
        respell_treebank(read_treebank(real_data / "ud-ewt" / name), splitter)
        for name in ("train.conllu.gz", "dev.conllu")
    )
    found = tags(teach(train, seed=0)[0], [sentence.words for sentence in dev])
    assert np.mean(np.concatenate(found) == np.concatenate([s.tags for s in dev])) > 0.89
