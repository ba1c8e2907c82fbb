import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import SIZES, random_batch, small_model
from tfrecords_tools.base.errors import InputError
from tfsum.layers.room import EXACT
from tfsum.models.catalogue import build_model
from tfsum.models.transformer import Transformer
from tfsum.models.weights import named_weights, random_states
from tfsum.settings.model import MODELS, ModelSettings


@pytest.mark.parametrize("name", MODELS)
def test_padding_and_neighbours_change_no_logit(name):
    model = small_model(name, dropout=0.5, attention_dropout=0.5, relu_dropout=0.5)
    assert isinstance(model, Transformer)
    batch = random_batch(model, seed=1)
    together = model(batch)
    for row in range(4):
        source, target = (np.count_nonzero(batch[side][row]) for side in ("source", "target"))
        alone = {
            k: v[row : row + 1, : target if k == "target" else source] for k, v in batch.items()
        }
        if "heads" in batch:
            alone["heads"] = batch["heads"][row : row + 1, : np.max(alone["word_ids"])]
        np.testing.assert_allclose(model(alone)[0], together[row, :target], atol=1e-5)


@pytest.mark.parametrize("name", ["fre_f2h", "fre_lm2h", "fre_lvt"])
def test_each_feature_reaches_the_logits(name):
    model = small_model(name)
    batch = random_batch(model, seed=1)
    for feature in ("tags", "tf_bins", "idf_bins"):
        changed = batch | {feature: tf.zeros_like(batch[feature])}
        assert np.abs(model(changed) - model(batch)).max() > 1e-3


def test_the_base_has_the_official_number_of_weights():
    model = build_model(ModelSettings(), SIZES)
    assert model.count_params() - SIZES["subwords"] * 512 == 44_103_680


def test_f2h_refuses_a_width_that_its_features_fill():
    with pytest.raises(InputError, match="--hidden_size above the 25"):
        small_model("fre_f2h", hidden_size=24)


def test_q_is_the_share_of_batches_that_hold_a_word():
    model = small_model("fre_lvt", lvt_size=6, lvt_negatives=0)
    batches = {"source": [[[50, 1]], [[50, 1]], [[60, 1]], [[3, 1]]], "target": [[[1]]] * 4}
    model.observe_batches(tf.data.Dataset.from_tensor_slices(batches))
    q = np.exp(model.embedding_softmax_layer.log_q.numpy()[[1, 4, 5, 50, 60, 70]])
    np.testing.assert_allclose(q, [1, 1, 0.25, 0.5, 0.25, 0.25], rtol=1e-6)


def test_q_counts_the_random_negatives_too():
    model = small_model("fre_lvt", lvt_size=6, lvt_negatives=60)
    ids = np.random.default_rng(0).integers(3, 100, (400, 2, 1, 9), np.int32)
    model.observe_batches(
        tf.data.Dataset.from_tensor_slices({"source": ids[:, 0], "target": ids[:, 1]})
    )
    drawn = tf.function(lambda *pair: model.embedding_softmax_layer.arrange(*pair, EXACT))
    seen = np.bincount(np.concatenate([drawn(*pair)["vocabulary"].words for pair in ids])) / len(
        ids
    )
    q = np.exp(model.embedding_softmax_layer.log_q.numpy())
    assert np.abs(seen - q).max() < 0.08
    assert seen[100:].mean() == pytest.approx(q[100:].mean(), abs=0.01)


@pytest.mark.parametrize("name", MODELS)
def test_every_variable_has_a_place_in_a_checkpoint(name):
    model = small_model(name)
    assert len(named_weights(model)) == len(model.weights)
    assert len(random_states(model)) == (17 if model.settings.is_multiscale else 13)
    again = type(model).from_config(model.get_config())
    assert list(named_weights(again)) == list(named_weights(model))


def test_the_stored_names_of_weights_stay():
    names = set(named_weights(small_model("fre_lvt")))
    assert {name for name in names if "_stack/layers" not in name} == {
        "embedding_softmax_layer/table",
        "embedding_softmax_layer/log_q",
        "source_embedding/table",
        "feature_embedding/projection/kernel",
        *(
            f"{s}coder_stack/output_normalization/{w}"
            for s in ("en", "de")
            for w in ("beta", "gamma")
        ),
    }
    assert {
        "encoder_stack/layers/0/0/layer/query",
        "decoder_stack/layers/0/1/layer/output_transform",
        "decoder_stack/layers/0/2/layer/filter_layer/bias",
        "decoder_stack/layers/0/2/layer_norm/gamma",
    } < names
