"""Learns the featurizer, from the training split alone."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfrecords_tools.annotation.teachers import Teacher
from tfrecords_tools.corpus.parses import Parsed
from tfrecords_tools.features.alignment import project
from tfrecords_tools.features.conventions import CLOSE_QUOTE, OPEN_QUOTE, UNKNOWN
from tfrecords_tools.features.splitting import Splitter
from tfrecords_tools.features.tfidf import occurrences, term_frequency
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.preparation.spool import Spool

_TAUGHT_WORDS = 200_000
_QUOTES = set('"“”„«»')


def dataset(spool: Spool, split: str) -> tf.data.Dataset:
    """Batches of sources and targets."""
    strings = tf.TensorSpec([None], tf.string)
    return tf.data.Dataset.from_generator(
        lambda: (batch[:2] for batch in spool.batches(split)), output_signature=(strings, strings)
    )


@dataclasses.dataclass
class Counts:
    """Of a split: words on both sides, words in sources, sources with a word, and TF values."""

    words: Counter[str] = dataclasses.field(default_factory=Counter)
    source_words: Counter[str] = dataclasses.field(default_factory=Counter)
    documents: Counter[str] = dataclasses.field(default_factory=Counter)
    frequencies: Counter[float] = dataclasses.field(default_factory=Counter)


def _tally(values: tf.Tensor, weights: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
    distinct, index, counts = tf.unique_with_counts(values)
    if weights is not None:
        sums = tf.math.unsorted_segment_sum(weights, index, tf.size(distinct))
        counts = tf.cast(tf.round(sums), tf.int32)
    return distinct, counts


def survey(spool: Spool, splitter: Splitter, settings: Preparation) -> Counts:
    """Drops the pairs with over-long targets, and counts the words of the other training pairs."""

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)] * 2, autograph=False)
    def count(source_text: tf.Tensor, target_text: tf.Tensor) -> tuple[tf.Tensor, dict[str, Any]]:
        target = splitter.target(target_text, settings.max_target_length)
        source = splitter(tf.boolean_mask(source_text, ~target.cut), settings.max_source_length)
        target_words = tf.ragged.boolean_mask(target.words, ~target.cut)
        repeats, _ = occurrences(source.words)
        return target.cut, {
            "words": _tally(tf.concat([source.words.values, target_words.values], axis=0)),
            "source_words": _tally(source.words.values),
            # The occurrences of a word in one source add up to 1.
            "documents": _tally(source.words.values, 1 / tf.cast(repeats, tf.float64)),
            "frequencies": _tally(term_frequency(source.words)),
        }

    counts = Counts()
    for split, rows in spool.rows.items():
        too_long = []
        batches = dataset(spool, split).map(count, num_parallel_calls=tf.data.AUTOTUNE)
        with tqdm(
            None, f"counting {split}", len(rows), unit="pair", disable=None, leave=False
        ) as bar:
            for cut, tallies in batches.as_numpy_iterator():
                too_long.append(cut)
                bar.update(len(cut))
                for name, (values, numbers) in tallies.items() if split == "train" else ():
                    keys = map(bytes.decode, values) if values.dtype == object else values.tolist()
                    getattr(counts, name).update(dict(zip(keys, numbers.tolist(), strict=True)))
        reason = f"target over --max_target_length={settings.max_target_length}"
        spool.drop(split, np.concatenate(too_long), reason)
    return counts


def annotate_sample(
    spool: Spool, splitter: Splitter, teacher: Teacher | None, max_words: int
) -> list[Parsed]:
    """The first training sources, which are in random order, as a teacher annotates them.

    Without a teacher they have the parses that they came with.
    """
    split = tf.function(
        lambda text: splitter(text, max_words),
        input_signature=[tf.TensorSpec([None], tf.string)],
        autograph=False,
    )
    texts: list[Parsed] = []
    with tqdm(
        None, "asking the teacher", _TAUGHT_WORDS, unit="word", disable=None, leave=False
    ) as bar:
        total = 0
        for batch in spool.batches("train"):
            words, surface = (
                [[word.decode() for word in row] for row in rows.to_list()]
                for rows in split(batch.sources)[:2]
            )
            if teacher:
                answers = teacher([list(map(_for_teacher, row)) for row in surface])
            else:
                answers = map(project, batch.parses, surface)
            for ours, answer in zip(words, answers, strict=True):
                texts.append(answer._replace(words=ours))
                total += len(ours)
                bar.update(len(ours))
            if total >= _TAUGHT_WORDS:
                break
    return texts


def _for_teacher(word: str) -> str:
    """Teachers have seen no masked digits and no placeholder for rare words, mostly names."""
    return "Unknownname" if word in (UNKNOWN, "UNK") else word.replace("#", "1")


def respell_treebank(sentences: Sequence[Parsed], splitter: Splitter) -> list[Parsed]:
    """Gives a treebank the corpus's case, digits and quotes, so that its tags carry over."""
    tokens = tf.constant([word for sentence in sentences for word in sentence.words])
    words = iter(splitter.from_tokens(tokens).numpy())
    respelled = []
    for sentence in sentences:
        quotes = itertools.cycle([OPEN_QUOTE, CLOSE_QUOTE])
        spelled = [next(words).decode() for _ in sentence.words]
        respelled.append(
            sentence._replace(words=[next(quotes) if w in _QUOTES else w for w in spelled])
        )
    return respelled
