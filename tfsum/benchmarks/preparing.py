"""The suite `prepare`, which times turning text files into records against NLTK's tagger alone."""

import contextlib
import io
import itertools
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from tfrecords_tools.annotation.teachers import load_teacher
from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.preparation.building import TEACHING
from tfrecords_tools.preparation.pipeline import prepare
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.tables.lines import read_lines
from tfsum.benchmarks import workload
from tfsum.benchmarks.timing import Comparison, Turn, Work, time_in_turns

_PAIRS, _WORDS = 400_000, 123_000
_TAGGED_LINES = 4000  # Lines in a turn of NLTK, whose speed doesn't depend on the corpus's size.
_WRITTEN_LINES = 20_000  # The corpus is generated this many lines at a time.


def english_words(count: int) -> np.ndarray:
    """Returns TextBlob's words by frequency, topped up to `count` with blends of two of them.

    The blends are as long as real words. NLTK looks common words up and computes tags only for the
    others, so a corpus of made-up words alone would slow it down.
    """
    from textblob.en import spelling

    real = [",", ".", *sorted(spelling.keys(), key=lambda word: -spelling[word])]
    rng = np.random.default_rng(0)
    blends = (a[: len(a) // 2] + b[len(b) // 2 :] for a, b in rng.choice(real[2:], (2 * count, 2)))
    return np.array(list(dict.fromkeys([*real, *blends]))[:count], object)


def write_corpus(folder: Path, pairs: int) -> Corpus:
    words, rng = english_words(_WORDS), np.random.default_rng(0)
    source, target = folder / "train.src", folder / "train.tgt"
    for path, lengths in ((source, workload.SOURCE_LENGTHS), (target, workload.TARGET_LENGTHS)):
        with path.open("w", encoding="utf-8") as file:
            for done in range(0, pairs, _WRITTEN_LINES):
                sizes = rng.choice(lengths, min(_WRITTEN_LINES, pairs - done))
                drawn = words[workload.zipf(rng, len(words), sizes.sum())]
                file.writelines(" ".join(t) + "\n" for t in np.split(drawn, np.cumsum(sizes)[:-1]))
    return Corpus(train_source=source, train_target=target)


def _preparing(corpus: Corpus, folder: Path) -> Turn:
    """Returns a turn that prepares the corpus, and counts only source words, as NLTK's does.

    The warm-up round does nothing, because the imports have served as one.
    """
    words = sum(len(line.split()) for line in read_lines(corpus.train_source))
    settings = Preparation(teacher="nltk", overwrite=True)

    def turn(number: int) -> Work:
        if not number:
            return Work(0)
        began: dict[str, float] = {}
        with contextlib.redirect_stderr(io.StringIO()):
            prepare(corpus, settings, folder, lambda stage: began.update({stage: time.monotonic()}))
        stages = itertools.pairwise(began.items())
        teaching = sum(end - start for (name, start), (_, end) in stages if TEACHING in name)
        return Work(words, untimed=teaching)

    return turn


def _tagging(corpus: Corpus) -> Turn:
    _, tagger = load_teacher("nltk", Preparation.spacy_model)
    lines = itertools.islice(read_lines(corpus.train_source), _TAGGED_LINES)
    texts = [line.split() for line in lines]
    return lambda _: Work(sum(len(parsed.tags) for parsed in tagger(texts)))


def prepare_suite(rounds: int) -> Iterator[tuple[str, Comparison]]:
    with tempfile.TemporaryDirectory() as scratch:
        corpus = write_corpus(Path(scratch), _PAIRS)
        rivals = {
            "tfsum": partial(_preparing, corpus, Path(scratch, "data")),
            "nltk": partial(_tagging, corpus),
        }
        speeds, _ = time_in_turns(rivals, rounds)
    yield "prepare_vs_nltk", Comparison.of(speeds, "words", pairs=_PAIRS)
