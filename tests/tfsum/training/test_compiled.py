"""The compiled update on fixed shapes, against the uncompiled one on the same pairs."""

import re

import numpy as np
import pytest
import tensorflow as tf

from tests.gpu_check import curve
from tests.helpers import (
    SIZES,
    assert_same_weights,
    in_fixed_room,
    random_batch,
    random_structure,
    run,
    run_process,
    small_model,
    two_devices,
)
from tests.tiny_bart import POSITIONS
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.features.vocabulary import RESERVED
from tfsum import train
from tfsum.layers.compiling import compiled
from tfsum.models.pretrained import load_pretrained
from tfsum.models.transformer import Transformer
from tfsum.models.weights import named_weights
from tfsum.settings.training import Training
from tfsum.training import dealing
from tfsum.training.feeding import as_computed
from tfsum.training.loss import smoothed_loss
from tfsum.training.optimizer import merge_rows, padded_rows
from tfsum.training.step import Totals, TrainStep

NO_DROPOUT = dict.fromkeys(("dropout", "attention_dropout", "relu_dropout"), 0.0)
HEADLINE = dict.fromkeys(("copy", "tie_embeddings", "rpr", "entities"), True)
FROM_SCRATCH = [
    ("bpe", {"fre": True}),
    ("baseline", {}),
    ("fre_f2h", {}),
    ("fre_lm2h", {}),
    ("fre_lvt_paper", {}),
    ("fre_lvt", {}),
    ("fre_lvt", HEADLINE),
    ("umst", {"class_embedding": False, "intra_group": False}),
    ("umst", {"inter_group": False, "normalized_lift": False}),
    ("umst", {"graph_layer": "pooling"}),
    ("umst", {"graph_layer": "gat"}),
    ("umst_rpr", {}),
]


class Steady(Training):
    # With Adam's usual epsilon, rounding noise in a gradient near zero becomes a whole step.
    adam_epsilon = 1e-4


def shaken(model):
    """Without the zeros and ones that some weights start with, which would hide a fault."""
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign_add(rng.normal(0, 0.05, weight.shape))
    output = model.embedding_softmax_layer
    if hasattr(output, "log_q"):
        is_sampled = np.arange(model.vocab_size) >= len(RESERVED)
        output.log_q.assign(-rng.uniform(0, 3, model.vocab_size) * is_sampled)
    return model


def loss_and_gradients(model, batch):
    variables = {n: w.value for n, w in named_weights(model).items() if w.trainable}
    variables = {name: value for name, value in variables.items() if name not in model.frozen}
    with tf.GradientTape() as tape:
        losses = smoothed_loss(*model.predictions(as_computed(batch), training=True), 0.1)
    gradients = tape.gradient(losses[0], variables)
    return losses, {name: tf.convert_to_tensor(g) for name, g in gradients.items()}


def assert_compiles_to_the_same(model, batch, **room):
    program = compiled(lambda batch: loss_and_gradients(model, batch))
    fixed = in_fixed_room(model, batch, **room)
    assert 0 in fixed["layout"].is_real()
    assert 0 in as_computed(fixed)["sources"]["layout"].is_real()
    (losses, gradients), (expected_losses, expected) = (
        program(fixed),
        loss_and_gradients(model, batch),
    )
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-5)
    largest = max(np.abs(gradient).max() for gradient in expected.values())
    for name, gradient in expected.items():
        tolerance = 1e-4 * np.abs(gradient).max() + 1e-6 * largest
        np.testing.assert_allclose(gradients[name], gradient, rtol=0, atol=tolerance, err_msg=name)
    graph = program.get_concrete_function(fixed).graph
    assert not {op.type for op in graph.get_operations()} & {"Where", "Unique", "While", "If"}
    return program, fixed


def hlo(program, batch):
    """The program that XLA is given, without the numbers that make its names unique."""
    return re.sub(r"[._]\d+", "", program.experimental_get_compiler_ir(batch)("hlo"))


