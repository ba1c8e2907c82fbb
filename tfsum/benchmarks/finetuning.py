"""The suites `finetune` and `lora`, which time updates of T5 against `transformers` and `peft`."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import Any

import tensorflow as tf

from tfrecords_tools.base.command import quiet_tensorflow
from tfrecords_tools.base.hub import CONFIG, Snapshot
from tfsum.benchmarks import torch_training, workload
from tfsum.benchmarks.timing import (
    ON_CPU,
    Comparison,
    InPython,
    Rival,
    Rounds,
    Setup,
    Turn,
    in_rounds,
    time_in_turns,
)
from tfsum.benchmarks.training import model_updates
from tfsum.models.pretrained import take_weights
from tfsum.models.t5.family import T5Family
from tfsum.models.t5.model import T5
from tfsum.models.t5.settings import T5Settings
from tfsum.settings.model import plain_layers
from tfsum.settings.training import Training

T5_SMALL, FLAN_T5_BASE = "google-t5/t5-small", "google/flan-t5-base"
MT5_SMALL = T5Settings(
    pretrained="google/mt5-small",
    table_rows=250_112,
    hidden_size=512,
    filter_size=1024,
    num_heads=6,
    key_size=64,
    encoder_layers=8,
    decoder_layers=8,
    gated=True,
    tied=False,
)
_TRAINING = Training(
    peak_learning_rate=1e-4, warmup_steps=1, schedule="linear", label_smoothing=0.0
)
_BATCH_PAIRS, _TURN_BATCHES, _RANK = 16, 2, 16
_NO_DROPOUT: dict[str, Any] = {"dropout": 0.0, "attention_dropout": 0.0, "relu_dropout": 0.0}


def updates(
    settings: T5Settings, snapshot: Snapshot | None, rounds: Rounds, setup: Setup = ON_CPU
) -> Turn:
    """Returns a turn of tfsum's updates to a T5. Without a snapshot, the weights are random."""
    quiet_tensorflow()
    model = T5(settings, {}, dtype=setup.precision)
    if snapshot:
        take_weights(model, snapshot)
    spec = dict.fromkeys(rounds[0][0], tf.TensorSpec([None, None], tf.int32))
    batches = [batch for turn in rounds for batch in turn]
    model.observe_batches(tf.data.Dataset.from_generator(lambda: batches, output_signature=spec))
    return model_updates(model, _TRAINING, rounds, setup)


def t5_rival(
    settings: T5Settings, snapshot: Snapshot | None, rounds: Rounds, setup: Setup
) -> Rival:
    """Returns the same model in `transformers`, with any adapters on the same projections."""
    config, adapters = T5Family().config_files(settings, ())[CONFIG], {}
    if rank := settings.lora_rank:
        upper = "|".join(map(str, range(plain_layers(layers := settings.encoder_layers), layers)))
        same = rf"(encoder\.block\.({upper})|decoder)\..*\.([qkvo]|w[io]\w*)"
        adapters = {"r": rank, "lora_alpha": rank, "target_modules": same}
    folder, rate = str(snapshot.folder) if snapshot else None, _TRAINING.peak_learning_rate or 0
    given = config, folder, rate, adapters, rounds, setup
    return InPython(setup.peer_python, partial(torch_training.t5_updates, *given))


def with_adapters(settings: T5Settings) -> T5Settings:
    return dataclasses.replace(settings, **_NO_DROPOUT, lora_rank=_RANK)


def compare(
    settings: T5Settings, snapshot: Snapshot | None, rounds: int, setup: Setup
) -> Comparison:
    batches = workload.briefs(settings.table_rows, _BATCH_PAIRS, _TURN_BATCHES * (rounds + 1))
    turns = in_rounds(batches, _TURN_BATCHES)
    peer = "peft" if settings.lora_rank else "transformers"
    rivals: dict[str, Rival] = {
        "tfsum": partial(updates, settings, snapshot, turns),
        peer: t5_rival(settings, snapshot, turns, setup),
    }
    speeds, _ = time_in_turns(rivals, rounds)
    memory = speeds["tfsum"].peak_gib / speeds[peer].peak_gib
    return Comparison.of(speeds, "tokens", dropout=settings.dropout, share_of_memory=memory)


def finetune_suite(rounds: int, setup: Setup) -> Iterator[tuple[str, Comparison]]:
    """Yields comparisons on t5-small, with and without dropout, and on a model of mT5's size.

    Both sides have T5's own dropout of 0.1, or both have none. No weights are frozen.
    """
    snapshot = Snapshot.find(T5_SMALL)
    small = T5Settings(**T5Family().read_config(snapshot))
    yield "finetune_vs_transformers", compare(small, snapshot, rounds, setup)
    without = dataclasses.replace(small, **_NO_DROPOUT)
    yield "finetune_vs_transformers_no_dropout", compare(without, snapshot, rounds, setup)
    yield "finetune_vs_transformers_mt5", compare(MT5_SMALL, None, rounds, setup)


def lora_suite(rounds: int, setup: Setup) -> Iterator[tuple[str, Comparison]]:
    """Yields a comparison on flan-t5-base, where both sides adapt the same projections."""
    snapshot = Snapshot.find(FLAN_T5_BASE)
    settings = with_adapters(T5Settings(**T5Family().read_config(snapshot)))
    yield "finetune_lora_vs_peft", compare(settings, snapshot, rounds, setup)
