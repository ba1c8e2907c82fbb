"""What holds for every command, and for the package."""

import configparser
import shutil
import subprocess
import sys

import pytest
from official.legacy.transformer import model_params

from tests.helpers import ROOT, run_process, write
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.preparation.settings import Preparation
from tfsum.settings.configs import CONFIGS
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import MODELS, ModelSettings
from tfsum.settings.training import Training

COMMANDS = [
    *(f"tfrecords_tools.{name}" for name in ("prepare", "show", "demo")),
    *(f"tfsum.{name}" for name in ("train", "summarize", "evaluate", "export", "convert")),
    *(f"tfsum.{name}" for name in ("attention", "benchmark", "study", "report", "serve", "check")),
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_flag_errors_need_no_tensorflow(command):
    done = run_process("-X", "importtime", "-m", command, "--help", text=True)
    assert f"usage: python -m {command}" in done.stdout
    assert "tensorflow" not in done.stderr
    done = run_process("-m", command, "--bogus", text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("error: unknown flag --bogus")
    assert done.stderr.count("\n") == 1


def test_a_missing_file_has_no_traceback():
    done = run_process("-m", "tfsum.evaluate", "--hypotheses=nothing", "--references=x", text=True)
    assert (done.returncode, done.stderr) == (1, "error: nothing: No such file or directory\n")


def parse(*names):
    argv = [f"--flagfile=configs/{name}.flags" for name in names]
    flags = Flags(argv, "test", "", [ModelSettings, Training, Decoding, Preparation], CONFIGS)
    return flags.settings(ModelSettings), flags.settings(Training)


@pytest.mark.parametrize(
    ("size", "params"), [("base", model_params.BASE_PARAMS), ("big", model_params.BIG_PARAMS)]
)
def test_base_and_big_are_tf_models_own(size, params):
    model, training = parse("tiny", size)
    for ours, theirs in {
        "hidden_size": "hidden_size",
        "filter_size": "filter_size",
        "num_heads": "num_heads",
        "encoder_layers": "num_hidden_layers",
        "decoder_layers": "num_hidden_layers",
        "dropout": "layer_postprocess_dropout",
        "attention_dropout": "attention_dropout",
        "relu_dropout": "relu_dropout",
        "batch_tokens": "default_batch_size",
        "learning_rate": "learning_rate",
        "warmup_steps": "learning_rate_warmup_steps",
    }.items():
        assert (vars(model) | vars(training))[ours] == params[theirs], ours
    assert (training.train_epochs, training.train_steps) == (5, None)


@pytest.mark.parametrize("name", MODELS)
def test_a_size_and_a_model_compose(name):
    model, _ = parse("small", name)
    assert (model.model, model.hidden_size) == (name, 128)


@pytest.mark.parametrize(
    ("task", "protocol"), [("multi30k", "bleu"), ("wmt_ende", "bleu"), ("cnndm", "cnndm")]
)
def test_a_task_and_a_model_compose(task, protocol):
    model, training = parse(task, "umst_rpr")
    assert (model.relative_distance, training.valid_protocol) == (8, protocol)
    assert parse(task, "small")[1].peak_learning_rate is None


def test_the_wheel_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    found = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for top in ("tfsum", "tfrecords_tools")
        for path in (ROOT / top).rglob("*.py")
    }
    assert set(config["options"]["packages"].split()) == found | {"tfsum.configs"}


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ({"python3.11": (3, 11), "python3.12": (3, 12)}, "python3.11 -m venv"),
        ({"python3.12": (3, 12), "python3": (3, 13)}, "python3.12 -m venv"),
        ({"python3.11": None, "python3": (3, 12)}, "python3 -m venv"),
        ({"python3": (3, 13)}, "needs Python 3.11 or 3.12"),
        ({"python3": (3, 10)}, "needs Python 3.11 or 3.12"),
    ],
)
def test_make_finds_a_supported_python_or_says_which_to_install(tmp_path, versions, expected):
    """Each stand-in claims its version. One without a version fails, as pyenv's shims do."""
    for name, version in versions.items():
        claim = f"sys.version_info = {version}" if version else "sys.exit(127)"
        script = [f"#!{sys.executable}", "import sys", claim, "exec(sys.argv[2])"]
        write(tmp_path / name, script).chmod(0o755)
    command = [shutil.which("make"), "--dry-run", "--always-make", "demo"]
    done = subprocess.run(command, cwd=ROOT, env={"PATH": tmp_path}, capture_output=True, text=True)
    assert expected in done.stdout + done.stderr
    assert (done.returncode == 0) == ("venv" in expected)
