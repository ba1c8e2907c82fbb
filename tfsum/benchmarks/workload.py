"""Synthetic pairs with the lengths of real corpora, and word frequencies that follow Zipf's law."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfrecords_tools.features.tfidf import BINS
from tfrecords_tools.features.vocabulary import EOS_ID, RESERVED
from tfsum.training.batching import bucket_bounds, bucketed

Arrays = dict[str, np.ndarray]  # A batch that can be sent to a process without TensorFlow.

TAGS = 45
# About 32K. Exactly 2^15 would slow the peers down: see `_CACHE_STRIDE` in the loss.
SUBWORDS = 32_100
# Lengths in words of 2,000 validation pairs of Rush et al. (2015), as 20 quantiles: 2.5%, 7.5%, ...
SOURCE_LENGTHS = (15, 19, 21, 23, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 38, 40, 43, 49)
TARGET_LENGTHS = (4, 5, 6, 6, 6, 7, 7, 7, 8, 8, 8, 8, 9, 9, 9, 10, 10, 11, 12, 13)
# The same quantiles of the lengths in T5's pieces of 200 Inshorts news briefs and their headlines.
BRIEF_LENGTHS = (71, 74, 77, 79, 80, 82, 83, 85, 86, 86, 87, 89, 90, 92, 94, 95, 97, 99, 103, 112)
HEADLINE_LENGTHS = (12, 13, 14, 15, 15, 16, 16, 16, 17, 18, 18, 19, 19, 20, 21, 21, 22, 23, 24, 28)
_WORDS_PER_SUBWORD = 0.95  # The ratio in CNN/Daily Mail with 32K subwords.
_SENTENCE_WORDS = 25


def zipf(rng: np.random.Generator, words: int, count: int) -> np.ndarray:
    """Draws `count` ranks below `words`, each 1 / (rank + 1) times as likely as the first."""
    bounds = np.cumsum(1 / np.arange(1, words + 1))
    return np.searchsorted(bounds, rng.random(count) * bounds[-1])


def _texts(seed: int, lengths: Sequence[int], count: int, vocab_size: int) -> tf.RaggedTensor:
    rng = np.random.default_rng(seed)
    sizes = rng.choice(lengths, count) + 1
    ids = len(RESERVED) + zipf(rng, vocab_size - len(RESERVED), sizes.sum())
    ids[np.cumsum(sizes) - 1] = EOS_ID
    return tf.RaggedTensor.from_row_lengths(ids.astype(np.int32), sizes)


def pairs(vocab_size: int, count: int) -> dict[str, tf.RaggedTensor]:
    """Returns `count` pairs of ids that end in EOS, with FRE's features.

    The lengths are the same for every `vocab_size`.

    A source's first three ids tell its target's length, so that a model can learn when to stop.
    """
    source = _texts(0, SOURCE_LENGTHS, count, vocab_size)
    target = _texts(1, TARGET_LENGTHS, count, vocab_size)
    ids = source.values.numpy()
    ids[source.row_starts()[:, None] + range(3)] = vocab_size - target.row_lengths()[:, None]
    rows = {"source": source.with_values(ids), "target": target}
    rng = np.random.default_rng(2)
    for name, size in (("tags", TAGS), ("tf_bins", BINS), ("idf_bins", BINS)):
        values = rng.integers(1, size + 1, len(ids), np.int32) * (ids != EOS_ID)
        rows[name] = source.with_values(values)
    return rows


def training_batches(vocab_size: int, batch_tokens: int, count: int) -> list[Arrays]:
    """Returns `count` batches of synthetic pairs, bucketed by length as in training."""
    passed = 32  # Left out at each end: early batches favour common lengths, late ones aren't full.
    rows = pairs(vocab_size, (count + 2 * passed) * batch_tokens // int(np.mean(SOURCE_LENGTHS)))
    dense = tf.data.Dataset.from_tensor_slices(rows).map(lambda pair: pair)
    batches = bucketed(dense, bucket_bounds(max(SOURCE_LENGTHS) + 1), batch_tokens)
    return list(batches.skip(passed).take(count).as_numpy_iterator())


def briefs(vocab_size: int, pairs_in_batch: int, count: int) -> list[Arrays]:
    """Returns batches with the lengths of news briefs and their headlines, in random order.

    All the sources in a batch have the same length.
    """
    rng, batches = np.random.default_rng(0), []
    for number, length in enumerate(rng.choice(BRIEF_LENGTHS, count)):
        source = _texts(2 * number, [length], pairs_in_batch, vocab_size)
        target = _texts(2 * number + 1, HEADLINE_LENGTHS, pairs_in_batch, vocab_size)
        batches.append({"source": source.to_tensor().numpy(), "target": target.to_tensor().numpy()})
    return batches


def multiscale_batch(source: int, target: int, tokens: int, vocab_size: int) -> Arrays:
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


def one_bucket(
    vocab_size: int, size: int, sources: Sequence[int], targets: Sequence[int], count: int
) -> list[Arrays]:
    """Returns `count` batches of `size` pairs, with every model's features, that are equally full.

    Each cycles through the given lengths, which count EOS.
    """
    rng, longest = np.random.default_rng(0), max(sources)
    words = multiscale_batch(longest, 2, size * longest, vocab_size)
    batches = []
    for _ in range(count):
        batch = {}
        for side, lengths in (("source", sources), ("target", targets)):
            left = rng.permutation(np.resize(lengths, size))[:, None] - np.arange(max(lengths))
            ids = len(RESERVED) + zipf(rng, vocab_size - len(RESERVED), left.size)
            batch[side] = np.select([left > 1, left == 1], [ids.reshape(left.shape), EOS_ID])
        for name, values in (("tags", TAGS), ("tf_bins", BINS), ("idf_bins", BINS)):
            batch[name] = rng.integers(1, values + 1, (size, longest)) * (batch["source"] > EOS_ID)
        batch.update(word_ids=words["word_ids"] * (batch["source"] > 0), heads=words["heads"])
        batches.append({name: values.astype(np.int32) for name, values in batch.items()})
    return batches
