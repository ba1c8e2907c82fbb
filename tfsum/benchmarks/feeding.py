"""The suite `batches`, which times the input pipeline of a compiled step, with no step to feed."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfrecords_tools.records.manifest import Manifest
from tfrecords_tools.records.reader import DataDir
from tfsum.benchmarks.timing import Comparison, Turn, Work, real_tokens, time_in_turns
from tfsum.models.catalogue import build_model
from tfsum.settings.configs import Size
from tfsum.settings.model import ModelSettings
from tfsum.training.batching import Batches
from tfsum.training.feeding import shapes_of
from tfsum.training.fixed_batches import FixedBatches


def epochs(data_dir: Path, settings: ModelSettings, batch_tokens: int, is_fixed: bool) -> Turn:
    """Returns a turn that reads an epoch. For fixed shapes, it outputs how well they are filled."""
    data = DataDir(data_dir)
    given = data, "train", build_model(settings, data.manifest.sizes), batch_tokens
    strategy = tf.distribute.OneDeviceStrategy("CPU:0")
    batches = FixedBatches(*given, strategy) if is_fixed else Batches(*given)
    stream = batches.stream(seed=1, position=0)

    def turn(_: int) -> Work:
        counts, shapes = collections.Counter[str](), set()
        for batch in itertools.islice(stream, batches.per_epoch):
            counts["real"] += real_tokens(batch)
            if is_fixed:
                shapes.add(shapes_of(batch))
                for layout in (batch["sources"]["layout"], batch["layout"]):
                    counts["tokens"] += len(layout.example)
                    counts["positions"] += int(np.prod(layout.is_token.shape))
        return Work(counts["real"], (counts, shapes, batches.per_epoch))

    return turn


def batches_suite(data_dir: Path, size: Size, rounds: int) -> Iterator[tuple[str, Comparison]]:
    """Yields fixed shapes' speed over that of the CPU's buckets, for LVT and, given trees, UMST."""
    for model in ("fre_lvt", *["umst"] * Manifest.read(data_dir).parses):
        settings = dataclasses.replace(size.model, model=model)
        read = partial(epochs, data_dir, settings, size.training.batch_tokens)
        rivals = {"fixed shapes": partial(read, True), "the CPU's buckets": partial(read, False)}
        speeds, outputs = time_in_turns(rivals, rounds)
        fixed, bucketed = outputs.values()
        counts, _, per_epoch = fixed[0]
        facts = {
            "shapes": len(set().union(*(shapes for _, shapes, _ in fixed))),
            "real_share_of_tokens": counts["real"] / counts["tokens"],
            "real_share_in_attention": counts["real"] / counts["positions"],
            "pairs_in_batch_over_buckets": bucketed[0][2] / per_epoch,
        }
        yield f"batches_{model}_{size.name}", Comparison.of(speeds, "tokens", **facts)
