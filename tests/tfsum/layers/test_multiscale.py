"""UMST's layers against dense NumPy statements of their formulas, one unpadded text at a time."""

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import SIZES, log_softmax, random_batch, small_model
from tfrecords_tools.base.errors import InputError
from tfsum.layers.layout import Layout
from tfsum.layers.umst.graphs import Grouping, product
from tfsum.models.catalogue import build_model
from tfsum.models.weights import named_weights
from tfsum.settings.model import ModelSettings
from tfsum.training.loss import smoothed_loss

VARIANTS = [
    {},
    {"rpr": True, "rpr_distance": 3},
    {"class_embedding": False, "intra_group": False},
    {"inter_group": False, "normalized_lift": False},
    {"graph_layer": "pooling"},
    {"graph_layer": "gat"},
]


def randomized(name, **changes):
    """Without the zeros and ones that biases and norms start with, and with dropout to be off."""
    rates = {"dropout": 0.5, "attention_dropout": 0.5, "relu_dropout": 0.5}
    model = small_model(name, encoder_layers=2, **rates, **changes)
    rng = np.random.default_rng(0)
    model.set_weights([w + rng.normal(0, 0.1, w.shape) for w in model.get_weights()])
    return model


def softmax(scores):
    return np.exp(log_softmax(scores))


def norm(x, layer):
    centred = x - x.mean(-1, keepdims=True)
    return (
        centred / np.sqrt(x.var(-1, keepdims=True) + 1e-6) * layer.gamma.numpy()
        + layer.beta.numpy()
    )


def dense(x, layer):
    return x @ layer.kernel.numpy() + layer.bias.numpy()


def graph_layer(x, adjacency, wrapper, kind):
    y, degrees = norm(x, wrapper.layer_norm), adjacency.sum(1)
    if kind == "pooling":
        return x + adjacency @ y / degrees[:, None]
    weights = adjacency / np.sqrt(np.outer(degrees, degrees))
    if kind == "gat":
        own, other = (y @ wrapper.layer.scorer.kernel.numpy()).T
        scores = own[:, None] + other
        weights = softmax(np.where(adjacency, np.maximum(scores, 0.2 * scores), -np.inf))
    return x + weights @ np.maximum(dense(weights @ y, wrapper.layer.dense), 0)


def attention_map(x, layer):
    queries, keys = (np.einsum("sd,dhk->hsk", x, w.numpy()) for w in (layer.query, layer.key))
    scores = queries @ keys.transpose(0, 2, 1)
    if k := layer.relative_distance:
        table = layer.relative_keys.numpy()
        for i, j in np.ndindex(len(x), len(x)):
            scores[:, i, j] += queries[:, i] @ table[k + np.clip(j - i, -k, k)]
    return softmax(scores / np.sqrt(queries.shape[-1]))


def attend(x, weights, layer):
    values = np.einsum("sd,dhk->hsk", x, layer.value.numpy())
    return np.einsum("hsk,hkd->sd", weights @ values, layer.output_transform.numpy())


def feed_forward(x, wrapper):
    inner = np.maximum(dense(norm(x, wrapper.layer_norm), wrapper.layer.filter_layer), 0)
    return x + dense(inner, wrapper.layer.output_layer)


def embed(model, ids):
    angles = np.arange(len(ids))[:, None] * 1e4 ** -(np.arange(16) / 15)
    table = model.embedding_softmax_layer.table.numpy()
    return table[ids] * 32**0.5 + np.concatenate([np.sin(angles), np.cos(angles)], axis=1)


def encode(model, ids, word_ids, heads):
    """Returns the encoder's output, and each layer's three maps."""
    settings = model.settings
    g = np.equal.outer(word_ids, np.arange(1, word_ids.max() + 1)).astype(float)
    n, tree = g.sum(0), np.eye(g.shape[1])
    for word, head in enumerate(heads):
        if head:
            tree[word, head - 1] = tree[head - 1, word] = 1
    x, maps = embed(model, ids), []
    if settings.class_embedding:
        x += model.class_embedding.table.numpy()[np.where(g @ n > 1, 2, 1)] * 32**0.5
    for layer in model.encoder_stack.layers:
        if settings.intra_group:
            x = graph_layer(x, g @ g.T, layer.word_gcn, settings.graph_layer)
        u = g.T @ x / np.sqrt(n)[:, None]
        if settings.inter_group:
            u = graph_layer(u, tree, layer.phrase_gcn, settings.graph_layer)
        y, attention = norm(x, layer.attention.layer_norm), layer.attention.layer
        p1 = attention_map(y, attention)
        p2 = attention_map(norm(u, layer.word_norm), attention.word_map)
        fused = (p1 + g @ p2 @ (g / n if settings.normalized_lift else g).T) / 2
        maps.append((p1, p2, fused))
        x = feed_forward(x + attend(y, fused, attention), layer.feed_forward)
    return norm(x, model.encoder_stack.output_normalization), maps


