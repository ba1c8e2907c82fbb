"""Chooses the distribution strategy and the defaults that suit the devices."""

import dataclasses

import tensorflow as tf
from official.common.distribute_utils import get_distribution_strategy

from tfrecords_tools.base.errors import InputError, first_line, say
from tfrecords_tools.base.processor import cores
from tfsum.hardware import check_card, use_device
from tfsum.settings.cluster import Cluster
from tfsum.settings.training import Training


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
