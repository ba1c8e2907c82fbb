import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import small_model, two_devices
from tfsum.layers.attention import Attention
from tfsum.layers.compiling import compiled
from tfsum.layers.dropout import Dropout
from tfsum.layers.embedding import EmbeddingSharedWeights
from tfsum.layers.feature_embedding import FeatureEmbedding
from tfsum.layers.feed_forward import FeedForwardNetwork
from tfsum.layers.layout import Layout
from tfsum.layers.length import LengthEmbedding
from tfsum.layers.lvt import LvtEmbedding
from tfsum.layers.normalization import LayerNormalization
from tfsum.layers.pointer import Pointer
from tfsum.layers.room import EXACT
from tfsum.layers.umst.encoder import ClassEmbedding
from tfsum.layers.umst.gcn import GraphAttention
from tfsum.layers.umst.rectified_attention import RectifiedSelfAttention


def test_dropout_keeps_the_mean_and_is_off_at_inference():
    layer, ones = Dropout(0.3), tf.ones([301, 333])
    first, second = (layer(ones, training=True).numpy() for _ in range(2))
    assert np.mean(first == 0) == pytest.approx(0.3, abs=0.01)
    assert first.max() == pytest.approx(1 / 0.7, abs=1e-4)
    assert np.mean((first == 0) & (second == 0)) == pytest.approx(0.09, abs=0.01)
    np.testing.assert_array_equal(layer(ones), ones)


@pytest.mark.parametrize("width", [128, 512])
def test_dropouts_masks_are_like_independent_draws(width):
    layer = Dropout(0.1)
    masks = np.concatenate([layer(tf.ones([2000, width]), training=True) for _ in range(4)]) == 0
    assert np.abs(masks.mean(axis=0) - 0.1).max() < 0.02
    assert masks.sum(axis=1).var() == pytest.approx(width * 0.1 * 0.9, rel=0.15)
    assert np.abs(np.corrcoef(masks.T) - np.eye(width)).max() < 0.06
    assert len(np.unique(masks, axis=0)) > 0.98 * len(masks)


def test_compiled_dropout_draws_every_value_anew_at_its_rate():
    layer = Dropout(0.1, dtype="mixed_bfloat16")
    drop = compiled(lambda x: tf.cast(layer(x, training=True), tf.float32))
    first, second = (drop(tf.ones([2000, 509], tf.bfloat16)).numpy() for _ in range(2))
    assert np.mean(first == 0) == pytest.approx(0.1, abs=0.001)
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert np.mean((first == 0) & (second == 0)) == pytest.approx(0.01, abs=0.001)
    assert len(np.unique(first, axis=0)) == 2000  # The pool has only 512 runs of this length.


@pytest.mark.parametrize("program", [lambda function: function, compiled])
def test_replicas_draw_different_dropout_masks(program):
    strategy = two_devices()
    with strategy.scope():
        layer = Dropout(0.5)
    draw = program(lambda: layer(tf.ones([2000]), training=True))
    masks = tf.function(lambda: strategy.run(lambda: draw()), autograph=False)()
    first, second = strategy.experimental_local_results(masks)
    assert np.mean(first == second) == pytest.approx(0.5, abs=0.05)


