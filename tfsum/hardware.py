"""Carries out `--device` and `--precision`, and explains why a machine's GPU can't be used."""

import importlib.metadata
import os
import shutil
import subprocess
from pathlib import Path

import tensorflow as tf

from tfrecords_tools.base.command import quiet_tensorflow
from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.processor import processor_facts

USE_CPU = "To run on the CPU all the same, pass --device=cpu or set CUDA_VISIBLE_DEVICES=-1"
_FIRST_WITHOUT_KERNELS = (10, 0)  # The compute capability of Blackwell. RTX 50 cards have 12.0.
# The compute capabilities of Volta and of Ampere. Turing's GTX 16 cards have no tensor cores.
_FIRST_WITH_TENSOR_CORES, _FIRST_WITH_BFLOAT16 = (7, 0), (8, 0)
_WITHOUT_TENSOR_CORES = "GTX 16"


def use_device(device: str, needs_working_card: bool = False) -> list[tf.config.PhysicalDevice]:
    """Makes TensorFlow compute on `device`, and returns the GPUs that it will use.

    Args:
        device: `auto`, `cpu` or `gpu`.
        needs_working_card: Whether `auto` fails on a machine whose card TensorFlow can't use.
            Training asks for that, since a run meant for a GPU would take weeks on the CPU.
            It must call `check_card` itself, because its workers have to meet before any op runs.
    """
    quiet_tensorflow()
    if device == "cpu":
        try:
            tf.config.set_visible_devices([], "GPU")
        except RuntimeError as error:
            raise InputError(
                "--device=cpu: TensorFlow has already started on a GPU in this process"
            ) from error
        return []
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus and (device == "gpu" or needs_working_card):
        is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        if problem := None if is_hidden else _unusable_card():
            raise InputError(f"{problem}. {USE_CPU}")
        if device == "gpu":
            cause = "CUDA_VISIBLE_DEVICES hides every card" if is_hidden else "no NVIDIA card found"
            raise InputError(f"--device=gpu: {cause}")
    if gpus and not needs_working_card:
        check_card(0, gpus[0])  # Only training uses the others.
    return gpus


def check_card(index: int, gpu: tf.config.PhysicalDevice) -> str:
    """Tries a few ops on the visible GPU of this index, and returns its name if they work."""
    details = tf.config.experimental.get_device_details(gpu)
    name = f"GPU:{index} ({details.get('device_name', 'unnamed')})"
    try:
        with tf.device(f"GPU:{index}"):
            tf.nn.softmax(tf.ones([8, 8]) @ tf.random.normal([8, 8])).numpy()
    except (tf.errors.OpError, RuntimeError) as error:
        cause = first_line(error)
        if details.get("compute_capability", (0, 0)) >= _FIRST_WITHOUT_KERNELS:
            cause = f"TensorFlow {tf.__version__} has no kernels for so new a card ({cause})"
        raise InputError(f"{name} fails to compute: {cause}. {USE_CPU}") from error
    return name


def _unusable_card() -> str | None:
    """Returns why TensorFlow can't use the machine's GPU, or None if it seems to have no GPU."""
    if not shutil.which("nvidia-smi"):
        return None
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired:
        return "nvidia-smi doesn't answer: the NVIDIA driver hangs"
    answer = (listed.stdout + listed.stderr).strip().split("\n")[0]
    if not answer.startswith("GPU"):
        # The tool also comes with images that run on machines without a card.
        is_broken = "mismatch" in answer or "NVML" in answer or _has_nvidia_hardware()
        return f"the NVIDIA driver doesn't work; nvidia-smi says: {answer}" if is_broken else None
    if not tf.test.is_built_with_cuda():
        cause = "this build of TensorFlow has no CUDA support"
    elif not any(importlib.metadata.distributions(name="nvidia-cudnn-cu12")):
        cause = "the CUDA libraries are missing: install tfsum's gpu extra, pip install -e '.[gpu]'"
    else:
        cause = (
            "CUDA doesn't start: check the driver's version and CUDA_VISIBLE_DEVICES, and set "
            "TF_CPP_MIN_LOG_LEVEL=0 to see TensorFlow's own report"
        )
    return f"nvidia-smi finds {answer.split(' (UUID')[0]}, but TensorFlow can't use it, as {cause}"


def _has_nvidia_hardware() -> bool:
    vendors = Path("/sys/bus/pci/devices").glob("*/vendor")
    return any(vendor.read_text().strip() == "0x10de" for vendor in vendors)


def choose_precision(precision: str, fits_float16: bool = True) -> str:
    """Resolves `auto` to 16 bits where every device has hardware for them, and else to float32.

    That is bfloat16 on a card or a CPU that has it, since it needs no loss scaling. Older cards
    with tensor cores get float16, unless the model's values overflow it.
    """
    if precision != "auto":
        return precision
    if gpus := tf.config.get_visible_devices("GPU"):
        details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
        oldest = min(each.get("compute_capability", (0, 0)) for each in details)
        if any(_WITHOUT_TENSOR_CORES in each.get("device_name", "") for each in details):
            return "float32"
        if oldest >= _FIRST_WITH_BFLOAT16:
            return "mixed_bfloat16"
        return "mixed_float16" if fits_float16 and oldest >= _FIRST_WITH_TENSOR_CORES else "float32"
    flags = processor_facts().get("flags", "").split()
    return "mixed_bfloat16" if "amx_bf16" in flags or "avx512_bf16" in flags else "float32"
