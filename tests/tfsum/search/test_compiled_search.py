import numpy as np
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import all_but, lines, random_batch, run, small_model
from tfsum import export
from tfsum.inference.batching import Batching, sorted_batches
from tfsum.models.decoders import CompiledDecoder
from tfsum.models.loading import Loader
from tfsum.models.pretrained import load_pretrained
from tfsum.search.beam import search
from tfsum.serving.predictor import Predictor
from tfsum.settings.decoding import Decoding
from tfsum.store.shortlist import Shortlist

EVERY_CONSTRAINT = {
    "block_ngrams": 2,
    "novel_word_penalty": 0.3,
    "novel_bigram_penalty": 0.2,
    "stock_phrase_cost": 3.0,
    "budget_bytes": 30,
    "n_best": 3,
}


def measure(ids):
    return tf.cast((ids > 1), tf.float32) * tf.cast(ids % 4 + 2, tf.float32), tf.cast(
        (ids > 1) & (ids % 3 > 0), tf.float32
    )


def found(model, batch, compiled, **settings):
    model.decodes_compiled = compiled
    ids = tf.RaggedTensor.from_tensor(batch["source"], padding=0)
    shortlist = Shortlist.from_ids([(ids, ids)], model.vocab_size)
    settings = Decoding(**{"shortlist": 0, "max_length": 9} | settings)
    ban = all_but(range(3, model.vocab_size))
    specs = {name: tf.TensorSpec([None, None], tf.int32) for name in batch}
    function = tf.function(
        lambda x: search(model, x, settings, ban, shortlist, measure), [specs], autograph=False
    )
    return function(batch)


def assert_same(model, **settings):
    batch = random_batch(model, 0, size=3, source=11)
    del batch["target"]
    plain, compiled = (found(model, batch, kind, **settings) for kind in (False, True))
    np.testing.assert_array_equal(compiled.ids, plain.ids)
    np.testing.assert_allclose(compiled.score, plain.score, rtol=1e-4)
    assert len(np.unique(plain.ids)) > 3


@pytest.mark.parametrize(
    ("name", "changes", "settings"),
    [
        ("bpe", {"decoder_layers": 2, "length_control": True}, EVERY_CONSTRAINT),
        ("fre_lvt", {"copy": True}, {"shortlist": 16, "block_ngrams": 1, "min_length": 4}),
        ("fre_lm2h", {}, {"beam_size": 1, "max_length": 0, "block_ngrams": 1}),
        ("umst_rpr", {}, {"stop_early": False, "block_ngrams": 3, "budget_words": 5}),
    ],
)
def test_a_model_from_scratch_finds_the_same_ids(name, changes, settings):
    assert_same(small_model(name, **changes), **settings)


@pytest.mark.parametrize("family", ["flan", "bart"])
def test_a_pretrained_model_finds_the_same_ids(family, tiny_t5, tiny_bart):
    model, _ = load_pretrained(str(tiny_bart if family == "bart" else tiny_t5(family)))
    assert_same(model, block_ngrams=1, min_length=5)


def test_shapes_come_from_a_small_set():
    decoder = CompiledDecoder(small_model())
    sizes = {len(decoder.rows(tf.constant(size))) for size in range(1, 257)}
    lengths = {decoder.padded(tf.ones([1, n], tf.int32)).shape[1] for n in range(1, 513, 7)}
    assert (sizes, lengths) == ({1, 4, 16, 32, 64, 128, 256}, {32, 64, 128, 256, 512})
    assert list(map(len, sorted_batches([20] * 300 + [400] * 100, 256, compiled=True))) == [
        *(256, 64, 64, 16)
    ]


def test_a_batch_that_runs_out_of_memory_is_halved_once_and_for_all():
    batching, tried = Batching(small_model(), 100), []

    def doubled(items):
        tried.append(len(items))
        if len(items) > most:
            raise tf.errors.ResourceExhaustedError(None, None, "OOM")
        return [2 * x for x in items]

    most = 5
    for _ in range(2):
        assert batching.fitted(doubled, range(16), "some words") == list(range(0, 32, 2))
    assert tried == [16, 8, *[4] * 8]
    most = 0
    with pytest.raises(tfsum.InputError, match="out of memory for one text"):
        batching.fitted(doubled, range(2), "some words")


def test_bfloat16_is_stored_in_16_bits_and_stays_close(tiny_t5):
    exact, halved = (
        load_pretrained(str(tiny_t5("flan")), load=Loader(precision=precision))[0]
        for precision in ("float32", "mixed_bfloat16")
    )
    sizes = [sum(x.numpy().nbytes for x in model.weights) for model in (exact, halved)]
    assert sizes[1] < 0.55 * sizes[0]
    batch = {"source": random_batch(exact, 0)["source"]}
    ours, theirs = (found(m, batch, m is halved, max_length=3).score for m in (halved, exact))
    np.testing.assert_allclose(ours, theirs, rtol=0.1)


def test_demands_the_judge_and_an_export_give_the_same_compiled(trained, tiny_t5, demo, tmp_path):
    flags = {"model_dir": trained("pretrained"), "judge": tiny_t5("flan"), "faithful": True}
    texts = lines(demo / "test.src")[:3]
    asked = [
        {"text": texts[0], "max_chars": 20},
        {"text": texts[1], "must_include": "on"},
        texts[2],
    ]
    plain, compiled = (tfsum.load(**flags, jit_compile=kind) for kind in (False, True))
    theirs, ours = (sum(model.checked(asked), []) for model in (plain, compiled))
    assert compiled.pipeline.searches.guided.function.experimental_get_tracing_count() == 1
    assert [(x.summary, x.warnings) for x in ours] == [(x.summary, x.warnings) for x in theirs]
    assert [x.support for x in ours] == pytest.approx([x.support for x in theirs], abs=1e-4)

    run(export, "--jit_compile", export_dir=tmp_path, model_dir=flags["model_dir"])
    assert b"_XlaMustCompile" in (tmp_path / "1/saved_model.pb").read_bytes()
    served = Predictor(tmp_path)([text.encode() for text in texts], {"beam_size": 2})
    expected = tfsum.load(flags["model_dir"], beam_size=2).summarize(texts)
    assert [x["summary"] for x in served] == expected
