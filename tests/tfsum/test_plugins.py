"""Models and word features from the user's own file."""

import ast
import csv
import importlib
import json
import re
import shlex

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

import tfsum
from tests.helpers import ROOT, SIZES, forget_plugins, lines, random_batch, run, run_process, write
from tfrecords_tools import prepare
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.records.reader import DataDir
from tfsum import convert, export, summarize, train
from tfsum.models.catalogue import build_model
from tfsum.models.weights import named_weights
from tfsum.settings import registry
from tfsum.settings.model import ModelSettings
from tfsum.store.checkpoints import read_weights, write_weights
from tfsum.studies.processes import Processes
from tfsum.training.job import CLASSES

EXAMPLES = [ROOT / f"examples/{x}.py" for x in ("gated_encoder", "output_head", "word_shape")]
QUICK = {"train_steps": 2, "valid_examples": 2, "max_length": 4}
SERVED = """
import json, sys, tensorflow as tf, tensorflow_text
for folder in sys.argv[2:]:
    found = tf.saved_model.load(folder).signatures["serving_default"](tf.constant([sys.argv[1]]))
    print(json.dumps([found["summary"].numpy()[0].decode(), float(found["score"][0])]))
"""


def settings_of(*argv):
    return registry.scratch_settings(Flags([*map(str, argv)], "train", None, CLASSES))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short_and_imports_only_public_names(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    imported = {x.name for node in nodes if isinstance(node, ast.Import) for x in node.names}
    assert len(lines(path)) < 40 and imported <= {"keras", "tensorflow", "tfsum"}
    assert not any(isinstance(node, ast.ImportFrom) for node in nodes)


def test_own_settings_are_flags_wherever_the_plugin_is_named(tmp_path):
    flagfile = write(tmp_path / "a.flags", ["--gate_bias 3", f"--plugin={EXAMPLES[0]}"])
    found = settings_of("--model=gated", f"--flagfile={flagfile}", "--plugin", EXAMPLES[1])
    assert (found.name, found.model, found.own) == ("gated", "bpe", {"gate_bias": 3.0})
    assert settings_of("--model=headed").word_features == ("tags", "tf_bins", "idf_bins")
    with pytest.raises(tfsum.InputError, match="--gate_bias is a setting of gated"):
        settings_of("--gate_bias=2")
    with pytest.raises(tfsum.InputError, match="gatd is not one of .*gated.* give --plugin"):
        settings_of("--model=gatd")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("undefined", r"idea.py, line 2: NameError: name 'undefined'"),
        ("def f(:", r"idea.py, line 2: SyntaxError"),
        ("tfsum.register_model('umst')", "line 2: .* under a new name"),
        ("tfsum.register_model('x')(dict)", "dict must be a subclass of tfsum.models.Transformer"),
        ("tfsum.register_model('x', sizes=[1])", "the default of sizes must be"),
        ("tfsum.register_model('x', dropout=0.5)(tfsum.models.Umst)", "has a setting dropout"),
        ("tfsum.register_model('x')(tfsum.models.T5)", "x is a pretrained kind: give --pretrained"),
        (None, "idea.py is no .py file"),
    ],
)
def test_a_mistake_in_a_plugin_is_named(tmp_path, code, message):
    if code:
        write(tmp_path / "idea.py", ["import tfsum", code])
    with pytest.raises(tfsum.InputError, match=message):
        settings_of(f"--plugin={tmp_path}/idea.py", "--model=x")


def built(name, precision="float32"):
    size = {"hidden_size": 16, "filter_size": 16, "encoder_layers": 2, "decoder_layers": 1}
    return build_model(ModelSettings(registered=name, num_heads=2, **size), SIZES, precision)


