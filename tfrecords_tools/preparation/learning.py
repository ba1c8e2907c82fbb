"""Surveys a corpus's pairs, and gathers the counts and texts that the featurizer is learned from.

Only the training split contributes to those.
"""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tqdm import tqdm

from tfrecords_tools.annotation.teachers import Teacher
from tfrecords_tools.corpus.parses import Parsed
from tfrecords_tools.features.alignment import project
from tfrecords_tools.features.tfidf import occurrences, term_frequency
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.preparation.spool import Spool
from tfrecords_tools.preparation.threads import in_threads
from tfrecords_tools.records.hashes import reading_hashes
from tfrecords_tools.text.conventions import CLOSE_QUOTE, OPEN_QUOTE, UNKNOWN
from tfrecords_tools.text.spacing import DOUBLE_QUOTES
from tfrecords_tools.text.splitting import Splitter

_TAUGHT_WORDS = 200_000
# The bytes of text counted in one batch. Only a batch's distinct words are split and passed to
# Python.
_COUNTED_BYTES = 2**21


def _mapped(
    spool: Spool, split: str, function: Callable[..., tuple[Any, ...]], doing: str
) -> Iterator[list[Any]]:
    """Yields the results of a function of (sources, targets) for each batch of a split.

    The batches are so large that a graph would save less time than it takes to trace.
    """
    found = in_threads(
        lambda batch: (len(batch.sources), function(*map(tf.constant, batch[:2]))),
        spool.batches(split, _COUNTED_BYTES),
    )
    total = len(spool.rows[split])
    with tqdm(None, f"{doing} {split}", total, unit="pair", disable=None, leave=False) as bar:
        for size, results in found:
            bar.update(size)
            yield [x.numpy() for x in results]


class Survey(NamedTuple):
    """What splitting into words shows about each pair of a spool, by its row.

    Attributes:
        readings: A hash of the source's words, up to the last one that is read.
        is_empty: Whether a side has no words, as when it was nothing but HTML.
        is_too_long: Whether the target has too many words.
    """

    readings: np.ndarray
    is_empty: np.ndarray
    is_too_long: np.ndarray


def survey(spool: Spool, splitter: Splitter, settings: Preparation) -> Survey:
    def look(source_text: tf.Tensor, target_text: tf.Tensor) -> tuple[tf.Tensor, ...]:
        source = splitter(source_text, settings.max_source_length)
        target = splitter.target(target_text, settings.max_target_length)
        is_empty = tf.minimum(source.words.row_lengths(), target.words.row_lengths()) == 0
        return reading_hashes(source.words), is_empty, target.cut

    found = Survey(*(np.zeros(len(spool), kind) for kind in (np.uint64, bool, bool)))
    for split, rows in spool.rows.items():
        columns = zip(*_mapped(spool, split, look, "checking"), strict=True)
        for whole, batches in zip(found, columns, strict=True):
            whole[rows] = np.concatenate(batches)
    return found


class Counts(NamedTuple):
    """The word statistics of a split.

    Attributes:
        words: How often each word occurs in sources and targets together.
        source_words: How often each word occurs in sources.
        documents: How many sources contain each word.
        frequencies: How many source words have each value of term frequency.
    """

    words: Counter[str]
    source_words: Counter[str]
    documents: Counter[str]
    frequencies: Counter[float]


def count_words(spool: Spool, splitter: Splitter, settings: Preparation) -> Counts:
    """Counts the words of the training pairs."""

    def count(source_text: tf.Tensor, target_text: tf.Tensor) -> tuple[Any, ...]:
        sources = splitter(source_text, settings.max_source_length).words
        targets = splitter.target(target_text, settings.max_target_length).words
        words, numbers = tf.unique(tf.concat([sources.values, targets.values], axis=0))
        numbered = sources.with_values(numbers[: tf.size(sources.values)])
        repeats, _ = occurrences(numbered)
        count_up = functools.partial(tf.math.bincount, minlength=tf.size(words), dtype=tf.float64)
        sums = [
            count_up(numbers),
            count_up(numbered.values),
            # With these weights, a word counts once for each source that contains it.
            count_up(numbered.values, 1 / tf.cast(repeats, tf.float64)),
        ]
        values, _, counts = tf.unique_with_counts(term_frequency(numbered))
        return words, tf.cast(tf.round(tf.stack(sums, 1)), tf.int64), values, counts

    # The batches are summed with one dict lookup for each distinct word of a batch.
    row_of: defaultdict[bytes, int] = defaultdict(itertools.count().__next__)
    totals, frequencies = np.zeros((0, 3), np.int64), Counter[float]()
    for words, sums, values, counts in _mapped(spool, "train", count, "counting"):
        rows = np.fromiter(map(row_of.__getitem__, words), int)
        totals = np.pad(totals, [(0, len(row_of) - len(totals)), (0, 0)])
        totals[rows] += sums
        frequencies.update(dict(zip(values.tolist(), counts.tolist(), strict=True)))
    words = [word.decode() for word in row_of]
    both, sources, documents = (
        +Counter(dict(zip(words, column.tolist(), strict=True))) for column in totals.T
    )
    return Counts(both, sources, documents, frequencies)


def annotate_sample(
    spool: Spool, splitter: Splitter, teacher: Teacher | None, max_words: int
) -> list[Parsed]:
    """Returns a sample of the training sources, annotated by `teacher`.

    The sample is the first sources, which are already shuffled. If `teacher` is None, the parses
    that came with the corpus are used.
    """
    texts: list[Parsed] = []
    with tqdm(
        None, "asking the teacher", _TAUGHT_WORDS, unit="word", disable=None, leave=False
    ) as bar:
        total = 0
        for batch in spool.batches("train"):
            words, surface = (
                [[word.decode() for word in row] for row in rows.to_list()]
                for rows in map(splitter.plain, splitter(tf.constant(batch.sources), max_words)[:2])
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
    """Replaces masked digits and the rare-word placeholder, which teachers have never seen.

    The placeholder becomes a made-up name, because most rare words are names.
    """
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
            sentence._replace(
                words=[next(quotes) if w in set(DOUBLE_QUOTES) else w for w in spelled]
            )
        )
    return respelled
