import json

import numpy as np
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import lines, run, run_process
from tfsum import export

# The others decode with the graph of one of these.
MODELS = ("bpe", "baseline", "fre_f2h", "headline", "umst_rpr")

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


def test_every_export_gives_what_summarize_gives_without_tfsum(trained, loaded, demo, tmp_path):
    texts = [
        *lines(demo / "test.src")[:6],
        "",
        "U.S. firm's $3.5bn deal",
        "é 😀 \0 <unk>",
        "a " * 99,
        "Zyxcorp said on Monday that it will recall its kettles after 5 complaints.",
    ]
    for name in MODELS:
        run(export, model_dir=trained(name), export_dir=tmp_path / name)
    done = run_process(
        "-c", CLIENT, *(tmp_path / n for n in MODELS), input=json.dumps(texts).encode()
    )
    assert done.returncode == 0, done.stderr.decode()
    assert b"custom gradients" not in done.stderr
    for name, (summaries, scores) in zip(MODELS, json.loads(done.stdout).values(), strict=True):
        summarizer = loaded(name)
        expected = list(summarizer.results(texts, batch_size=4))
        assert summaries == [result.summaries for result in expected]
        np.testing.assert_allclose(scores, [result.scores for result in expected], atol=1e-4)

        stored = tf.train.list_variables(str(tmp_path / name / "variables/variables"))
        annotator = summarizer.featurizer.annotator.count_params() * (name not in MODELS[:2])
        assert sum(np.prod(shape) for key, shape in stored if "weights" in key) == (
            summarizer.model.count_params() + annotator
        )


def test_an_export_replaces_no_other_folder(trained, tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(tfsum.InputError, match="holds other files"):
        run(export, model_dir=trained("bpe"), export_dir=tmp_path)
