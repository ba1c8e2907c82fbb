import numpy as np
import pytest
import scipy.special
import tensorflow as tf

import tfsum
from tests.helpers import lines, optimizing_graphs, random_batch, run, run_process, small_model
from tfsum import api, export
from tfsum.layers import int8, steady
from tfsum.layers.int8 import Int8Matrix, Int8Table
from tfsum.layers.layout import Layout
from tfsum.models import int8_cache, loading, pretrained_transformer, quantizing
from tfsum.models.pretrained import load_pretrained
from tfsum.models.quantizing import quantize, variables_of
from tfsum.serving.predictor import Predictor

# The largest weights and inputs, all of one sign, are what would overflow 16 bits.
WORST_CASE = """
import tensorflow as tf
from tfsum.layers.int8 import Int8Matrix
matrix = Int8Matrix(Int8Matrix.rounded(tf.ones([64, 512])))
print(*tf.unique(tf.round(matrix(tf.ones([40, 512])))[:, 0]).y.numpy())
"""


def matrix_of(rows, spreads=False):
    return Int8Matrix(Int8Matrix.rounded(tf.constant(rows), spreads), spreads)


def formula(x, rows):
    def rounded(values, levels):
        scales = np.maximum(np.abs(values).max(axis=1, keepdims=True), 1e-30) / levels
        return np.round(values / scales) * scales

    return rounded(x, 127) @ rounded(rows, 63).T


def test_each_matrix_gives_its_own_formula_whatever_the_batch():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(70, 48)) * rng.lognormal(0, 3, (70, 1))).astype(np.float32)
    x[3] = 0
    for rows in rng.normal(size=(2, 33, 48)).astype(np.float32):  # One shape, yet two kernels.
        matrix, scale = matrix_of(rows), np.abs(x).max(1, keepdims=True) + 1e-9
        found = matrix(tf.constant(x)).numpy()
        np.testing.assert_allclose(found / scale, formula(x, rows) / scale, atol=1e-4)
        assert np.abs((found - x @ rows.T) / scale).max() < 0.2
        assert (matrix(tf.constant(x[5:6])).numpy() == found[5:6]).all()
        assert (tf.function(matrix)(x.reshape(7, 10, 48)).numpy().reshape(70, 33) == found).all()


def test_a_rotation_keeps_an_outlier_from_rounding_the_rest_away():
    rng = np.random.default_rng(0)
    x, rows = (rng.normal(size=(n, 192)).astype(np.float32) for n in (20, 30))
    x[:, 7], rows[:, 7] = 100, 0
    plain, spread = (matrix_of(rows, spreads) for spreads in (False, True))
    errors = [np.linalg.norm(each(tf.constant(x)) - x @ rows.T) for each in (plain, spread)]
    assert errors[1] < 0.6 * errors[0]


