"""The suites `train`, `lvt` and `umst`, which time whole updates, with the loss and optimizer."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import tensorflow as tf

from tfsum.benchmarks import peers, tf_models, workload
from tfsum.benchmarks.timing import (
    Comparison,
    Rounds,
    Turn,
    Work,
    real_tokens,
    time_in_turns,
    training_turn,
)
from tfsum.models.catalogue import build_model
from tfsum.models.interface import Model
from tfsum.settings.configs import Size
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training
from tfsum.training.step import Totals, TrainStep

WORDS = 123_000
_MATMUL_SIZE = 2048
# The target's length for each source length: a translation, and a news article's highlights.
_UMST_LENGTHS = {30: 30, 400: 56}


def updates(settings: ModelSettings, training: Training, vocab_size: int, rounds: Rounds) -> Turn:
    """Returns a turn of tfsum's updates to a new model."""
    sizes = {"words": vocab_size, "subwords": vocab_size, "tags": workload.TAGS}
    return model_updates(build_model(settings, sizes), training, rounds)


def model_updates(model: Model, training: Training, rounds: Rounds) -> Turn:
    spec = dict.fromkeys(rounds[0][0], tf.TensorSpec([None, None], tf.int32))
    strategy = tf.distribute.OneDeviceStrategy("CPU:0")
    step, numbers = TrainStep(model, strategy, training, spec), itertools.count()

    def update(batch: Mapping[str, np.ndarray]) -> float:
        totals = Totals.read(step(iter([batch]), next(numbers)))
        return totals.loss / totals.target_tokens

    return training_turn(update, rounds)


def matmul() -> Turn:
    """Returns a turn of large square matrix products, counted in floating-point operations."""
    x = tf.random.normal([_MATMUL_SIZE] * 2)
    return lambda _: Work(sum(2 * _MATMUL_SIZE * (x @ x).shape.num_elements() for _ in range(3)))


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
    return [batches[start : start + each] for start in range(0, len(batches), each)]


def train_suite(size: Size, rounds: int, with_torch: bool) -> Iterator[tuple[str, Comparison]]:
    batches = _rounds(size, workload.SUBWORDS, rounds)
    given = size.model, size.training, workload.SUBWORDS, batches
    rivals = {"tfsum": updates, "tf-models": tf_models.updates}
    if with_torch:
        rivals["torch"] = peers.torch_updates
    sides = {name: partial(rival, *given) for name, rival in rivals.items()}
    speeds, _ = time_in_turns({**sides, "matmul": matmul}, rounds)
    timed = [batch for turn in batches[1:] for batch in turn]
    done = sum(operations(size.model, workload.SUBWORDS, batch) for batch in timed)
    peak = speeds["matmul"].median
    share = done / sum(map(real_tokens, timed)) * speeds["tfsum"].median / peak
    yield (
        f"train_vs_official_{size.name}",
        Comparison.of(
            {name: speeds[name] for name in ("tfsum", "tf-models")},
            "tokens",
            matmul_peak_gflops=peak / 1e9,
            share_of_matmul_peak=share,
        ),
    )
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
