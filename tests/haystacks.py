"""Makes long texts of routine minutes, each with one piece of news in it."""

import itertools
import random
from pathlib import Path

DATA = Path(__file__).parent / "data"
# Each is a pattern that a summary which reports the news must match, and the news.
NEWS = [line.split("\t") for line in (DATA / "decisions.txt").read_text().splitlines()]


def haystack(news, place, seed, words=3000):
    """Returns about `words` words of routine, with `news` at a `place` from 0 to 1."""
    opening, *routine = (DATA / "routine.txt").read_text().splitlines()
    random.Random(seed).shuffle(routine)
    sentences = [opening]
    for sentence in itertools.cycle(routine):
        words -= len(sentence.split())
        if words < 0:
            break
        sentences.append(sentence)
    sentences.insert(round(place * len(sentences)), news)
    return " ".join(sentences)
