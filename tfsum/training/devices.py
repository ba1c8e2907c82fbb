"""Finds the devices, and the distribution strategy that suits them."""

import importlib.metadata
import os
import shutil
import subprocess
from pathlib import Path

import tensorflow as tf
from official.common.distribute_utils import get_distribution_strategy

from tfrecords_tools.base.errors import InputError, first_line, say
from tfsum.settings.cluster import Cluster
from tfsum.settings.processor import processor_facts

_FIRST_WITH_BFLOAT16 = (8, 0)  # Ampere's compute capability.
_USE_CPU = "To train on the CPU all the same, pass --device=cpu"


def choose_strategy(device: str) -> tf.distribute.Strategy:
    """Uses every GPU, or the CPU if there is no card. A card that can't be used is an error."""
    if device == "cpu":
        tf.config.set_visible_devices([], "GPU")
    gpus = tf.config.get_visible_devices("GPU")
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not gpus and device != "cpu":
        problem = None if is_hidden else _unusable_card()
        if problem:
            raise InputError(f"{problem}. {_USE_CPU}")
        if device == "gpu":
            cause = "CUDA_VISIBLE_DEVICES hides every card" if is_hidden else "no NVIDIA card found"
            raise InputError(f"--device=gpu: {cause}")
    cluster, kind = Cluster.from_environment(), "mirrored" if len(gpus) > 1 else "one_device"
    if cluster.workers > 1:
        say(f"Worker {cluster.worker} is waiting for all {cluster.workers} to start")
        kind = "multi_worker_mirrored"
    try:
        strategy = get_distribution_strategy(kind, len(gpus))  # Workers meet before any op runs.
    except tf.errors.OpError as error:
        raise InputError(f"the workers of TF_CONFIG can't meet: {first_line(error)}") from error
    names = []
    for index, gpu in enumerate(gpus):
        name = tf.config.experimental.get_device_details(gpu).get("device_name", "unnamed")
        names.append(f"GPU:{index} ({name})")
        try:
            with tf.device(f"GPU:{index}"):
                tf.nn.softmax(tf.ones([8, 8]) @ tf.random.normal([8, 8])).numpy()
        except (tf.errors.OpError, RuntimeError) as error:
            raise InputError(f"{names[-1]} fails to compute: {error}. {_USE_CPU}") from error
    say(f"Devices: {', '.join(names) or f'CPU ({os.cpu_count()} cores)'}")
    name = "MultiWorkerMirroredStrategy" if cluster.workers > 1 else type(strategy).__name__
    say(f"Strategy: {name}")
    return strategy


def choose_precision(precision: str, fits_float16: bool = True) -> str:
    """float16 is quick on a GPU. On a CPU it is very slow, as is bfloat16 without instructions.

    A model whose values overflow float16 gets bfloat16 on the cards that have it, or else float32.
    """
    if precision != "auto":
        return precision
    if gpus := tf.config.get_visible_devices("GPU"):
        if fits_float16:
            return "mixed_float16"
        details = map(tf.config.experimental.get_device_details, gpus)
        oldest = min(each.get("compute_capability", (0, 0)) for each in details)
        return "mixed_bfloat16" if oldest >= _FIRST_WITH_BFLOAT16 else "float32"
    flags = processor_facts().get("flags", "").split()
    return "mixed_bfloat16" if "amx_bf16" in flags or "avx512_bf16" in flags else "float32"


def _unusable_card() -> str | None:
    """Why TensorFlow sees no GPU, if the machine has one."""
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
