"""What UMST's encoder adds to a training step."""

import dataclasses
import functools
import itertools

import numpy as np
import tensorflow as tf

from tfrecords_tools.features.vocabulary import EOS_ID, RESERVED
from tfsum.benchmarks.timing import Timing, time_in_turns
from tfsum.models.catalogue import build_model
from tfsum.models.transformer import Batch
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training
from tfsum.training.devices import choose_precision
from tfsum.training.step import TrainStep

# The target's length for each source length: a translation, and a news article's highlights.
LENGTHS = {30: 30, 400: 56}
_WORDS_PER_SUBWORD = 0.95  # That of CNN/Daily Mail with 32K subwords.
_SENTENCE_WORDS = 25


def synthetic_batch(source: int, target: int, tokens: int, vocab_size: int) -> Batch:
    """Full rows of random subwords, grouped into words, with a random tree for each sentence."""
    rng = np.random.default_rng(0)
    size, words = max(1, tokens // source), round(source * _WORDS_PER_SUBWORD)
    batch = {}
    for name, length in (("source", source), ("target", target)):
        batch[name] = rng.integers(len(RESERVED), vocab_size, (size, length))
        batch[name][:, -1] = EOS_ID
    starts = rng.permuted(np.tile(np.arange(source - 2) < words - 2, (size, 1)), axis=1)
    batch["word_ids"] = np.cumsum(np.pad(starts, [(0, 0), (1, 1)], constant_values=True), axis=1)
    place = np.arange(words) % _SENTENCE_WORDS
    earlier = np.arange(words) - rng.integers(0, np.maximum(place, 1), (size, words))
    batch["heads"] = np.where((place > 0) & (np.arange(words) < words - 1), earlier, 0)
    return {name: tf.constant(values, tf.int32) for name, values in batch.items()}


def time_steps(
    settings: ModelSettings,
    training: Training,
    strategy: tf.distribute.Strategy,
    vocab_size: int,
    rounds: int,
) -> dict[int, dict[str, Timing]]:
    """Times a whole update of the `plain` model and of `umst`, by source length."""
    rivals = {
        "plain": settings.as_plain(),
        "umst": settings if settings.is_multiscale else dataclasses.replace(settings, model="umst"),
    }
    spec = dict.fromkeys(
        ("source", "target", "word_ids", "heads"), tf.TensorSpec([None] * 2, "int32")
    )
    steps = {}
    for name, rival in rivals.items():
        with strategy.scope():
            precision = choose_precision(training.precision)
            model = build_model(rival, {"subwords": vocab_size}, precision)
        steps[name] = TrainStep(model, strategy, training, spec)
    timings = {}
    for source, target in LENGTHS.items():
        batches = itertools.repeat(
            synthetic_batch(source, target, training.batch_tokens, vocab_size)
        )
        updates = {name: functools.partial(step, batches, 1) for name, step in steps.items()}
        timings[source] = time_in_turns(updates, rounds)
    return timings
