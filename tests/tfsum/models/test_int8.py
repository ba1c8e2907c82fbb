import numpy as np
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import lines, random_batch, run, run_process, small_model
from tfsum import api, export
from tfsum.layers import int8
from tfsum.layers.int8 import Int8Matrix
from tfsum.layers.layout import Layout
from tfsum.models import quantizing
from tfsum.models.quantizing import quantize, variables_of
from tfsum.serving.predictor import Predictor

# The largest weights and inputs, all of one sign, are what would overflow 16 bits.
WORST_CASE = """
import tensorflow as tf
from tfsum.layers.int8 import Int8Matrix
print(*tf.unique(tf.round(Int8Matrix(tf.ones([64, 512]))(tf.ones([40, 512])))[:, 0]).y.numpy())
"""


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
        matrix, scale = Int8Matrix(tf.constant(rows)), np.abs(x).max(1, keepdims=True) + 1e-9
        found = matrix(tf.constant(x)).numpy()
        np.testing.assert_allclose(found / scale, formula(x, rows) / scale, atol=1e-4)
        assert np.abs((found - x @ rows.T) / scale).max() < 0.2
        assert (matrix(tf.constant(x[5:6])).numpy() == found[5:6]).all()
        assert (tf.function(matrix)(x.reshape(7, 10, 48)).numpy().reshape(70, 33) == found).all()


def test_a_rotation_keeps_an_outlier_from_rounding_the_rest_away():
    rng = np.random.default_rng(0)
    x, rows = (rng.normal(size=(n, 192)).astype(np.float32) for n in (20, 30))
    x[:, 7], rows[:, 7] = 100, 0
    plain, spread = (Int8Matrix(tf.constant(rows), spreads) for spreads in (False, True))
    errors = [np.linalg.norm(each(tf.constant(x)) - x @ rows.T) for each in (plain, spread)]
    assert errors[1] < 0.6 * errors[0]
    np.testing.assert_allclose(spread.rows(tf.constant([[3, 1]]))[0], rows[[3, 1]], atol=0.06)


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
    assert [(x["summary"], pytest.approx(x["score"], rel=0.02)) for x in served] == found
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