def test_any_keras_layer_is_built_named_and_stored(tmp_path):
    @tfsum.register_model("mixed")
    class Mixed(tfsum.models.Transformer):
        def __init__(self, *args):
            super().__init__(*args)
            self.attention = keras.layers.MultiHeadAttention(2, 4)
            self._hidden, self.alias = keras.layers.Dense(16), self.encoder_stack

        def encode(self, batch, layout, training=False):
            padded = layout.pad(super().encode(batch, layout, training))
            mask = layout.is_token[:, None]
            return self._hidden(layout.pick(self.attention(padded, padded, attention_mask=mask)))

    first, second, plain = built("mixed"), built("mixed"), built(None)
    assert len(named_weights(first)) == len(first.weights) == len(plain.weights) + 10
    write_weights(first, tmp_path / "mixed")
    read_weights(second, tmp_path / "mixed")
    batch = random_batch(first, 0)
    np.testing.assert_array_equal(first(batch), second(batch))
    assert built("mixed", "mixed_bfloat16").predictions(batch)[0].dtype == tf.bfloat16
    assert keras.config.dtype_policy().name == "float32"
    with pytest.raises(tfsum.InputError, match="it has the weight .*, which the model lacks"):
        read_weights(plain, tmp_path / "mixed")

    @tfsum.register_model("regularized")
    class Regularized(tfsum.models.Transformer):
        def __init__(self, *args):
            super().__init__(*args)
            self.scale = self.add_weight((1,), "ones", regularizer="l2")

    with pytest.raises(tfsum.InputError, match="regularizers or added losses"):
        built("regularized")


def test_a_layer_of_the_users_inside_a_stack_keeps_what_sets_it_apart():
    class Scaled(keras.layers.Layer):
        def __init__(self, factor):
            super().__init__()
            self.factor = factor

        def call(self, x, training=False):
            return x + self.factor * tf.square(x)

    model = built(None)
    for depth, layer in enumerate(model.encoder_stack.layers):
        layer[1] = Scaled(depth + 1)
    batch = random_batch(model, 0)
    np.testing.assert_allclose(tf.function(model)(batch), model(batch), atol=1e-4)


@pytest.mark.slow
def test_each_example_trains_reloads_and_exports_without_its_plugin(demo, tmp_path):
    corpus = {
        f"train_{side}": write(tmp_path / side, lines(demo / f"train.{suffix}")[:300])
        for side, suffix in (("source", "src"), ("target", "tgt"))
    }
    data_dir, text = tmp_path / "data", "Police in Oslo found 12 cars on Friday."
    run(prepare, data_dir=data_dir, plugin=EXAMPLES[2], token_features="shape", **corpus)
    (record,) = DataDir(data_dir).examples("train", ["source_text", "label_shape"]).take(1)
    words = re.findall(r"\w+|\S", record["source_text"].numpy().decode())
    shapes = [4 if x.endswith("day") else 3 if x.isdigit() else 1 + x[0].isupper() for x in words]
    assert record["label_shape"].numpy().tolist() == [*shapes, 0]

    models = [
        ["--model=gated", "--gate_bias=-1", "--jit_compile"],
        ["--model=headed", "--lvt_size=50", "--lvt_negatives=8"],
        ["--model=fre_lm2h", "--token_features=shape"],
    ]
    expected = []
    for plugin, flags in zip(EXAMPLES, models, strict=True):
        folder = {"model_dir": tmp_path / plugin.stem}
        flags += ["--flagfile=configs/tiny.flags", "--warmup_steps=1"]
        forget_plugins()
        run(train, *flags, plugin=plugin, data_dir=data_dir, **folder, **QUICK)
        forget_plugins()
        with pytest.raises(tfsum.InputError, match="give --plugin with its file"):
            run(summarize, input=corpus["train_source"], **folder)
        model = tfsum.load(plugin=plugin, **folder)
        expected.append([pytest.approx(x, abs=1e-3) for x in model.n_best([text])[0][0]])
        run(export, export_dir=tmp_path / plugin.stem / "export", **folder)
        if plugin == EXAMPLES[0]:
            bias = model.model.gate.bias.numpy()
            assert np.abs(bias + 1).max() < 0.5 and (bias != -1).all()  # It was trained.
            compiled = tfsum.load(jit_compile=True, **folder)
            assert list(compiled.n_best([text])[0][0]) == expected[0]
            with pytest.raises(tfsum.InputError, match="--gate_bias=-1.0, not 1.0"):
                run(train, flags[0], *flags[2:], data_dir=data_dir, **folder)
            with pytest.raises(tfsum.InputError, match="no other tool has your model gated"):
                run(convert, to_official=tmp_path / "official", **folder)
    done = run_process("-c", SERVED, text, *(tmp_path / x.stem / "export/1" for x in EXAMPLES))
    assert list(map(json.loads, done.stdout.splitlines())) == expected, done.stderr

    tfsum.register_feature("shape", values=4)(lambda words: tf.strings.length(words) % 4)
    with pytest.raises(tfsum.InputError, match="the feature shape has changed"):
        tfsum.load(**folder)
    tfsum.register_feature("shape", values=4)(tf.strings.length)
    with pytest.raises(tfsum.InputError, match="the feature shape must .* from 0 to 3"):
        tfsum.load(**folder)


