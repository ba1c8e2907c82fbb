import json
import sys

import nltk
import numpy as np
import pytest
import tensorflow as tf

from tfrecords_tools.annotation.annotator import Annotator
from tfrecords_tools.annotation.sentences import split_sentences
from tfrecords_tools.annotation.teachers import load_teacher
from tfrecords_tools.annotation.teaching import agreement, teach
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import Parsed, depth
from tfrecords_tools.corpus.treebank import read_treebank
from tfrecords_tools.preparation.learning import respell_treebank
from tfrecords_tools.text.conventions import Conventions
from tfrecords_tools.text.splitting import Splitter


def annotate(annotator, texts):
    tags, heads = annotator.annotate(tf.ragged.constant(texts, tf.string, ragged_rank=1))
    return [
        [annotator.classes["tags"][n] for n, *_ in row] for row in tags.to_list()
    ], heads.to_list()


def test_states_are_convolutions_within_each_sentence():
    annotator = Annotator({"tags": ["a", "b"]}, parses=True)
    sentences = [np.random.default_rng(n).normal(size=(n, 96)) for n in (1, 9, 3)]

    def normalized(x):
        return x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + 1e-6)

    states = annotator.states(tf.ragged.constant(sentences, tf.float32, ragged_rank=1))
    for x, ours in zip(sentences, states, strict=True):
        for reach, layer in zip((1, 1, 2, 4, 1), annotator.convolutions, strict=True):
            y = np.pad(normalized(x), [(reach, reach), (0, 0)])
            x = x + layer(np.hstack([y[at : at + len(x)] for at in (0, reach, 2 * reach)])).numpy()
        np.testing.assert_allclose(ours, normalized(x), atol=1e-4)


def test_it_learns_from_context_and_is_stored_whole(tmp_path):
    lessons = [
        Parsed(["the", "run", "."], ["DT", "NN", "."], [2, 0, 2]),
        Parsed(["we", "run", "far"], ["PRP", "VB", "RB"], [2, 0, 2]),
    ] * 10
    annotator, shares = teach(lessons, seed=0)
    annotator.write(tmp_path / "a.npz")
    again = Annotator.read(tmp_path / "a.npz", annotator.classes, parses=True)
    assert shares == {"tags": 1, "heads": 1}
    assert annotate(again, [[], ["the", "run", ".", "we", "run", "far"]]) == (
        [[], ["DT", "NN", ".", "PRP", "VB", "RB"]],
        [[], [2, 0, 2, 5, 0, 5]],
    )
    assert annotate(again, [[]]) == ([[]], [[]])


def test_any_weights_give_a_forest_that_neighbouring_texts_do_not_change():
    annotator = Annotator({"tags": list(map(str, range(30)))}, parses=True)
    rng = np.random.default_rng(0)
    annotator.set_weights([rng.normal(size=weight.shape) for weight in annotator.weights])
    words = [".", "''", *"abcdefgh"]
    texts = [rng.choice(words, size).tolist() for size in rng.integers(1, 15, 8)] + [["a"] * 130]
    tags, heads = annotate(annotator, texts)
    for text, its_tags, its_heads in zip(texts, tags, heads, strict=True):
        assert annotate(annotator, [text]) == ([its_tags], [its_heads])
        assert all(depth(its_heads, index) is not None for index in range(len(text)))


def test_sentences_end_at_stops_and_their_closers_or_at_a_limit():
    texts = ["a . '' ) b ? ! c ... d .", "'' e", "", "f " * 101]
    sentences = split_sentences(tf.strings.split(texts))
    assert [b" ".join(words).decode() for words in sentences.to_list()] == [
        *("a . '' )", "b ? !", "c ... d .", "'' e", "f " * 99 + "f", "f")
    ]


def test_the_default_teacher_is_textblob_and_downloads_nothing(monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(nltk, "download", lambda *_, **__: pytest.fail("a download was tried"))
    name, teacher = load_teacher("auto", "")
    assert (name, next(teacher([["the", "dogs", "1.1"]])).tags) == ("textblob", ["DT", "NNS", "CD"])


def test_nltk_teaches_only_when_it_is_named(tmp_path, monkeypatch):
    folder = tmp_path / "taggers/averaged_perceptron_tagger_eng"
    folder.mkdir(parents=True)
    for part, content in {"weights": {}, "tagdict": {"a": "ONE"}, "classes": ["ONE"]}.items():
        (folder / f"{folder.name}.{part}.json").write_text(json.dumps(content))
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    assert load_teacher("auto", "")[0] == "textblob"
    name, teacher = load_teacher("nltk", "")
    assert (name, next(teacher([["a"]])).tags) == ("nltk", ["ONE"])


def test_spacy_parses_the_words_that_it_is_given():
    pytest.importorskip("en_core_web_sm", reason="needs the spacy extra and en_core_web_sm")
    _, teacher = load_teacher("spacy", "en_core_web_sm")
    words = ["The", "well-fed", "dog", "barked", ".", "It", "ran", "."]
    (parsed,) = teacher([words])
    assert (parsed.words, parsed.tags[2]) == (words, "NN")
    assert parsed.heads == [3, 3, 4, 0, 4, 7, 0, 7]
    with pytest.raises(InputError, match="spacy download"):
        load_teacher("spacy", "no_such_model")


def test_without_spacy_its_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(InputError, match="spacy extra"):
        load_teacher("spacy", "en_core_web_sm")


@pytest.mark.slow
def test_a_real_treebank_teaches_lower_cased_text(real_data):
    splitter = Splitter(Conventions(lowercase=True, digits="masked"))
    train, dev = (
        respell_treebank(read_treebank(real_data / "ud-ewt" / name), splitter)
        for name in ("train.conllu.gz", "dev.conllu")
    )
    shares = agreement(teach(train, seed=0)[0], dev)
    assert shares["tags"] > 0.92
    assert shares["heads"] > 0.8


def test_nltk_says_why_its_data_could_not_be_fetched(monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [])
    with pytest.raises(InputError, match=r"NLTK_DATA and can't be downloaded \(tests have no net"):
        load_teacher("nltk", "")
