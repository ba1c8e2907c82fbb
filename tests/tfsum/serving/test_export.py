import json

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import tfsum
from tests.helpers import lines, odd_texts, run, run_process, write
from tfsum import export, summarize
from tfsum.serving import saved_model
from tfsum.serving.predictor import Predictor

# The others decode with parts of these graphs.
MODELS = ("bpe", "headline", "umst_rpr", "pretrained")

# TensorFlow Serving links in tensorflow-text's `ops_lib`, whose BUILD file lists these.
LINKED_TEXT_OPS = {"NormalizeUTF8", "FastWordpieceTokenizeWithOffsets", "MaxSpanningTree"}
LINKED_TEXT_OPS |= {"SentencepieceOp", "SentencepieceTokenizeWithOffsetsOp"}

CLIENT = """
import json, sys
import tensorflow as tf, tensorflow_text

texts, answers = json.load(sys.stdin), {}
for folder in sys.argv[1:]:
    model = tf.saved_model.load(folder)
    serve = model.signatures["serving_default"]
    output = serve(text=tf.constant(texts))
    assert serve(text=tf.constant([], tf.string))["summary"].shape == [0]
    assert serve(text=tf.constant([b"\\xff", b""]))["summary"].shape == [2]
    assert serve(text=tf.constant([""]))["summary"].numpy().tolist() == [b""]
    summaries = [summary.decode() for summary in output["summary"].numpy()]
    ranked = output.get("summaries", output["summary"][:, None]).numpy()
    assert [row[0].decode() for row in ranked] == summaries
    scores = output.get("scores", output["score"][:, None]).numpy().tolist()
    answers[folder] = [[[text.decode() for text in row] for row in ranked], scores]
assert not any(name.startswith(("tfsum", "tfrecords_tools", "keras_hub")) for name in sys.modules)
print(json.dumps(answers))
"""


def test_every_export_gives_what_summarize_gives_without_tfsum(exported, loaded, demo):
    texts = [
        *lines(demo / "test.src")[:6],
        "U.S. firm's $3.5bn deal",
        "a " * 99,
        "Zyxcorp said on Monday that it will recall its kettles after 5 complaints.",
        *odd_texts(seed=1, count=40),
    ]
    done = run_process("-c", CLIENT, *map(exported, MODELS), input=json.dumps(texts).encode())
    assert done.returncode == 0, done.stderr.decode()
    assert b"custom gradients" not in done.stderr
    for name, (summaries, scores) in zip(MODELS, json.loads(done.stdout).values(), strict=True):
        summarizer = loaded(name)
        expected = list(summarizer.results(summarizer.items(texts), batch_size=16))
        assert summaries == [result.summaries for result in expected]
        np.testing.assert_allclose(scores, [result.scores for result in expected], atol=1e-3)

        stored = tf.train.list_variables(str(exported(name) / "variables/variables"))
        annotator = summarizer.featurizer.annotator.count_params() * (name in MODELS[1:3])
        assert sum(np.prod(shape) for _, shape in stored if shape) == pytest.approx(
            summarizer.model.count_params() + annotator, rel=0.01
        )


@pytest.mark.parametrize("name", MODELS)
def test_an_export_has_only_ops_that_tensorflow_serving_links_in(exported, name):
    saved = saved_model_pb2.SavedModel.FromString((exported(name) / "saved_model.pb").read_bytes())
    (graph,) = (meta.graph_def for meta in saved.meta_graphs)
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    ops = {node.op for node in nodes}
    assert "StaticRegexReplace" in ops
    defaults = saved.meta_graphs[0].signature_def["with_limits"].defaults
    assert set(defaults) == {"beam_size", "min_length", "max_length"}
    assert ops - set(dir(tf.raw_ops)) <= LINKED_TEXT_OPS
    assert not [op for op in ops if "PyFunc" in op or "Xla" in op]


def test_the_second_signature_takes_a_beam_and_lengths(exported, trained, demo):
    predictor, texts = Predictor(exported("bpe")), lines(demo / "test.src")[:20]

    def summaries(**limits):
        return [found["summary"] for found in predictor([t.encode() for t in texts], limits)]

    limits = {"beam_size": 1, "min_length": 9, "max_length": 11}
    assert summaries(**limits) == tfsum.load(trained("bpe"), **limits).summarize(texts)
    assert summaries(**limits) != summaries() == summaries(beam_size=0)
    assert max(len(summary.split()) for summary in summaries(max_length=2)) == 2
    with pytest.raises(tfsum.InputError, match="beam_size must be from 1 to 16"):
        summaries(beam_size=17)
    with pytest.raises(tfsum.InputError, match="min_length is above max_length"):
        summaries(min_length=5, max_length=4)


