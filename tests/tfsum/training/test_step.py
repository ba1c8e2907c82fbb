import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from official.legacy.transformer import metrics
from official.legacy.transformer.optimizer import LearningRateSchedule
from tensorflow.python.framework import op_callbacks

from tests.helpers import random_batch, small_model, two_devices
from tfsum.models.pretrained import load_pretrained
from tfsum.models.weights import named_weights
from tfsum.settings.training import Training
from tfsum.training.loss import smoothed_loss
from tfsum.training.optimizer import LazyAdam, learning_rate, merge_rows
from tfsum.training.step import Totals, TrainStep

SETTINGS = {"learning_rate": 0.1, "warmup_steps": 2}


class Steady(Training):
    # With Adam's usual epsilon, rounding noise in a gradient near zero becomes a whole step.
    adam_epsilon = 1e-5


def stepper(name, devices=1, precision="float32", **settings):
    strategy = two_devices() if devices == 2 else tf.distribute.OneDeviceStrategy("CPU:0")
    with strategy.scope():
        model = small_model(name, precision=precision)
    training = Steady(precision=precision, **SETTINGS, **settings)
    return model, TrainStep(model, strategy, training)


def values(model):
    return {name: weight.numpy() for name, weight in named_weights(model).items()}


def batches(model):
    return (random_batch(model, seed, size=2 + seed % 3, source=5 + seed % 4) for seed in range(99))


@pytest.mark.parametrize("name", ["umst_rpr", "fre_lvt", "fre_lvt_paper"])
def test_two_devices_equal_one_that_accumulates(name):
    results = []
    for model, step in (stepper(name, devices=2), stepper(name, accumulate_steps=2)):
        before, stream = values(model), batches(model)
        totals = [step(stream, number) for number in range(3)]
        results.append((values(model), totals))
        for key, weight in named_weights(model).items():
            assert not weight.trainable or np.abs(weight.numpy() - before[key]).max() > 1e-3, key
            for copy in getattr(weight.value, "values", ()):
                np.testing.assert_array_equal(copy.numpy(), weight.numpy())
    (two, two_totals), (one, one_totals) = results
    np.testing.assert_allclose(two_totals, one_totals, rtol=1e-5)
    for key in one:
        np.testing.assert_allclose(two[key], one[key], atol=1e-5, err_msg=key)


def test_accumulated_steps_equal_the_official_optimizer_on_joined_batches():
    model, step = stepper("bpe", accumulate_steps=2)
    twin = small_model("bpe")
    adam = tf_keras.optimizers.Adam(LearningRateSchedule(0.1, 32, 2), 0.9, 0.997, 1e-5)
    variables = [weight.value for weight in twin.trainable_weights]
    for number in range(3):
        halves = [random_batch(model, 2 * number + half) for half in range(2)]
        (totals,) = Totals.read([step(iter(halves), number)])
        joined = tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *halves)
        with tf.GradientTape() as tape:
            loss = metrics.transformer_loss(twin(joined), joined["target"], 0.1, twin.vocab_size)
        gradients = [*map(tf.convert_to_tensor, tape.gradient(loss, variables))]
        adam.apply_gradients(zip(gradients, variables, strict=True))
        assert totals.gradient_norm == pytest.approx(float(tf.linalg.global_norm(gradients)), 1e-3)
        assert totals.loss / totals.target_tokens == pytest.approx(float(loss), abs=1e-5)
    for key, expected in values(twin).items():
        np.testing.assert_allclose(values(model)[key], expected, atol=2e-5, err_msg=key)


@pytest.mark.parametrize(("name", "devices"), [("fre_lvt", 1), ("fre_lvt_paper", 2)])
def test_lvt_leaves_every_other_row_bit_identical(name, devices):
    model, step = stepper(name, devices)
    stream = batches(model)
    for number in range(3):  # Gives moments to rows that the last step won't gather.
        step(stream, number)
    rows = [
        model.embedding_softmax_layer.table,
        *step.state["moments"]["embedding_softmax_layer/table"],
    ]
    before = [variable.numpy() for variable in rows]
    last = [next(stream) for _ in range(devices)]
    step(iter(last), 3)
    gathered = np.zeros(model.vocab_size, bool)
    for batch in last:
        gathered[model.arrange(batch)["vocabulary"].words] = True
    assert before[1][~gathered].any()
    for old, variable in zip(before, rows, strict=True):
        assert variable.numpy()[~gathered].tobytes() == old[~gathered].tobytes()
        assert (variable.numpy() != old)[gathered].any(axis=1).all()


def test_lazy_adam_sums_repeated_rows_and_corrects_by_the_global_step():
    table = tf.Variable(tf.zeros([3, 1]))
    gradient = tf.IndexedSlices(tf.constant([[1.0], [2.0]]), tf.constant([2, 2]))
    LazyAdam({"t": table}, Training()).apply({"t": merge_rows(gradient)}, 0.5, 10.0)
    first, second = 0.1 * 3 / (1 - 0.9**10), 0.003 * 9 / (1 - 0.997**10)
    np.testing.assert_allclose(table.numpy()[:, 0], [0, 0, -0.5 * first / second**0.5], rtol=1e-4)


def test_a_table_without_momentum_takes_the_steps_of_adam_with_beta1_zero():
    ours, theirs = (tf.Variable([[1.0], [-2.0]]) for _ in range(2))
    lazy = LazyAdam({"t": ours}, Training(), without_momentum=["t"])
    adam = tf_keras.optimizers.legacy.Adam(0.1, 0.0, 0.997, 1e-9)
    for step, gradient in enumerate(tf.constant([[[0.5], [3.0]], [[-1.0], [0.1]]]), 1):
        lazy.apply({"t": tf.IndexedSlices(gradient, tf.range(2))}, 0.1, float(step))
        adam.apply_gradients([(gradient, theirs)])
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    assert len(stepper("fre_lvt")[1].state["moments"]["embedding_softmax_layer/table"]) == 1


