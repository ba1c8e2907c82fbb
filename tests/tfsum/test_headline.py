"""The headline recipe at the tiny size, with entities and a user's feature."""

import csv
import json
import shutil

import numpy as np
import pytest

import tfsum
from tests.helpers import lines, run, write
from tfrecords_tools import show
from tfrecords_tools.base.errors import InputError
from tfsum import convert, summarize, train
from tfsum.models.weights import named_weights

TINY = "--flagfile=configs/tiny.flags"


def test_names_outside_the_vocabulary_reach_the_summary(loaded):
    texts = [
        "Zyxcorp, a maker of kettles, agreed on Monday to buy its rival Quuxon.",
        "Ёлкино said on Friday that it will recall its ladders after 5 complaints.",
    ]
    summarizer = loaded("headline")
    assert summarizer.tokenize(texts)[0].count("<unk>") == 2
    assert summarizer.summarize(texts) == ["Zyxcorp to buy Quuxon", "Ёлкино recalls ladders"]


def test_n_best_goes_into_columns_and_keeps_to_a_budget(trained, demo, tmp_path):
    table = tmp_path / "in.csv"
    with table.open("w", newline="") as file:
        csv.writer(file).writerows([["source"], *zip(lines(demo / "test.src"))])
    flags = {"input": table, "output": tmp_path / "out.csv", "budget_bytes": 24}
    run(summarize, "--nofaithful", model_dir=trained("headline"), **flags)
    header, *rows = csv.reader(lines(tmp_path / "out.csv"))
    assert header == ["source", "summary_1", "summary_1_score", "summary_2", "summary_2_score"]
    assert all(0 > float(row[2]) >= float(row[4]) for row in rows)
    assert sum(row[1] != row[3] for row in rows) > 90
    sizes = [len(summary.encode()) for row in rows for summary in row[1::2]]
    assert max(sizes) <= 24
    assert np.mean(sizes) > 18


def test_the_annotator_learns_entities_and_a_users_feature(data_dir, capsys):
    run(show, data_dir=data_dir, split="valid", examples=20)
    rows = [line.split() for line in capsys.readouterr().out.split("\n")]
    words = [row for row in rows if len(row) > 3 and row[2].isdigit() and row[3].isdigit()]
    assert len(words) > 200
    for word, tag, *rest in words:
        assert ("entities=DATE" in rest) == word.endswith("day")
        assert ("number=Plur" in rest) == (tag == "NNS")


def test_what_the_data_or_another_library_lacks_is_named(trained, data_dir, demo, tmp_path):
    with pytest.raises(InputError, match="has no feature tense: prepare"):
        run(train, TINY, data_dir=data_dir, model_dir=tmp_path, token_features="Tense")
    corpus = {"train_source": demo / "train.src", "train_target": demo / "train.tgt"}
    with pytest.raises(InputError, match="--entities needs named entities"):
        run(train, TINY, "--entities", model_dir=tmp_path, **corpus)
    with pytest.raises(InputError, match="but this is .* --copy"):
        run(convert, model_dir=trained("headline"), to_ctranslate2=tmp_path / "ct2")


def test_fine_tuning_starts_from_the_parent_and_can_stop_early(
    trained, loaded, demo, tmp_path, capsys
):
    parent, child = shutil.copytree(trained("bpe"), tmp_path / "parent"), tmp_path / "child"
    flags = {"train_source": demo / "test.src", "train_target": demo / "test.tgt"}
    # So low a rate changes no weight, and no validation is better than that of step 0.
    flags.update(peak_learning_rate=1e-30, checkpoint_steps=2, train_steps=50, max_length=3)
    run(train, "--copy", init_from=parent, model_dir=child, patience=2, **flags)
    log = capsys.readouterr().err
    assert "but for new ones in pointer" in log
    assert "Stopped early at step 4" in log
    assert json.loads((child / "model.json").read_text())["model"]["hidden_size"] == 96
    weights = named_weights(tfsum.load(child).model)
    for name, weight in named_weights(loaded("bpe").model).items():
        np.testing.assert_allclose(weights[name].numpy(), weight.numpy(), atol=1e-20)
    shutil.rmtree(parent)
    run(train, init_from=parent, model_dir=child, patience=2, **flags)
    assert "Stopped early at step 4" in capsys.readouterr().err
    with pytest.raises(InputError, match="has subwords for tokens, not words"):
        run(
            train,
            init_from=child,
            model_dir=tmp_path / "x",
            data_dir=child / "data",
            model="baseline",
        )


@pytest.mark.slow
def test_frozen_pretrained_embeddings_stay_in_both_tables(data_dir, tmp_path, capsys):
    vectors = write(tmp_path / "vectors", ["the 1 0", "of -1 0", "nothing 5 5"])
    flags = {"embeddings": vectors, "embedding_rate": 0, "train_steps": 3, "valid_examples": 1}
    run(
        train,
        TINY,
        model="baseline",
        data_dir=data_dir,
        model_dir=tmp_path / "m",
        max_length=2,
        **flags,
    )
    assert "2 found whole" in capsys.readouterr().err
    summarizer = tfsum.load(tmp_path / "m")
    ids = [summarizer.featurizer.vocabularies["words"].tokens.index(w) for w in ("the", "of")]
    for layer in (summarizer.model.source_embedding, summarizer.model.embedding_softmax_layer):
        rows = layer.table.numpy()[ids, :2]
        np.testing.assert_allclose(np.abs(rows), [[(2 / 96) ** 0.5, 0]] * 2, atol=1e-7)