def encoded(model, batch):
    """The model's own output for each text."""
    rows = model.encode(model.arrange_sources(batch), Layout.of(batch["source"] != 0))
    return np.split(rows, np.cumsum(np.count_nonzero(batch["source"], axis=1)))


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_the_encoder_and_its_maps_equal_the_formulas(changes):
    model = randomized("umst", **changes)
    for seed in range(2):
        batch = random_batch(model, seed, source=12)
        output, maps = encoded(model, batch), model.attention_maps(batch)
        for row, ids in enumerate(batch["source"].numpy()):
            size, heads = np.count_nonzero(ids), batch["heads"][row] if "heads" in batch else ()
            word_ids = batch["word_ids"][row, :size].numpy()
            expected, expected_maps = encode(model, ids[:size], word_ids, np.array(heads))
            np.testing.assert_allclose(output[row], expected, atol=1e-4)
            for ours, theirs in zip(
                tf.nest.flatten(maps), tf.nest.flatten(expected_maps), strict=True
            ):
                np.testing.assert_allclose(
                    ours[row, :, : theirs.shape[1], : theirs.shape[1]], theirs, atol=1e-5
                )
            sums = np.sum(maps[-1].fused[row, :, :size], axis=-1)
            is_normalized = model.settings.normalized_lift or word_ids.max() == size
            assert np.allclose(sums, 1, atol=1e-5) == is_normalized


def test_relative_positions_on_the_plain_encoder_equal_the_formula():
    model = randomized("bpe", rpr=True, rpr_distance=2)
    batch = random_batch(model, seed=0, size=1)
    x = embed(model, batch["source"][0].numpy())
    for attention, network in model.encoder_stack.layers:
        assert attention.layer.relative_keys.shape == (5, 8)
        y = norm(x, attention.layer_norm)
        x = feed_forward(x + attend(y, attention_map(y, attention.layer), attention.layer), network)
    expected = norm(x, model.encoder_stack.output_normalization)
    np.testing.assert_allclose(encoded(model, batch)[0], expected, atol=1e-4)


@pytest.mark.parametrize("changes", VARIANTS[1:], ids=str)
def test_every_weight_of_every_ablation_has_a_name_and_a_gradient(changes):
    model = small_model("umst", **changes)
    weights = named_weights(model)
    assert len(weights) == len(model.weights)
    with tf.GradientTape() as tape:
        loss, _ = smoothed_loss(*model.predictions(random_batch(model, 0), training=True), 0.1)
    for name, gradient in tape.gradient(loss, {n: w.value for n, w in weights.items()}).items():
        assert 0 < np.abs(tf.convert_to_tensor(gradient)).max() < np.inf, name


def test_graphs_hold_only_their_edges_and_drop_a_head_that_was_cut_off():
    words = Grouping.from_ids(tf.constant([[1, 1, 2, 3, 0], [1, 2, 3, 4, 4]]))
    assert len(words.subword_edges().weights) == (4 + 1 + 1) + (1 + 1 + 1 + 4)
    graph = words.phrase_edges(tf.constant([[3, 9, 0, 0], [0, 1, 0, 0]])).matrix(7)
    arcs = sorted(edge for edge in graph.indices.numpy().tolist() if edge[0] != edge[1])
    assert (arcs, len(graph.values)) == ([[3, 4], [4, 3]], 7 + 2)


def test_a_sparse_products_gradients_are_those_of_tensorflows_own():
    rng = np.random.default_rng(0)
    matrix = tf.sparse.from_dense(np.float32(rng.normal(size=(6, 8)) * (rng.random((6, 8)) < 0.3)))
    x, results = tf.constant(rng.normal(size=(8, 3)), tf.float32), []
    for multiply in (product, tf.sparse.sparse_dense_matmul):
        with tf.GradientTape() as tape:
            tape.watch([matrix.values, x])
            y = tf.square(multiply(matrix, x))
        results.append([y, *tape.gradient(y, [matrix.values, x])])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(ours), theirs, atol=1e-5)


def test_a_sparse_product_counts_past_256_in_bfloat16():
    words = Grouping.from_ids(tf.ones([1, 1024], tf.int32))
    ones = tf.ones([1024, 1], tf.bfloat16)
    assert product(tf.sparse.from_dense(tf.ones([1, 1024])), ones)[0, 0] == 1024
    assert words.down(ones)[0, 0] == 1024**0.5


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_follows_float32(precision):
    full, mixed = (
        small_model("umst_rpr", precision=p, graph_layer="gat") for p in ("float32", precision)
    )
    batch = random_batch(full, 0)
    np.testing.assert_allclose(mixed(batch, training=True), full(batch), atol=0.2)


@pytest.mark.parametrize(
    ("name", "scale", "count"),
    [("umst", 1, 70_389_248), ("bpe", 2, 216_223_744), ("umst", 2, 241_441_792)],
)
def test_the_number_of_weights_at_base_and_big(name, scale, count):
    settings = ModelSettings(
        model=name, hidden_size=512 * scale, filter_size=2048 * scale, num_heads=8 * scale
    )
    with tf.Graph().as_default():  # Where variables get no values.
        assert build_model(settings, SIZES | {"subwords": 39_000}).count_params() == count


def test_an_ablation_of_another_model_is_refused():
    with pytest.raises(InputError, match="--intra_group changes umst"):
        ModelSettings(intra_group=False)
