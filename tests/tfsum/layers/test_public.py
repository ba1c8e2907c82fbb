"""The public layers, used as a Keras user would."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import log_softmax, random_batch, random_structure, small_model, two_devices
from tfsum import layers

VOCABULARY, WIDTH, LENGTH = 300, 16, 6


def examples(count, seed=0):
    """Texts of random lengths. The second is nothing but padding."""
    rng = np.random.default_rng(seed)
    lengths = np.array([LENGTH, 0, *rng.integers(1, LENGTH + 1, count - 2)])
    ids = rng.integers(3, 12, (count, LENGTH)) * (np.arange(LENGTH) < lengths[:, None])
    found = {"ids": ids, "tags": ids % 3 + (ids > 0), "targets": ids * 20}
    found.update(random_structure(rng, np.where(lengths[:, None] > 0, ids, [[3] + [0] * 5])))
    found["word_ids"] *= ids > 0
    return {name: values.astype(np.int32) for name, values in found.items()}


def with_lvt(x, given):
    layer = layers.LvtOutput(VOCABULARY, WIDTH, lvt_size=20, negatives=4)
    layer.adapt(examples(32)["targets"], batch_size=8)
    return layer(x, given["targets"])


def with_graphs(x, given):
    graph, _ = layers.MultiscaleGraphs()(given["word_ids"], given["heads"])
    return layers.GraphConvolution(WIDTH, 0.1)(x, graph)


def with_encoder(x, given):
    encoder = layers.MultiscaleEncoder(WIDTH, 2, 16, 1, dropout=0.1, relative_distance=2)
    return encoder(x, given["word_ids"], given["heads"])


USES = {
    "FeatureEmbedding": lambda x, given: layers.FeatureEmbedding(WIDTH, [3])(x, [given["tags"]]),
    "GraphConvolution MultiscaleGraphs": with_graphs,
    "LvtOutput": with_lvt,
    "MultiscaleEncoder": with_encoder,
}


def functional(name):
    """Returns a compiled model around the named layer."""
    keras.utils.set_random_seed(0)
    given = {key: keras.Input([None], dtype="int32", name=key) for key in examples(3)}
    x = USES[name](keras.layers.Embedding(12, WIDTH, mask_zero=True)(given["ids"]), given)
    assert x._keras_mask is not None
    model = keras.Model(given, x)
    model.compile(keras.optimizers.Adam(0.02), None if name == "LvtOutput" else "mse")
    return model


@contextlib.contextmanager
def precision(policy):
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy("float32")


def test_every_public_layer_is_in_the_shared_test():
    assert sorted(" ".join(USES).split()) == sorted(layers.__all__)


@pytest.mark.slow
@pytest.mark.parametrize("name", USES)
@pytest.mark.parametrize(
    ("policy", "devices"), [("float32", 2), ("mixed_float16", 1), ("mixed_bfloat16", 1)]
)
def test_a_layer_learns_under_fit_ignores_padding_and_comes_back_from_a_file(
    name, policy, devices, tmp_path
):
    data = examples(17)  # The last batch leaves the second device with nothing.
    goal = None if name == "LvtOutput" else np.ones([17, LENGTH, WIDTH], np.float32)
    with precision(policy), two_devices().scope() if devices == 2 else contextlib.nullcontext():
        model = functional(name)
    before = [weight.numpy() for weight in model.trainable_weights]
    losses = model.fit(data, goal, batch_size=8, epochs=12, verbose=0).history["loss"]
    assert losses[-1] < 0.7 * losses[0]
    for old, weight in zip(before, model.trainable_weights, strict=True):
        assert not np.array_equal(old, weight.numpy()), weight.path

    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras", compile=False)
    outputs = tf.cast(loaded(data), tf.float32).numpy()
    assert loaded(data).dtype == ("float32" if name == "LvtOutput" else policy.split("_")[-1])
    np.testing.assert_array_equal(tf.cast(model(data), tf.float32), outputs)
    assert np.isfinite(loaded({key: values[1:2] for key, values in data.items()})).all()
    for row in (0, 2, 3):
        length = np.count_nonzero(data["ids"][row])
        alone = loaded({key: values[row : row + 1, :length] for key, values in data.items()})
        tolerance = 1e-5 if policy == "float32" else 0.05
        np.testing.assert_allclose(
            tf.cast(alone[0], tf.float32), outputs[row, :length], atol=tolerance
        )


@pytest.mark.parametrize("sparse", [False, True])
def test_graph_convolution_equals_the_dense_formula(sparse):
    rng = np.random.default_rng(0)
    states = rng.normal(size=(2, 5, 4)).astype(np.float32)
    graph = rng.random((2, 5, 5)).astype(np.float32) * (rng.random((2, 5, 5)) < 0.5)
    mask = np.array([[1, 1, 1, 1, 1], [0, 1, 1, 0, 1]], bool)
    layer = layers.GraphConvolution(4)
    found = layer(states, tf.sparse.from_dense(graph) if sparse else graph, states_mask=mask)
    kernel, bias = layer.get_weights()
    for x, edges, kept, ours in zip(states, graph, mask, found.numpy(), strict=True):
        edges = edges[kept][:, kept]
        np.fill_diagonal(edges, 1)
        scaled = edges / np.sqrt(np.outer(edges.sum(1), edges.sum(1)))
        expected = scaled @ np.maximum(scaled @ x[kept] @ kernel + bias, 0)
        np.testing.assert_allclose(ours[kept], expected, atol=1e-5)
        assert not ours[~kept].any()


def test_the_graphs_link_a_words_subwords_and_a_word_with_its_head():
    word_ids, heads = np.array([[1, 1, 2], [1, 0, 0]]), np.array([[2, 0], [2, 0]])
    subwords, words = map(tf.sparse.to_dense, layers.MultiscaleGraphs()(word_ids, heads))
    assert subwords.numpy().tolist() == [
        [[1, 1, 0], [1, 1, 0], [0, 0, 1]],
        [[1, 0, 0], [0, 0, 0], [0, 0, 0]],
    ]
    assert words.numpy().tolist() == [[[1, 1], [1, 1]], [[1, 0], [0, 0]]]


def test_the_encoder_is_that_of_umst():
    model = small_model("umst")
    batch = random_batch(model, 0)
    encoder = layers.MultiscaleEncoder(32, 4, 48, 1)
    encoder.set_weights(model.encoder_stack.get_weights())
    states, is_token = tf.random.normal([4, 7, 32]), batch["source"] > 0
    structure = batch["word_ids"], batch["heads"]
    expected = model.encoder_stack(
        states[is_token], structure=model.arrange_sources(batch)["structure"]
    )
    np.testing.assert_allclose(encoder(states, *structure)[is_token], expected, atol=1e-6)


def test_an_lvt_step_changes_only_the_batchs_rows_and_evaluation_sees_every_word():
    targets, sources = np.array([[40, 41, 0], [42, 40, 43]]), np.array([[90], [91]])
    layer = layers.LvtOutput(VOCABULARY, 4, lvt_size=1, negatives=0)
    layer.adapt(tf.data.Dataset.from_tensors((targets, sources)))
    given = [keras.Input([3, 4]), keras.Input([3]), keras.Input([1])]
    model, states = keras.Model(given, layer(*given)), tf.random.normal([2, 3, 4]).numpy()
    model.compile("sgd")
    before = layer.table.numpy()
    model.train_on_batch([states, targets, sources])
    changed = np.flatnonzero((layer.table.numpy() != before).any(axis=1))
    assert changed.tolist() == [0, 1, 2, 40, 41, 42, 43, 90, 91]

    logits = states @ layer.table.numpy().T
    np.testing.assert_allclose(layer(states), logits, atol=1e-5)
    losses = -np.take_along_axis(log_softmax(logits), targets[..., None], 2)[..., 0]
    np.testing.assert_allclose(model([states, targets, sources]), losses * (targets > 0), atol=1e-5)
    model.reset_metrics()
    found = model.test_on_batch([states, targets, sources])
    assert found == pytest.approx(losses[targets > 0].mean(), abs=1e-5)


STATES, IDS = np.zeros([1, 3, 4], np.float32), np.array([[1, 2, 3]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: layers.FeatureEmbedding(4, [3])(IDS, [IDS]), r"`words` of shape \[batch, 4\]"),
        (lambda: layers.FeatureEmbedding(4, [3], False)(STATES, [IDS]), r"length, 1\], but"),
        (lambda: layers.FeatureEmbedding(4, [3])(STATES, IDS), "as a list of 1"),
        (lambda: layers.FeatureEmbedding(4, [2])(STATES, [IDS]), r"3 is not in \[0, 3\)"),
        (lambda: layers.LvtOutput(9, 4)(STATES, training=True), "needs `targets` in training"),
        (lambda: layers.LvtOutput(9, 4)(STATES, IDS, training=True), "call LvtOutput.adapt"),
        (lambda: layers.LvtOutput(9, 4)(STATES, IDS[:, :2]), "the length of `states`"),
        (lambda: layers.GraphConvolution(4)(STATES, -np.ones([1, 3, 3])), "not be negative"),
        (lambda: layers.GraphConvolution(4)(STATES, STATES), "must be square"),
        (lambda: layers.MultiscaleGraphs()(IDS, IDS[:, :2]), "a column for every word"),
        (lambda: layers.MultiscaleGraphs()(IDS[:, ::-1], IDS), "must start at 1"),
        (
            lambda: layers.MultiscaleEncoder(4, 1, 4, 1)(STATES, IDS - 1, IDS, states_mask=IDS > 0),
            "must count from 1",
        ),
    ],
)
def test_a_misuse_is_an_error(call, message):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=message):
        call()


@pytest.mark.parametrize("name", ["fre_lvt", "umst_rpr"])
def test_our_own_models_refuse_fit_and_come_back_from_a_file(name, tmp_path):
    model = small_model(name)
    batch = random_batch(model, 0)
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(
        keras.models.load_model(tmp_path / "model.keras")(batch), model(batch)
    )
    model.compile("sgd", "mse")
    for train in (model.fit, model.train_on_batch):
        with pytest.raises(NotImplementedError, match="tfsum.api.train"):
            train(batch, batch["target"])
