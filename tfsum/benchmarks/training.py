"""The suites `train`, `lvt` and `umst`, which time whole updates, with the loss and optimizer."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.command import quiet_tensorflow
from tfsum.benchmarks import tf_models, torch_training, workload
from tfsum.benchmarks.timing import (
    ON_CPU,
    Comparison,
    InPython,
    Rival,
    Rounds,
    Setup,
    Speed,
    Turn,
    Work,
    in_rounds,
    real_tokens,
    time_in_turns,
    training_turn,
)
from tfsum.layers.room import FixedRoom, MeasuringRoom, Room
from tfsum.models.catalogue import build_model
from tfsum.models.interface import Batch, Model
from tfsum.settings.configs import Size
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training
from tfsum.training.feeding import as_sent
from tfsum.training.step import Totals, TrainStep

WORDS = 123_000
_MATMULS = {"cpu": (2048, 3), "gpu": (8192, 100)}  # The matrices' side, and the products in a turn.
# The target's length for each source length: a translation, and a news article's highlights.
_UMST_LENGTHS = {30: 30, 400: 56}


def updates(
    settings: ModelSettings,
    training: Training,
    vocab_size: int,
    rounds: Rounds,
    setup: Setup = ON_CPU,
) -> Turn:
    """Returns a turn of tfsum's updates to a new model."""
    quiet_tensorflow()
    sizes = {"words": vocab_size, "subwords": vocab_size, "tags": workload.TAGS}
    return model_updates(build_model(settings, sizes, setup.precision), training, rounds, setup)


def model_updates(model: Model, training: Training, rounds: Rounds, setup: Setup = ON_CPU) -> Turn:
    strategy = tf.distribute.OneDeviceStrategy(f"{setup.device}:0")
    step = TrainStep(model, strategy, dataclasses.replace(training, jit_compile=setup.compiles))
    numbers = itertools.count()

    def update(batch: Batch) -> "_MeanLoss":
        return _MeanLoss(step(iter([batch]), next(numbers)))

    if not setup.compiles:
        return training_turn(update, rounds)
    return training_turn(update, rounds, _in_one_room(model, [b for turn in rounds for b in turn]))


class _MeanLoss(NamedTuple):
    """A step's totals, which stay on the device until they are read as a number."""

    vector: tf.Tensor

    def __float__(self) -> float:
        (totals,) = Totals.read([self.vector])
        return totals.loss / totals.target_tokens


def _in_one_room(model: Model, batches: Sequence[Batch]) -> Callable[[Batch], Batch]:
    """Returns a function that arranges a batch as `FixedBatches` does, on the device."""

    def arranged(batch: Batch, room: Room) -> Batch:
        with tf.device("CPU:0"):
            names = ("source", "target", *model.features)
            return as_sent(model.arrange({name: tf.constant(batch[name]) for name in names}, room))

    sizes = collections.Counter[str]()
    for batch in batches:
        arranged(batch, room := MeasuringRoom())
        sizes |= collections.Counter({name: int(size) for name, size in room.sizes.items()})
    return lambda batch: tf.nest.map_structure(tf.identity, arranged(batch, FixedRoom(sizes)))


def torch_rival(
    settings: ModelSettings, training: Training, vocab_size: int, rounds: Rounds, setup: Setup
) -> Rival:
    given = SimpleNamespace(**vars(settings)), training.label_smoothing, vocab_size, rounds, setup
    return InPython(setup.peer_python, partial(torch_training.transformer_updates, *given))


def matmul(setup: Setup = ON_CPU) -> Turn:
    """Returns a turn of large square matrix products, counted in floating-point operations."""
    quiet_tensorflow()
    size, count = _MATMULS[setup.device]
    x = tf.random.normal([size, size], dtype=setup.dtype)

    def turn(_: int) -> Work:
        for _ in range(count):
            product = x @ x
        return Work(count * 2 * size**3, float(product[0, 0]))  # Reading it waits for a GPU.

    return turn


