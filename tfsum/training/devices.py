"""Chooses the distribution strategy and the precision that suit the devices."""

import dataclasses

import tensorflow as tf
from official.common.distribute_utils import get_distribution_strategy

from tfrecords_tools.base.errors import InputError, first_line, say
from tfrecords_tools.base.processor import cores, processor_facts
from tfsum.hardware import check_card, use_device
from tfsum.settings.cluster import Cluster
from tfsum.settings.training import Training

# The compute capabilities of Volta and of Ampere. Turing's GTX 16 cards have no tensor cores.
_FIRST_WITH_TENSOR_CORES, _FIRST_WITH_BFLOAT16 = (7, 0), (8, 0)
_WITHOUT_TENSOR_CORES = "GTX 16"


def choose_strategy(device: str) -> tf.distribute.Strategy:
    """Uses every GPU, or the CPU if there is no card. A card that can't be used is an error."""
    gpus = use_device(device, needs_working_card=True)
    cluster, kind = Cluster.from_environment(), "mirrored" if len(gpus) > 1 else "one_device"
    if cluster.workers > 1:
        say(f"Worker {cluster.worker} is waiting for all {cluster.workers} to start")
        kind = "multi_worker_mirrored"
    try:
        strategy = get_distribution_strategy(kind, len(gpus))  # Workers meet before any op runs.
    except tf.errors.OpError as error:
        raise InputError(f"the workers of TF_CONFIG can't meet: {first_line(error)}") from error
    names = [check_card(index, gpu) for index, gpu in enumerate(gpus)]
    say(f"Devices: {', '.join(names) or f'CPU ({cores()} cores)'}")
    name = "MultiWorkerMirroredStrategy" if cluster.workers > 1 else type(strategy).__name__
    say(f"Strategy: {name}")
    return strategy


def with_device_defaults(settings: Training) -> Training:
    """Fills in the defaults that depend on the device: a GPU compiles, and computes in 16 bits."""
    on_gpu = bool(tf.config.get_visible_devices("GPU"))
    return dataclasses.replace(
        settings,
        precision=settings.precision or ("auto" if on_gpu else "float32"),
        jit_compile=on_gpu if settings.jit_compile is None else settings.jit_compile,
    )


def choose_precision(precision: str | None, fits_float16: bool = True) -> str:
    """Resolves `auto` to 16 bits where every device has hardware for them, and else to float32.

    That is bfloat16 on a card or a CPU that has it, since it needs no loss scaling. Older cards
    with tensor cores get float16, unless the model's values overflow it.
    """
    if precision != "auto":
        return precision or "float32"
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