@pytest.mark.parametrize("sparse", [False, True])
def test_weight_decay_is_that_of_adamw(sparse):
    ours, theirs = (tf.Variable([[1.0], [-2.0]]) for _ in range(2))
    gradient = tf.constant([[0.5], [3.0]])
    lazy = LazyAdam({"t": ours}, Training(weight_decay=0.3))
    adamw = tf_keras.optimizers.AdamW(0.1, 0.3, 0.9, 0.997, 1e-9, jit_compile=False)
    for step in (1.0, 2.0):
        given = tf.IndexedSlices(gradient, tf.range(2)) if sparse else gradient
        lazy.apply({"t": given}, 0.1, step)
        adamw.apply_gradients([(gradient, theirs)])
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_a_peak_rate_is_reached_at_the_end_of_the_warm_up():
    settings = Training(peak_learning_rate=0.002, warmup_steps=100)
    rates = [float(learning_rate(step, 512, settings)) for step in (50, 100, 400)]
    assert rates == pytest.approx([0.001, 0.002, 0.001])


def test_the_schedule_is_the_official_one():
    official = LearningRateSchedule(2.0, 512, 16000)
    for step in (0, 1, 15999, 16000, 300000):
        assert float(learning_rate(step, 512, Training())) == pytest.approx(
            float(official(step)), rel=1e-5
        )


@pytest.mark.parametrize(("precision", "devices"), [("mixed_bfloat16", 1), ("mixed_float16", 2)])
def test_mixed_precision_follows_float32(precision, devices):
    losses = []
    for model, step in (stepper("fre_lvt", devices), stepper("fre_lvt", devices, precision)):
        same = [random_batch(model, 0)] * devices
        losses.append([Totals.read([step(iter(same), number)])[0].loss for number in range(5)])
    assert model.compute_dtype == precision.removeprefix("mixed_")
    assert losses[1][-1] < 0.7 * losses[1][0]
    np.testing.assert_allclose(losses[1], losses[0], rtol=0.05)


def test_a_float16_overflow_skips_the_update_and_halves_the_scale():
    model, step = stepper("baseline", precision="mixed_float16", weight_decay=0.1)
    step.state["good_steps"].assign(1999)
    step(batches(model), 1)
    assert float(step.state["loss_scale"]) == 32
    step.state["loss_scale"].assign(2.0**30)
    kept = [*model.weights, *tf.nest.flatten(step.state["moments"])]
    before = [variable.numpy() for variable in kept]
    step(batches(model), 2)
    assert (float(step.state["loss_scale"]), int(step.state["good_steps"])) == (2.0**29, 0)
    for variable, old in zip(kept, before, strict=True):
        np.testing.assert_array_equal(variable.numpy(), old)


def test_clipping_scales_the_gradients_down_to_their_global_norm():
    def gradients(clip_norm):
        model, step = stepper("baseline", clip_norm=clip_norm, adam_beta1=0.0)
        step(batches(model), 0)  # With that beta, the first moment is the gradient itself.
        return np.concatenate([m.numpy().ravel() for m, _ in step.state["moments"].values()])

    whole = gradients(1e6)
    assert np.linalg.norm(whole) > 1
    np.testing.assert_allclose(gradients(0.5), whole * 0.5 / np.linalg.norm(whole), atol=1e-6)


def test_each_replica_accumulates_on_its_own_device():
    model, step = stepper("fre_lvt", devices=2, accumulate_steps=2)
    sums = step._graph(step._compute_all, [random_batch(model, seed) for seed in range(2)])
    for number, own in enumerate(step._graph(step._add_all, sums, sums)):
        floats = [x for x in tf.nest.flatten(own, expand_composites=True) if x.dtype.is_floating]
        assert {x.backing_device[-5:] for x in floats} == {f"CPU:{number}"}


@pytest.mark.parametrize(
    ("name", "changes"), [("fre_lvt", {"copy": True, "rpr": True}), ("umst_rpr", {}), ("t5", {})]
)
def test_no_int32_tensor_of_a_step_is_much_larger_than_its_batch(name, changes, request):
    """TensorFlow computes int32 on the host, so each such tensor is copied to a GPU every step."""
    if name == "t5":
        model, _ = load_pretrained(str(request.getfixturevalue("tiny_t5")("flan")))
    else:
        model = small_model(name, **changes)
    batch, sizes = random_batch(model, 0, size=4, source=60, target=60), []

    def note(op, inputs, attributes, outputs, *_, **__):
        sizes.extend((np.prod(x.shape), str(op)) for x in outputs if x.dtype == tf.int32)

    op_callbacks.add_op_callback(note)
    try:
        with tf.GradientTape() as tape:
            loss, _ = smoothed_loss(*model.predictions(batch, training=True), 0.1)
        tape.gradient(loss, [weight.value for weight in model.trainable_weights])
    finally:
        op_callbacks.remove_op_callback(note)
    assert 4 * 60 <= max(sizes)[0] <= 6 * 4 * 60, max(sizes)


def test_the_linear_schedule_reaches_zero_at_the_limit():
    settings = Training(schedule="linear", peak_learning_rate=0.01, warmup_steps=100)
    rates = [float(learning_rate(step, 512, settings, step / 1000)) for step in (50, 500, 1000)]
    assert rates == pytest.approx([0.005 * 0.95, 0.005, 0])