@pytest.mark.slow
@pytest.mark.parametrize("instructions", ["AVX2", "AVX512_CORE"])
def test_a_processor_without_vnni_does_not_overflow(instructions, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", instructions)
    assert run_process("-c", WORST_CASE).stdout.split() == [b"512.0"]


@pytest.mark.parametrize(
    ("name", "changes"),
    [("bpe", {}), ("fre_lvt", {"copy": True}), ("fre_lm2h", {}), ("umst", {"rpr": True})],
)
def test_every_model_stays_close_to_its_float32(name, changes):
    model = small_model(name, **changes)
    batch = random_batch(model, 0)
    layout = Layout.of(batch["target"] != 0)

    def logits():
        hidden = model.decode(batch, layout, model.encode_sources(batch))
        return model.output_projection(None)(hidden).numpy()

    exact = logits()
    quantize(model)
    assert 0 < np.linalg.norm(logits() - exact) < 0.05 * np.linalg.norm(exact)


def test_a_table_is_not_harmed_by_its_mean_or_by_the_gains_of_its_states():
    rng = np.random.default_rng(0)
    gains = rng.lognormal(0, 1, 128).astype(np.float32)
    x = rng.normal(size=(20, 128)).astype(np.float32) * gains
    rows = (rng.normal(size=(90, 128)) + 3 * rng.normal(size=128)).astype(np.float32) / gains
    plain, table = matrix_of(rows, True), Int8Table(Int8Table.rounded(tf.constant(rows), gains))
    errors = [np.linalg.norm(each(tf.constant(x)) - x @ rows.T) for each in (plain, table)]
    assert errors[1] < 0.1 * errors[0]
    np.testing.assert_allclose(
        table.rows(tf.constant([3, 1])) * gains, rows[[3, 1]] * gains, atol=0.1
    )


def test_rounded_operands_stay_close_and_give_the_sums_of_float64():
    rng = np.random.default_rng(0)

    def random(*shape):
        return (rng.normal(size=shape) * rng.lognormal(0, 2, (*shape[:-1], 1))).astype(np.float32)

    x, scores, values = random(50, 300), random(3, 2, 5, 900), random(3, 2, 900, 16)
    rows, weights, rounded = steady.vectors(x), steady.softmax(scores), steady.values(values)
    for a, b in ((rows, tf.transpose(rows)), (weights + weights[::-1], rounded)):
        assert ((a @ b).numpy() == a.numpy().astype(float) @ b.numpy().astype(float)).all()
    assert (np.abs(rows - x) < np.linalg.norm(x, axis=1, keepdims=True) / 2**11).all()
    np.testing.assert_allclose(weights, scipy.special.softmax(scores, axis=-1), atol=2**-14)
    assert (np.abs(rounded - values) <= np.abs(values).max((2, 3), keepdims=True) / 2**9).all()


@pytest.mark.parametrize("name", ["fre_lm2h", "umst", "flan", "bart"])
def test_a_text_has_the_same_states_to_the_last_bit_in_any_batch(
    name, tiny_t5, tiny_bart, monkeypatch
):
    monkeypatch.setattr(pretrained_transformer, "_TOKENS_AT_ONCE", 150)  # Makes several groups.
    if name in ("flan", "bart"):
        model, _ = load_pretrained(str(tiny_bart if name == "bart" else tiny_t5(name)))
    else:
        model = small_model(name, **({"rpr": True, "graph_layer": "gat"} if name == "umst" else {}))
    quantize(model)
    batch = random_batch(model, 0, size=7, source=45)
    target = batch.pop("target")

    @tf.function(input_signature=[{x: tf.TensorSpec([None, None], tf.int32) for x in batch}])
    def states(sources):
        memory, cache = model.start_decoding(sources, 1)
        for position in range(2):
            ids = tf.repeat(target[0, position], tf.shape(sources["source"])[0])
            hidden, cache = model.decode_step(ids, tf.constant(position), memory, cache)
        return hidden

    with optimizing_graphs():
        together = states(batch).numpy()
        for row, length in enumerate(np.count_nonzero(batch["source"], axis=1)):
            alone = states({name: x[row : row + 1, :length] for name, x in batch.items()})
            assert (alone.numpy() == together[row]).all()


def test_the_product_with_an_adapter_is_the_same_in_any_batch():
    rng = np.random.default_rng(0)
    x, factor = (rng.normal(size=shape).astype(np.float32) for shape in ((70, 300), (300, 16)))
    together = steady.product(x, factor).numpy()
    np.testing.assert_allclose(together, x @ factor, atol=0.3)
    for rows in (slice(5, 6), slice(3, 40)):
        assert (steady.product(x[rows], factor).numpy() == together[rows]).all()


def test_a_window_that_no_text_uses_is_left_out_of_the_encoder(tiny_bart, monkeypatch):
    monkeypatch.setattr(pretrained_transformer, "_TOKENS_AT_ONCE", 1)
    model, _ = load_pretrained(str(tiny_bart))
    quantize(model)
    source = np.zeros([2, 2 * model.window + 5], np.int32)
    source[0, :3], source[1] = [7, 8, 1], [9] * (2 * model.window + 4) + [1]
    keys = [model.encode_sources({"source": x}).layers[0][0] for x in (source, source[:1, :3])]
    assert (keys[0][:1, :, :4].numpy() == keys[1].numpy()).all()


@pytest.mark.slow
@pytest.mark.parametrize("family", ["flan", "bart"])
def test_an_export_holds_each_weight_once_and_answers_as_python(
    family, demo, tiny_t5, tiny_bart, tmp_path
):
    folder = tiny_bart if family == "bart" else tiny_t5(family)
    flags = {"pretrained": folder, "max_length": 5, "min_length": 1, "beam_size": 2}
    texts, exact = lines(demo / "test.src")[:4], tfsum.load(**flags)
    model = tfsum.load(quantization="int8", **flags)
    found = [best[0] for best in model.n_best(texts)]
    assert [score for _, score in found] == pytest.approx(
        [best[0][1] for best in exact.n_best(texts)], rel=0.15
    )
    run(export, export_dir=tmp_path, quantization="int8", **flags)
    served = Predictor(tmp_path)([text.encode() for text in texts], {})
    assert [(x["summary"], pytest.approx(x["score"], rel=1e-4)) for x in served] == found
    stored = tf.train.load_checkpoint(str(tmp_path / "1/variables/variables"))
    shapes, kinds = stored.get_variable_to_shape_map(), stored.get_variable_to_dtype_map()
    size = sum(np.prod(shapes[x]) * kinds[x].size for x in shapes if kinds[x] != tf.string)
    assert size == sum(x.numpy().nbytes for x in variables_of(model.model))
    assert size < 0.5 * sum(x.numpy().nbytes for x in variables_of(exact.model))


def test_int8_is_refused_where_it_cannot_run(tiny_t5, monkeypatch):
    with pytest.raises(tfsum.InputError, match="only on the CPU"):
        tfsum.load(pretrained=tiny_t5("t5"), quantization="int8", device="gpu")
    monkeypatch.setattr(int8, "_OP", "_NoSuchMatMul")
    with pytest.raises(tfsum.InputError, match="needs oneDNN"):
        quantizing.check_int8_runs()


def test_a_judge_in_int8_gives_about_the_same_support(demo, tiny_t5):
    pairs = lines(demo / "test.tgt")[:6], lines(demo / "test.src")[:6]
    exact, found = (
        [x.support for x in api.check(*pairs, judge=tiny_t5("flan"), quantization=kind)]
        for kind in (None, "int8")
    )
    assert found != exact and found == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("family", ["flan", "bart"])
def test_layers_that_share_a_trace_keep_their_own_packed_weights(family, tiny_t5, tiny_bart):
    model, _ = load_pretrained(str(tiny_bart if family == "bart" else tiny_t5(family)))
    assert len(model.encoder_stack.layers) > 1
    quantize(model)
    batch = random_batch(model, 0)

    def states():
        return model.decode(batch, Layout.of(batch["target"] != 0), model.encode_sources(batch))

    with optimizing_graphs():
        np.testing.assert_allclose(tf.function(states)(), states(), atol=1e-4)


def test_int8_weights_are_made_once_for_each_model(tiny_t5, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TFSUM_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(int8_cache, "_KEPT_MODELS", 1)
    made = []
    monkeypatch.setattr(loading, "quantize", lambda model: made.append(quantize(model)))

    def logits(kind):
        model, _ = load_pretrained(str(tiny_t5(kind)), load=loading.Loader(int8=True))
        source = tf.constant([[5, 9, 7, 1]])
        sources = {"source": source, "layout": Layout.of(source != 0)}
        return model.first_logits(sources, None).numpy().tolist()

    first = logits("flan")
    assert (logits("flan"), len(made)) == (first, 1)
    (kept,) = tmp_path.rglob("*.safetensors")
    kept.write_bytes(kept.read_bytes()[:-9])
    assert (logits("flan"), len(made)) == (first, 2)
    assert logits("t5") != first
    assert len(list(tmp_path.rglob("*.safetensors"))) == 1 and not kept.exists()

    monkeypatch.setenv("TFSUM_CACHE_DIR", str(tiny_t5("t5") / "config.json"))
    assert logits("flan") == first
    assert "set TFSUM_CACHE_DIR" in capsys.readouterr().err