@pytest.mark.parametrize(("name", "changes"), FROM_SCRATCH, ids=str)
def test_a_model_has_the_same_loss_and_gradients_in_one_program_for_any_batch(name, changes):
    model = shaken(small_model(name, **changes))
    program, fixed = assert_compiles_to_the_same(model, random_batch(model, 0, source=12))
    text = hlo(program, fixed)
    assert text == hlo(program, in_fixed_room(model, random_batch(model, 1, size=2)))
    assert "<=" not in text  # That is how XLA writes a size that depends on the data.


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("t5", {"prefix_ids": (5, 6), "lvt": False}),
        ("flan", {"suffix_ids": (7, 8), "fre": True, "lora_rank": 2}),
        ("bart", {}),
        ("bart", {"lora_rank": 2, "lvt": False, "forces_first": False}),
    ],
    ids=str,
)
def test_a_pretrained_model_has_the_same_loss_and_gradients(kind, changes, tiny_t5, tiny_bart):
    pretrained, _ = load_pretrained(str(tiny_bart if kind == "bart" else tiny_t5(kind)))
    lvt = {"lvt": True, "lvt_size": 40, "lvt_negatives": 8}
    settings = type(pretrained.settings)(**vars(pretrained.settings) | NO_DROPOUT | lvt | changes)
    model = type(pretrained)(settings, SIZES)
    for name, weight in named_weights(pretrained).items():
        if name in (own := named_weights(model)):
            own[name].assign(weight)
    longest = 2 * POSITIONS if kind == "bart" else 12  # BART reads that in three windows.
    batch = random_batch(model, 0, source=longest)
    if model.features:
        words = random_structure(np.random.default_rng(0), batch["source"].numpy())["word_ids"]
        batch["piece_word_ids"] = tf.constant(words, tf.int32)
    model.observe_batches(tf.data.Dataset.from_tensors(batch))
    room = {"width": longest + 4, "source": 4 * longest + 32, "vocabulary": 4 * longest + 64}
    assert_compiles_to_the_same(shaken(model), batch, **room)