def share_of_peak(
    settings: ModelSettings, rounds: Rounds, speeds: Mapping[str, Speed]
) -> dict[str, float]:
    """Returns the speed of the side `matmul`, and the share of it that `tfsum` puts to use."""
    timed = [batch for turn in rounds[1:] for batch in turn]
    done = sum(operations(settings, workload.SUBWORDS, batch) for batch in timed)
    peak = speeds["matmul"].median
    share = done / sum(map(real_tokens, timed)) * speeds["tfsum"].median / peak
    return {"matmul_peak_gflops": peak / 1e9, "share_of_matmul_peak": share}


def operations(settings: ModelSettings, vocab_size: int, batch: Mapping[str, np.ndarray]) -> int:
    """Returns the floating-point operations in a plain Transformer's matrix products on a batch.

    Padding isn't counted, and the backward pass counts as twice the forward pass.
    """
    source, target = (np.count_nonzero(batch[side], axis=1) for side in ("source", "target"))
    width, inner = settings.hidden_size, settings.filter_size
    encoder = source * (4 * width + 2 * inner + 2 * source)
    decoder = target * (6 * width + 2 * inner + 2 * target + 2 * source) + source * 2 * width
    sums = settings.encoder_layers * encoder + settings.decoder_layers * decoder
    return 6 * width * int(np.sum(sums + target * vocab_size))


def _rounds(size: Size, vocab_size: int, rounds: int) -> Rounds:
    each = max(1, 512 // size.model.hidden_size) ** 2  # So that a turn lasts about a second.
    batches = workload.training_batches(vocab_size, size.training.batch_tokens, each * (rounds + 1))
    return in_rounds(batches, each)


def train_suite(
    size: Size, rounds: int, setup: Setup, with_torch: bool
) -> Iterator[tuple[str, Comparison]]:
    batches = _rounds(size, workload.SUBWORDS, rounds)
    given = size.model, size.training, workload.SUBWORDS, batches
    rivals: dict[str, Rival] = {
        "tfsum": partial(updates, *given),
        "tf-models": partial(tf_models.updates, *given),
    }
    if with_torch:
        rivals["torch"] = torch_rival(*given, setup)
    speeds, _ = time_in_turns({**rivals, "matmul": matmul}, rounds)
    both = {name: speeds[name] for name in ("tfsum", "tf-models")}
    facts = share_of_peak(size.model, batches, speeds)
    yield f"train_vs_official_{size.name}", Comparison.of(both, "tokens", **facts)
    if with_torch:
        yield "train_vs_torch", Comparison.of({n: speeds[n] for n in ("tfsum", "torch")}, "tokens")


def lvt_suite(size: Size, rounds: int, with_growth: bool) -> Iterator[tuple[str, Comparison]]:
    sides = {"fre_lvt": ("fre_lvt", WORDS), "fre_lm2h": ("fre_lm2h", WORDS)}
    if with_growth:
        sides["tenfold"] = "fre_lvt", 10 * WORDS
    rivals = {
        side: partial(
            updates,
            dataclasses.replace(size.model, model=model),
            size.training,
            words,
            _rounds(size, words, rounds),
        )
        for side, (model, words) in sides.items()
    }
    speeds, _ = time_in_turns(rivals, rounds)
    both = {name: speeds[name] for name in ("fre_lvt", "fre_lm2h")}
    yield f"lvt_vs_full_{size.name}", Comparison.of(both, "tokens")
    if with_growth:
        both = {f"{WORDS:,} words": speeds["fre_lvt"], f"{10 * WORDS:,} words": speeds["tenfold"]}
        yield "lvt_growth", Comparison.of(both, "tokens")


def umst_suite(size: Size, rounds: int) -> Iterator[tuple[str, Comparison]]:
    """Yields, for each length, the time of a UMST update divided by that of a plain model's."""
    models = {name: dataclasses.replace(size.model, model=name) for name in ("bpe", "umst")}
    for source, target in _UMST_LENGTHS.items():
        batch = workload.multiscale_batch(
            source, target, size.training.batch_tokens, workload.SUBWORDS
        )
        given = size.training, workload.SUBWORDS, [[batch]] * (rounds + 1)
        rivals = {name: partial(updates, model, *given) for name, model in models.items()}
        speeds, _ = time_in_turns(rivals, rounds)
        yield f"umst_vs_plain_{source}_{size.name}", Comparison.of(speeds, "tokens")
