"""The base against the installed tf-models package."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from official.legacy.transformer import metrics, transformer

import tfsum
from tests.helpers import find, lines, random_batch, run, small_model
from tfrecords_tools.base.errors import InputError
from tfsum import convert, train
from tfsum.converters import official
from tfsum.training.loss import smoothed_loss


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """An official model with random weights, and ours from the checkpoint that it saved."""
    ours = small_model(encoder_layers=2, decoder_layers=2)
    theirs = transformer.create_model(
        official.official_params(ours.settings, ours.vocab_size), is_train=True
    )
    rng = np.random.default_rng(0)
    for weight in theirs.weights:
        weight.assign(rng.normal("gamma" in weight.name, 0.3, weight.shape))
    table = theirs.get_layer("transformer_v2").embedding_softmax_layer.shared_weights
    table[1].assign(table[1] * 1.5)  # Makes EOS likely enough that some hypotheses finish.
    optimizer = tf_keras.optimizers.legacy.Adam(0.0)  # Its slots must not be taken for weights.
    optimizer.apply_gradients((tf.ones_like(weight), weight) for weight in theirs.weights)
    folder = tmp_path_factory.mktemp("official")
    tf.train.Checkpoint(model=theirs, optimizer=optimizer).save(folder / "ctl_step_0.ckpt")
    settings, arrays = official.read_checkpoint(folder)
    assert settings.architecture() == ours.settings.architecture()
    official.assign_weights(ours, arrays)
    return ours, theirs


def test_logits_loss_and_gradient(twins):
    ours, theirs = twins
    batch = random_batch(ours, seed=0)
    with tf.GradientTape(persistent=True) as tape:
        logits = theirs([batch["source"], batch["target"]])
        expected = metrics.transformer_loss(logits, batch["target"], 0.1, ours.vocab_size)
        hidden, classes = ours.predictions(batch, training=True)
        loss = smoothed_loss(hidden, classes, 0.1)[0] / len(hidden)
    np.testing.assert_allclose(ours(batch), logits, atol=1e-4)
    np.testing.assert_allclose(loss, expected, atol=1e-5)
    table = theirs.get_layer("transformer_v2").embedding_softmax_layer.shared_weights
    np.testing.assert_allclose(
        tape.gradient(loss, ours.embedding_softmax_layer.table.value),
        tape.gradient(expected, table),
        atol=1e-4,
    )


@pytest.mark.parametrize(("beams", "alpha"), [(4, 0.6), (2, 1.5)])
def test_beam_outputs(twins, beams, alpha):
    ours, theirs = twins
    model = theirs.get_layer("transformer_v2")
    model.params.update(beam_size=beams, alpha=alpha)
    predict = tf.function(
        lambda source: model([source], training=False),
        input_signature=[tf.TensorSpec([None, None], tf.int32)],
    )
    batch = random_batch(ours, seed=2, size=24)
    found = find(ours, batch, beam_size=beams, length_penalty=alpha, min_length=0)
    finished = 0
    for row, source in enumerate(batch["source"].numpy()):
        expected = predict(source[None, source > 0])  # Its length limit would count padding.
        ids = np.trim_zeros(expected["outputs"][0].numpy(), "b")
        np.testing.assert_array_equal(np.trim_zeros(found.ids[row].numpy(), "b"), ids)
        if ids[-1] == 1:  # It leaves the score of an unfinished hypothesis without the penalty.
            finished += 1
            np.testing.assert_allclose(found.score[row], expected["scores"][0], rtol=1e-4)
    assert finished > 2


def test_ours_exports_to_both_of_its_loaders(twins, tmp_path):
    ours = twins[0]
    official.export_checkpoint(ours, tmp_path / "out")
    path = tf.train.latest_checkpoint(tmp_path / "out")
    batch = random_batch(ours, seed=3)
    for load in (
        lambda m: m.load_weights(path),
        lambda m: tf.train.Checkpoint(model=m).restore(path),
    ):
        theirs = transformer.create_model(
            official.official_params(ours.settings, ours.vocab_size), is_train=True
        )
        load(theirs).expect_partial()
        np.testing.assert_allclose(
            theirs([batch["source"], batch["target"]]), ours(batch), atol=1e-4
        )


def test_a_trained_model_goes_there_and_back_and_trains_on(trained, data_dir, demo, tmp_path):
    run(convert, model_dir=trained("bpe"), to_official=tmp_path / "official")
    run(
        convert, model_dir=tmp_path / "back", from_official=tmp_path / "official", data_dir=data_dir
    )
    run(
        train,
        "--flagfile=configs/tiny.flags",
        model_dir=tmp_path / "back",
        data_dir=data_dir,
        train_steps=1,
    )
    summaries = tfsum.load(tmp_path / "back").summarize(lines(demo / "test.src")[:5])
    assert summaries == lines(demo / "test.tgt")[:5]


def test_a_keras_fit_checkpoint_for_other_subwords_keeps_its_stacks(
    twins, data_dir, tmp_path, capsys
):
    twins[1].save_weights(str(tmp_path / "cp-0001.ckpt"))
    run(
        convert,
        model_dir=tmp_path / "m",
        from_official=tmp_path / "cp-0001.ckpt",
        data_dir=data_dir,
    )
    assert "embedding table starts anew" in capsys.readouterr().err
    imported = tfsum.load(tmp_path / "m").model
    for a, b in zip(imported.decoder_stack.weights, twins[0].decoder_stack.weights, strict=True):
        np.testing.assert_array_equal(a.numpy(), b.numpy())


def test_what_cannot_be_exchanged_is_refused(tmp_path):
    with pytest.raises(InputError, match="only the bpe model"):
        official.export_checkpoint(small_model("baseline"), tmp_path / "out")
    with pytest.raises(InputError, match="not a whole TensorFlow checkpoint"):
        official.read_checkpoint(tmp_path)
