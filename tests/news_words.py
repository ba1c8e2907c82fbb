"""Counts the weights in `tfrecords_tools/text/news_words.txt`, from the corpora of the tests.

A stem's weight is the logarithm of how many times as frequent it is in headlines (Gigaword and
Google's compressions) as in talk (QMSum and DialogSum). Only the training splits are counted, and
only ordinary English words. Stored models choose their passages by these weights, so the file must
not change.
"""

import gzip
import itertools
import json
import math
from collections import Counter, defaultdict

import tensorflow as tf
from textblob.en import lexicon

from tfrecords_tools.text.choosing import stems
from tfrecords_tools.text.matching import find_all

HEADLINES, SMOOTHING = 60_000, 3e-5
SKIPPED_TAGS = ("NNP", "DT", "IN", "PRP", "CC", "TO", "MD", "W")
SKIPPED = {"has", "have", "was", "is", "are", "been", "says", "said"}
# The words of a decision get a weight by rule, since the talk that is counted is full of them.
DECISIONS, DECISION_WEIGHT = "voted decide resolv approv reject grante refuse", 3.0


def lines(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return list(itertools.islice(file, HEADLINES))


def shares(texts):
    found = find_all(tf.constant(texts), r"\pL+|[\pN#][\pN#.,]*").lowered().values
    words = Counter(word.decode() for word in found.numpy())
    kept = [
        word
        for word in words.keys() - SKIPPED
        if not (word[0].isalpha() and lexicon.get(word, "NNP").startswith(SKIPPED_TAGS))
    ]
    counts, total = Counter(), sum(map(words.get, kept))
    for word, stem in zip(kept, stems(tf.constant(kept)).values.numpy(), strict=True):
        counts[stem.decode()] += words[word]
    return {stem: count / total for stem, count in counts.items()}


def news_words(data):
    folders = "gigaword", "google-compression"
    news = shares([line for name in folders for line in lines(data / name / "train.tgt.gz")])
    talk = shares(
        [
            json.loads(line)[column]
            for name, column in (("qmsum", "source"), ("dialogsum", "dialogue"))
            for line in lines(data / name / "train.jsonl.gz")
        ]
    )
    by_weight = defaultdict(list)
    for stem, share in sorted(news.items()):
        weight = round(4 * math.log((share + SMOOTHING) / (talk.get(stem, 0) + SMOOTHING))) / 4
        weight = DECISION_WEIGHT if stem in DECISIONS.split() else weight
        if weight > 0:
            by_weight[weight].append(stem)
    return "".join(
        f"{weight:.2f} {' '.join(batch)}\n"
        for weight, listed in sorted(by_weight.items(), reverse=True)
        for batch in (listed[at : at + 13] for at in range(0, len(listed), 13))
    )
