"""The suite `umst`, which measures the time that UMST's encoder adds to a training step."""

import dataclasses
from collections.abc import Iterator
from functools import partial

import numpy as np

from tfrecords_tools.features.vocabulary import EOS_ID, RESERVED
from tfsum.benchmarks.timing import Comparison, time_in_turns
from tfsum.benchmarks.training import updates
from tfsum.benchmarks.workload import SUBWORDS, Arrays
from tfsum.settings.configs import Size

# The target's length for each source length: a translation, and a news article's highlights.
LENGTHS = {30: 30, 400: 56}
_WORDS_PER_SUBWORD = 0.95  # The ratio in CNN/Daily Mail with 32K subwords.
_SENTENCE_WORDS = 25


def synthetic_batch(source: int, target: int, tokens: int, vocab_size: int) -> Arrays:
    """Returns unpadded random subwords, grouped into words, with a random tree per sentence."""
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
    return {name: values.astype(np.int32) for name, values in batch.items()}


def umst_suite(size: Size, rounds: int) -> Iterator[tuple[str, Comparison]]:
    """Yields, for each length, the time of a UMST update divided by that of a plain model's."""
    models = {name: dataclasses.replace(size.model, model=name) for name in ("bpe", "umst")}
    for source, target in LENGTHS.items():
        batch = synthetic_batch(source, target, size.training.batch_tokens, SUBWORDS)
        given = size.training, SUBWORDS, [[batch]] * (rounds + 1)
        rivals = {name: partial(updates, model, *given) for name, model in models.items()}
        speeds, _ = time_in_turns(rivals, rounds)
        yield f"umst_vs_plain_{source}_{size.name}", Comparison.of(speeds, "tokens")