def test_a_batch_that_outgrows_its_room_takes_the_next_size_and_loses_nothing():
    for name in ("fre_lvt", "umst"):
        model = small_model(name)
        batch = random_batch(model, 0)
        sizes = dict.fromkeys(["source", "target", "words", "vocabulary", "subwords", "phrases"], 5)
        fixed = in_fixed_room(model, batch, **sizes)
        tokens = np.count_nonzero(batch["source"])
        assert len(fixed["sources"]["layout"].example) == (20 if tokens <= 20 else 40) > tokens > 10
        losses = [loss_and_gradients(model, each)[0] for each in (fixed, batch)]
        np.testing.assert_allclose(*losses, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_compiled_merging_sums_each_ids_rows_and_skips_the_padding(seed):
    rng = np.random.default_rng(seed)
    ids, rows = rng.integers(0, 1 + 4 * seed, 11, np.int32), rng.random((11, 2), np.float32)
    table, expected = tf.Variable(tf.zeros([9, 2])), np.zeros((9, 2))
    np.add.at(expected, ids, rows)
    write = compiled(lambda gradient: table.scatter_update(merge_rows(gradient)))
    write(padded_rows(tf.IndexedSlices(tf.constant(rows), tf.constant(ids))))
    np.testing.assert_allclose(table, expected, rtol=1e-6)


def updated(jit_compile, devices=1, precision="float32", **settings):
    """Makes three updates from batches of two shapes. Returns the totals, and all the state."""
    strategy = two_devices() if devices == 2 else tf.distribute.OneDeviceStrategy("CPU:0")
    with strategy.scope():
        model = small_model("fre_lvt", precision=precision)
    schedule = {"peak_learning_rate": 0.01, "warmup_steps": 1, "schedule": "linear"}
    step = TrainStep(model, strategy, Steady(jit_compile=jit_compile, **schedule, **settings))
    batches = [random_batch(model, seed, size=2 + seed % 3) for seed in range(12)]
    if jit_compile:
        sizes = [32, 32, 32, 48] * 3
        batches = [in_fixed_room(model, b, source=n) for b, n in zip(batches, sizes, strict=True)]
    stream, compiles = iter(batches), []
    step.on_compiling = lambda: compiles.append(True)
    totals = Totals.read([step(stream, number, number / 4) for number in range(1, 4)])
    state = {name: weight.numpy() for name, weight in named_weights(model).items()}
    for name, moments in step.state["moments"].items():
        state.update({f"{name}/{index}": x.numpy() for index, x in enumerate(moments)})
    assert bool(compiles) == jit_compile
    return totals, state


@pytest.mark.parametrize(
    "settings",
    [{"clip_norm": 0.5}, {"devices": 2, "accumulate_steps": 2, "clip_norm": 0.5}],
    ids=str,
)
def test_updates_leave_the_same_weights_and_moments_and_touch_the_same_rows(settings):
    (totals, state), (expected_totals, expected) = (
        updated(jit, **settings) for jit in (True, False)
    )
    np.testing.assert_allclose(totals, expected_totals, rtol=1e-4)
    for name, value in expected.items():
        np.testing.assert_allclose(state[name], value, atol=2e-5, err_msg=name)
    for name in ("embedding_softmax_layer/table/0", "source_embedding/table/1"):
        is_touched = expected[name].any(axis=1)
        assert 0 < is_touched.mean() < 1
        np.testing.assert_array_equal(state[name].any(axis=1), is_touched)


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_16_bits_follow_float32(precision):
    np.testing.assert_allclose(updated(True, 1, precision)[0], updated(False)[0], rtol=0.02)


def test_a_failure_to_compile_names_its_cause_and_the_way_round(monkeypatch):
    def positions(self, places):
        text = tf.strings.as_string(self.embedding_softmax_layer.rows(places))
        return tf.strings.to_number(text)

    monkeypatch.setattr(Transformer, "positions", positions)
    model = small_model()
    step = TrainStep(model, tf.distribute.OneDeviceStrategy("CPU:0"), Training(jit_compile=True))
    with pytest.raises(InputError, match="(?s)can't compile.*AsString.*--nojit_compile"):
        step(iter([in_fixed_room(model, random_batch(model, 0))]), 0)


SHORT_RUN = [
    *("--flagfile=configs/headline.flags", "--flagfile=configs/tiny.flags", "--lvt_size=100"),
    *("--hidden_size=32", "--filter_size=32", "--max_length=3", "--valid_examples=2"),
]


@pytest.mark.slow
def test_a_compiled_run_with_dropout_resumes_exactly_and_moves_to_the_other_path(
    data_dir, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(dealing, "_MOST_BUCKETS", 1)
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    flags = {"data_dir": data_dir, "schedule": "inverse_sqrt", "warmup_steps": 5, "log_steps": 3}
    run(train, *SHORT_RUN, "--jit_compile", model_dir=whole, train_steps=12, **flags)
    run(train, *SHORT_RUN, "--jit_compile", model_dir=parts, train_steps=6, **flags)
    run(train, *SHORT_RUN, "--jit_compile", model_dir=parts, train_steps=12, **flags)
    assert_same_weights(parts, whole, atol=1e-6)
    assert capsys.readouterr().err.count("compiling the update") == 3
    run(train, *SHORT_RUN, model_dir=parts, train_steps=18, **flags)
    assert "changed flags: train_steps=18 (was 12), jit_compile=False" in capsys.readouterr().err
    losses = curve(parts, "loss")
    assert len(losses) == 6
    assert losses[5] < losses[3] < losses[0]


@pytest.mark.slow
def test_the_command_prints_none_of_tensorflows_log_and_writes_a_profile(data_dir, tmp_path):
    flags = f"--data_dir={data_dir}", f"--model_dir={tmp_path}", "--train_steps=4"
    own = "--flagfile=configs/tiny.flags", "--max_length=2", "--valid_examples=2"
    done = run_process("-m", "tfsum.train", *own, *flags, "--jit_compile", "--profile_steps=3,9")
    assert done.returncode == 0
    assert b"compiling the update" in done.stderr
    assert not re.search(rb"absl|[IWE]0000", done.stderr)
    (profile,) = tmp_path.glob("events/train/plugins/profile/*/*.xplane.pb")
    assert all(word in profile.read_bytes() for word in (b"step_num", b"XLA_Args"))


@pytest.mark.parametrize("steps", ["5", "0,3", "9,3", "a,b"])
def test_profile_steps_are_a_first_and_a_last(steps):
    with pytest.raises(InputError, match="give a first and a last step"):
        Training(profile_steps=steps)
