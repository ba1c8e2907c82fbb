import contextlib
import os
import signal

import keras
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import run, run_process, write
from tfrecords_tools.base import processor
from tfrecords_tools.base.errors import InputError
from tfsum import attention, convert, export, serve, summarize
from tfsum.hardware import choose_precision
from tfsum.settings.training import Training
from tfsum.training import monitor
from tfsum.training.devices import choose_strategy, with_device_defaults


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    """Puts a stand-in on the path. TensorFlow has started already, and sees no GPU."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return lambda answer: write(tmp_path / "nvidia-smi", ["#!/bin/sh", f"echo '{answer}'"]).chmod(
        0o755
    )


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("GPU 0: Tesla T4 (UUID: GPU-1)", "finds GPU 0: Tesla T4, but .*CUDA.*--device=cpu"),
        ("Failed to initialize NVML: Driver/library version mismatch", "driver.*version mismatch"),
    ],
)
def test_an_unusable_card_stops_training_unless_the_cpu_is_asked_for(
    nvidia_smi, capsys, answer, message
):
    nvidia_smi(answer)
    with pytest.raises(InputError, match=message):
        choose_strategy("auto")
    assert choose_strategy("cpu").num_replicas_in_sync == 1
    printed = capsys.readouterr().err
    assert "Devices: CPU" in printed
    assert "Strategy: OneDeviceStrategy" in printed


def test_asking_for_a_gpu_without_one_is_an_error():
    with pytest.raises(InputError, match="--device=gpu"):
        choose_strategy("gpu")


@pytest.mark.parametrize(
    ("flags", "precision"), [("avx2 f16c", "float32"), ("avx2 amx_bf16", "mixed_bfloat16")]
)
def test_auto_is_bfloat16_on_a_processor_that_has_it(tmp_path, monkeypatch, flags, precision):
    monkeypatch.setattr(processor, "_CPUINFO", write(tmp_path / "cpu", [f"flags\t\t: {flags}"]))
    assert choose_precision("auto") == precision


@pytest.mark.parametrize(
    ("cards", "usual", "for_t5"),
    [
        ({"GTX 1080": (6, 1)}, "float32", "float32"),
        ({"GeForce GTX 1660": (7, 5)}, "float32", "float32"),
        ({"T4": (7, 5)}, "mixed_float16", "float32"),
        ({"A100": (8, 0)}, "mixed_bfloat16", "mixed_bfloat16"),
        ({"A100": (8, 0), "P40": (6, 1)}, "float32", "float32"),
    ],
)
def test_a_card_compiles_and_takes_the_16_bits_that_it_has(monkeypatch, cards, usual, for_t5):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: list(cards))
    details = {name: {"device_name": name, "compute_capability": cards[name]} for name in cards}
    monkeypatch.setattr(tf.config.experimental, "get_device_details", details.get)
    assert (choose_precision("auto"), choose_precision("auto", False)) == (usual, for_t5)
    default = with_device_defaults(Training())
    assert (default.precision, default.jit_compile) == ("auto", True)
    given = Training(precision="float32", jit_compile=False)
    assert with_device_defaults(given) == given


def test_the_cpu_neither_compiles_nor_takes_16_bits_unasked():
    assert with_device_defaults(Training()) == Training(precision="float32", jit_compile=False)


def test_the_other_commands_take_a_device(trained, demo, tmp_path):
    for command, flags in (
        (summarize, {"input": demo / "test.src"}),
        (export, {"export_dir": tmp_path / "export"}),
        (convert, {"to_official": tmp_path / "official"}),
        (attention, {"text": "a b", "output": tmp_path / "map.png"}),
    ):
        with pytest.raises(InputError, match="--device=gpu: CUDA_VISIBLE_DEVICES hides"):
            run(command, model_dir=trained("umst_rpr"), device="gpu", **flags)


def test_every_command_explains_a_card_without_kernels(trained, demo, tmp_path, monkeypatch):
    def fail(*_):
        raise tf.errors.InternalError(None, None, "failed with 'CUDA_ERROR_INVALID_HANDLE'")

    model = {"model_dir": trained("umst_rpr")}
    details = {"device_name": "RTX 5070", "compute_capability": (12, 0)}
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: ["card"])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: details)
    monkeypatch.setattr(tf, "device", lambda _: contextlib.nullcontext())
    monkeypatch.setattr(tf.nn, "softmax", fail)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    message = r"GPU:0 \(RTX 5070\) fails to compute: TensorFlow .* has no kernels.*--device=cpu"
    for command, flags in (
        (summarize, {**model, "input": demo / "test.src"}),
        (export, {**model, "export_dir": tmp_path / "export"}),
        (convert, {**model, "to_official": tmp_path / "official"}),
        (attention, {**model, "text": "a b", "output": tmp_path / "map.png"}),
        (serve, {"export_dir": tmp_path, "port": 0}),
    ):
        with pytest.raises(InputError, match=message):
            run(command, **flags)
    with pytest.raises(InputError, match=message.replace("--", "pass ")):
        tfsum.load(**model)


def test_load_is_silent_on_a_machine_without_a_card(trained):
    program = "import sys, tfsum; print(*tfsum.load(sys.argv[1]).summarize(['A ferry sank.']))"
    environment = {name: x for name, x in os.environ.items() if not name.startswith("TF_")}
    done = run_process("-c", program, trained("umst_rpr"), env=environment, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_losses_are_read_in_bulk_and_the_first_broken_step_is_named(monkeypatch):
    monkeypatch.setattr(monitor, "SYNC_SECONDS", 1e9)
    watching = monitor.Monitor(None, keras.callbacks.CallbackList())
    for step, loss in enumerate([1.0, float("nan"), float("nan")], 1):
        watching.record(step, tf.constant([loss, loss, 1, 2]), 0.1, 0.1, 1.0)
    with pytest.raises(InputError, match="the loss is nan at step 2,"):
        watching.log_training(0.1, 0.1)


def test_a_step_that_compiles_is_announced_and_left_out_of_the_speed(capsys):
    watching = monitor.Monitor(None, keras.callbacks.CallbackList())
    watching.note_compiling()
    assert "compiling" in capsys.readouterr().err
    watching.record(1, tf.constant([1.0, 1, 1, 9000]), 70, 0.1, 1.0)
    watching.log_training(0.1, 0.1)
    assert "tokens/s" not in capsys.readouterr().err
    watching.note_compiling()
    for step, (tokens, seconds) in enumerate([(9e6, 70e3), (3e6, 1e4), (1e6, 1e4)], 2):
        watching.record(step, tf.constant([1.0, 1, 1, tokens]), seconds, 0.1, 1.0)
    watching.log_training(0.1, 0.1)
    assert ", 200 tokens/s" in capsys.readouterr().err
