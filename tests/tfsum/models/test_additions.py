"""Copying, word features, tying and word dropout, alone and together."""

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import find, log_softmax, random_batch, run, small_model, write
from tfrecords_tools import prepare
from tfrecords_tools.features.vocabulary import UNKNOWN_ID
from tfrecords_tools.records.reader import DataDir
from tfsum.layers.dropout import WordDropout
from tfsum.layers.layout import Layout
from tfsum.models.weights import named_weights
from tfsum.settings.model import MODELS
from tfsum.store.shortlist import Shortlist
from tfsum.training.batching import Batches
from tfsum.training.loss import plain_loss, smoothed_loss

EVERYTHING = {
    **dict.fromkeys(["copy", "fre", "entities", "tie_embeddings", "length_control", "rpr"], True),
    "word_dropout": 0.1,
    "hidden_size": 48,
}


def copying_model(name):
    model = small_model(name, copy=True)
    model.pointer.gate.assign(np.random.default_rng(0).normal(0, 0.3, (32, 1)))
    return model


def test_copying_equals_its_formula():
    model = copying_model("baseline")
    source, target = np.array([[9, 4, 9, 1], [5, 1, 0, 0]]), np.array([[9, 7, 1], [5, 1, 0]])
    batch = {"source": tf.constant(source, tf.int32), "target": tf.constant(target, tf.int32)}
    hidden, classes = model.predictions(batch)
    encoded = np.split(model.encode(batch, Layout.of(source > 0)), [4])
    query, key = (w.numpy()[:, 0] for w in (model.pointer.query, model.pointer.key))
    logits, total = model(batch), 0
    for state, (row, place) in zip(hidden.numpy(), np.argwhere(target), strict=True):
        gate = 1 / (1 + np.exp(-state @ model.pointer.gate.numpy()))
        probabilities = gate * np.exp(
            log_softmax(model.embedding_softmax_layer.table.numpy() @ state)
        )
        weights = np.exp(log_softmax(encoded[row] @ key @ (state @ query) / 32**0.5))
        np.add.at(probabilities, source[row, : len(weights)], (1 - gate) * weights)
        np.testing.assert_allclose(logits[row, place], np.log(probabilities), atol=1e-4)
        total -= np.log(probabilities[target[row, place]])
    assert float(plain_loss(hidden, classes)) == pytest.approx(total, abs=1e-3)


@pytest.mark.slow
def test_in_training_an_unknown_word_is_copied_from_its_own_places_alone(tmp_path):
    sources = [f"the rare{n} of odd{n} and the rare{n} of the" for n in range(40)]
    flags = {"train_source": write(tmp_path / "s", sources), "word_vocab_size": 16}
    flags["train_target"] = write(tmp_path / "t", [f"rare{n} new{n}" for n in range(40)])
    run(prepare, data_dir=tmp_path / "data", teacher="textblob", **flags)
    model = copying_model("baseline")
    (batch,) = Batches(DataDir(tmp_path / "data"), "valid", model, 100).epoch()
    assert batch["source"].numpy()[:, [1, 3, 6]].tolist() == [[UNKNOWN_ID] * 3] * 2
    hidden, classes = model.predictions(batch)
    _, shares = model.pointer(hidden, Layout.of(batch["target"] != 0), model.encode_sources(batch))
    np.testing.assert_allclose(classes.copying.copied[:2], [shares[0, 1] + shares[0, 6], 0], 1e-6)


@pytest.mark.parametrize("size", [0, 16])
def test_each_unknown_word_is_copied_with_the_share_of_its_own_places(size):
    model = copying_model("baseline")
    source = tf.constant([[200, 150, 202, 200, 1]])
    shortlist = Shortlist(np.arange(200, dtype=np.int32), np.zeros((200, 4), np.int32))
    found = find(
        model,
        {"source": source},
        lambda ids: (ids != 1) & (ids < 200),
        shortlist,
        size,
        n_best=2,
        max_length=1,
        length_penalty=0,
    )
    assert sorted(found.ids[0, :, 0].numpy()) == [200, 202]
    read = {"source": tf.constant([[2, 150, 2, 2, 1]]), "target": tf.constant([[2]])}
    layout, memory = Layout.of(read["target"] > 0), model.encode_sources(read)
    shares = model.pointer(model.decode(read, layout, memory), layout, memory)[1][0].numpy()
    first, second = found.score[0].numpy()[np.argsort(found.ids[0, :, 0])]
    assert first - second == pytest.approx(np.log((shares[0] + shares[3]) / shares[2]), abs=1e-4)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("fre_lvt_paper", "umst")])
def test_every_model_takes_every_addition(name):
    model = small_model(name, **EVERYTHING)
    weights = named_weights(model)
    assert len(weights) == len(model.weights)
    assert "source_embedding/table" not in weights
    model.length_embedding.token_bytes.assign(np.full(model.vocab_size, 5))
    batch = random_batch(model, seed=0, size=24)
    trainable = {key: weight.value for key, weight in weights.items() if weight.trainable}
    with tf.GradientTape() as tape:
        loss, _ = smoothed_loss(*model.predictions(batch, training=True), 0.1)
    gradients = tape.gradient(loss, trainable)
    assert not [
        key for key, g in gradients.items() if not np.abs(getattr(g, "values", g)).sum() > 0
    ]
    is_sparse = isinstance(gradients["embedding_softmax_layer/table"], tf.IndexedSlices)
    assert is_sparse == (name == "fre_lvt")


def test_a_subword_has_the_features_of_its_word():
    model = small_model("bpe", entities=True)
    batch = {"source": [[5, 6, 7, 1]], "word_ids": [[1, 1, 2, 3]], "entities": [[4, 2, 0]]}
    batch = {name: tf.constant(values) for name, values in batch.items()}
    words = model.embedding_softmax_layer.table.numpy()[[5, 6, 7, 1]] * 32**0.5
    joined = np.concatenate([words, np.eye(6)[[4, 4, 2, 0], 1:]], axis=1)
    np.testing.assert_allclose(
        model.embed_source(batch, Layout.of(batch["source"] > 0)),
        joined @ model.feature_embedding.projection.kernel.numpy(),
        atol=1e-5,
    )


def test_word_dropout_spares_padding_eos_and_inference():
    ids, layer = tf.constant([[9, 1, 0]] * 4000), WordDropout(0.25)
    dropped = layer(ids, training=True).numpy()
    assert set(map(tuple, dropped)) == {(9, 1, 0), (2, 1, 0)}
    assert np.mean(dropped[:, 0] == 2) == pytest.approx(0.25, abs=0.02)
    np.testing.assert_array_equal(layer(ids), ids)