@pytest.mark.slow
def test_a_pretrained_model_takes_a_subclass_of_its_own_family(tiny_t5, pieces_dir, tmp_path):
    @tfsum.register_model("shifted")
    class Shifted(tfsum.models.T5):
        def __init__(self, *args):
            super().__init__(*args)
            self.shift = self.add_weight((self.settings.hidden_size,), "zeros")

        def output_states(self, hidden, training=False):
            return hidden + self.shift

    flags = {"pretrained": tiny_t5("flan"), "data_dir": pieces_dir, "lora_rank": 2, **QUICK}
    flags.update(prefix="summarize:", faithful=False)
    run(train, model="shifted", model_dir=tmp_path / "t5", **flags)
    assert tfsum.load(tmp_path / "t5", checkpoint="latest").model.shift.numpy().any()
    with pytest.raises(tfsum.InputError, match="needs a subclass of tfsum.models.T5"):
        run(train, model="gated", plugin=EXAMPLES[0], model_dir=tmp_path / "other", **flags)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Returns what runs a guide's commands in this process, with two updates for each model."""

    def run_module(module, arguments):
        importlib.import_module(module).main(arguments)

    def followed(guide):
        blocks = re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", (ROOT / guide).read_text())
        write(tmp_path / "idea.py", [code for kind, code in blocks if kind == "python"])
        script = "".join(code for kind, code in blocks if kind == "sh").replace("\\\n", "")
        for _, _, module, *arguments in map(shlex.split, script.splitlines()):
            if module in ("tfsum.train", "tfsum.study"):
                arguments += [f"--{name}={value}" for name, value in QUICK.items()]
            run_module(module, arguments)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Processes, "run", lambda self, module, flags, _: run_module(module, flags))
    return followed


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.slow
def test_the_guide_to_your_own_model(follow, tmp_path):
    follow("docs/own-model.md")
    assert len(lines(tmp_path / "summaries.txt")) == 100
    assert tfsum.load(tmp_path / "runs/capital").model.features[-1] == "label_capital"
    study = tmp_path / "runs/gate-study"
    names = [row["Model"] for row in table(study / "report/scores-test.csv")][:-1]
    assert names == ["model=bpe", "model=gated gate_bias=0", "model=gated gate_bias=2"]
    (events,) = study.glob("runs/model=gated-2-*/events/*tfevents*")
    *_, event = tf.compat.v1.train.summary_iterator(str(events))
    content = event.summary.value[0].metadata.plugin_data.content
    assert parse_session_start_info_plugin_data(content).hparams["gate_bias"].number_value == 2


@pytest.mark.slow
def test_the_guide_to_the_papers(follow, tmp_path):
    follow("docs/papers.md")
    for paper, metric, count, first in (
        ("lvt", "ROUGE-2", 5, "7.96"),
        ("umst", "BLEU", 8, "27.63"),
    ):
        report = tmp_path / f"runs/{paper}/report"
        ours = [row[metric] for row in table(report / "scores-test.csv")][:count]
        rows = [row for row in table(report / "published.csv") if row[f"Our {metric} on test"]]
        assert [row[f"Our {metric} on test"] for row in rows] == ours
        assert (rows[0]["Model"], rows[0][metric]) == ("bpe", first)
        assert (report / "validation.png").exists() and (report / "cross-entropy.png").exists()