def test_heads_and_their_gradients_are_those_of_padding_and_transposing():
    rng = np.random.default_rng(0)
    is_token = tf.sequence_mask([2, 4, 1])
    layout, places = Layout.of(is_token), tf.where(is_token)
    x, upstream = (tf.constant(rng.normal(size=(7, n)), tf.float32) for n in (18, 6))

    def plain_split(x):
        padded = tf.reshape(tf.scatter_nd(places, x, [3, 4, 18]), [3, 4, 3, 2, 3])
        return tf.unstack(tf.transpose(padded, [2, 0, 3, 1, 4]))

    def plain_merge(x):
        return tf.reshape(tf.gather_nd(tf.transpose(x, [0, 2, 1, 3]), places), [7, 6])

    results = []
    for split, merge in (
        (lambda x: layout.split_heads(x, 3, 2), layout.merge_heads),
        (plain_split, plain_merge),
    ):
        with tf.GradientTape() as tape:
            tape.watch(x)
            q, k, v = split(x)
            y = merge(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) + layout.padding_bias()) @ v)
        results.append([y, tape.gradient(y, x, upstream)])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_layer_normalization_and_its_gradient_are_keras_own():
    rng = np.random.default_rng(0)
    x, upstream = (tf.constant(rng.normal(3, 2, (2, 5, 8)), tf.float32) for _ in range(2))
    weights, results = list(rng.normal(size=(2, 8))), []
    for layer in (LayerNormalization(8), keras.layers.LayerNormalization(epsilon=1e-6)):
        layer(x)
        layer.set_weights(weights)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x)
        results.append([y, *tape.gradient(y, [x, *layer.weights], upstream)])
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("project", [False, True])
def test_feature_embedding_equals_its_formula(project):
    layer = FeatureEmbedding(16, (3, 2), project)
    tags, bins = np.array([[3, 1, 0], [1, 2, 0]])
    words = np.random.default_rng(0).normal(size=(3, 16)).astype(np.float32)
    one_hots = [[0, 0, 1, 1, 0], [1, 0, 0, 0, 1], [0] * 5]
    expected = np.concatenate([words if project else words[:, :11], one_hots], axis=-1)
    if project:
        expected = expected @ layer.projection.kernel.numpy()
    np.testing.assert_allclose(
        layer(words[:, : layer.word_width], [tags, bins]), expected, atol=1e-5
    )


@pytest.mark.parametrize(
    ("size", "expected"),
    [(9, {0, 1, 2, 3, 4, 5, 20, 30, 40}), (2, {0, 1, 2, 4, 20, 30, 40}), (99, set(range(50)))],
)
def test_lvt_tops_up_with_frequent_words_and_never_loses_its_own(size, expected):
    source, target = tf.constant([[40, 4, 1]]), tf.constant([[30, 20, 40, 1]])
    layer = LvtEmbedding(50, 8, size, False)
    words, in_source, in_target = layer.candidates(source, target, layer.top_up())
    assert sorted(words.numpy()) == sorted(expected)
    np.testing.assert_array_equal(tf.gather(words, in_source), source)
    np.testing.assert_array_equal(tf.gather(words, in_target), target)


@pytest.mark.parametrize("corrected", [False, True])
def test_lvt_logits_equal_their_formula(corrected):
    rng = np.random.default_rng(0)
    layer = LvtEmbedding(30, 8, 12, corrected)
    log_q = -rng.uniform(1, 5, 30) * corrected
    if corrected:
        layer.log_q.assign(log_q)
    source = np.array([[20, 21, 1], [22, 1, 0]], np.int32)
    target = np.array([[25, 20, 25, 1], [21, 1, 0, 0]], np.int32)
    places = np.argwhere(target).astype(np.int32)
    hidden = rng.normal(size=(len(places), 8)).astype(np.float32)
    batch = layer.arrange(source, target, EXACT)
    rows, labels, _, offsets, *_ = layer.training_classes(batch, Layout.of(target > 0))
    logits = hidden @ rows.numpy().T + (offsets if corrected else 0)
    words = batch["vocabulary"].words.numpy()
    for n, (row, position) in enumerate(places):
        certain = {*source[row], *target[row, :position]}
        expected = [
            hidden[n] @ layer.table.numpy()[w] - (0 if w in certain else log_q[w]) for w in words
        ]
        np.testing.assert_allclose(logits[n], expected, atol=1e-5)
        assert words[labels[n]] == target[row, position]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Attention(8, 2, 0.1),
        lambda: ClassEmbedding(8),
        lambda: Dropout(0.2),
        lambda: GraphAttention(8, 0.1),
        lambda: RectifiedSelfAttention(8, 2, 0.1, 3, normalized_lift=False),
        lambda: EmbeddingSharedWeights(9, 8, 4),
        lambda: small_model().encoder_stack,
        lambda: small_model("umst").encoder_stack,
        lambda: FeedForwardNetwork(8, 16, 0.1),
        lambda: LayerNormalization(8),
        lambda: LengthEmbedding(9, 8),
        lambda: Pointer(8),
        lambda: LvtEmbedding(9, 8, 5, True, 2),
    ],
)
def test_a_layer_is_rebuilt_from_its_config(make):
    layer = make()
    again = type(layer).from_config(layer.get_config())
    assert again.get_config() == layer.get_config()
    assert [w.shape for w in again.weights] == [w.shape for w in layer.weights]
