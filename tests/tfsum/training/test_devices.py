import os

import pytest

from tests.helpers import write
from tfrecords_tools.base.errors import InputError
from tfsum.settings import processor
from tfsum.training.devices import choose_precision, choose_strategy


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