@pytest.mark.parametrize("name", ["headline", "pretrained"])
def test_the_checks_are_the_same_in_an_export_in_python_and_in_a_table(
    exported, trained, loaded, demo, tmp_path, name
):
    story = lines(demo / "test.src")[0]
    banner = "Zxq vbnm qwrt plkj hgfd mnbv."
    texts = [story, story.replace(" ", " not ", 3), f"{story} " * 30, "Rain", banner, ""]
    checked = loaded(name).checked(texts)
    kinds = [{warning.split(":")[0] for warning in best.warnings} for best, *_ in checked]
    assert not kinds[0] and not kinds[5]
    assert ["cut" in each for each in kinds] == [False, False, True, False, False, False]
    assert ["unfamiliar" in each for each in kinds] == [False, False, False, True, True, False]
    assert 1 >= checked[0][0].confidence >= checked[4][0].confidence >= 0

    predictor = Predictor(exported(name))
    served = predictor([text.encode() for text in texts], None)
    for ranked, found in zip(checked[:-1], served, strict=False):
        assert found["warnings"][: len(ranked)] == ["; ".join(each.warnings) for each in ranked]
        assert found["confidence"][0] == pytest.approx(ranked[0].confidence, abs=1e-3)
    signature = predictor._signature(None)
    inputs = signature.structured_input_signature[1]
    assert {tuple(spec.shape) for spec in inputs.values()} == {(None,)}
    empty = signature(**{name: tf.constant([], spec.dtype) for name, spec in inputs.items()})
    assert empty["warnings"].shape[0] == 0
    warm_up = tf.data.TFRecordDataset(
        str(exported(name) / "assets.extra/tf_serving_warmup_requests")
    )
    plain, demanding = (PredictionLog.FromString(x.numpy()).predict_log.request for x in warm_up)
    assert (plain.model_spec.signature_name, [*plain.inputs]) == ("serving_default", ["text"])
    assert (demanding.model_spec.signature_name, {*demanding.inputs}) == ("with_checks", {*inputs})
    tensors = {name: tf.constant(tf.make_ndarray(x)) for name, x in demanding.inputs.items()}
    assert signature(**tensors)["summary"].shape == [1]

    demands = [{"max_chars": 20, "faithful": 1}, {}, {"never": "to, on", "must_include": "Monday"}]
    demands += [{"diversity": 3.0, "faithful": 0}, {"must_include": "a, b", "never": "a"}]
    served = predictor([story.encode()] * len(demands), None, demands)
    expected = loaded(name).checked({"text": story, **each} for each in demands)
    assert len({found["summary"] for found in served}) >= 3
    for ranked, found in zip(expected, served, strict=True):
        assert [*filter(None, found["summaries"])] == [each.summary for each in ranked]
        assert found["warnings"][0] == "; ".join(ranked[0].warnings)

    if name == "headline":
        table = write(tmp_path / "in.jsonl", [json.dumps({"source": text}) for text in texts])
        flags = {"input": table, "output": tmp_path / "out.jsonl", "n_best": 1}
        run(summarize, "--checks", model_dir=trained(name), **flags)
        rows = list(map(json.loads, lines(tmp_path / "out.jsonl")))
        assert list(rows[0]) == ["source", "summary", "confidence", "warnings"]
        assert [row["warnings"] for row in rows] == ["; ".join(c[0].warnings) for c in checked]


def test_each_export_is_a_new_version_and_replaces_no_other_folder(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(
        saved_model, "export", lambda _, folder: (folder / "mine").mkdir(parents=True)
    )
    for folder in (tmp_path, tmp_path / "9", tmp_path):
        run(export, model_dir=trained("bpe"), export_dir=folder)
    assert {path.name for path in tmp_path.iterdir()} == {"1", "9", "10"}
    with pytest.raises(tfsum.InputError, match="holds other files"):
        run(export, model_dir=trained("bpe"), export_dir=tmp_path / "9")
