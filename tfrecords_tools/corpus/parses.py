"""Words with their tags, dependency heads and further labels."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import listed

WORD_FEATURES = ("tags", "tf_bins", "idf_bins")
ENTITIES = "entities"
LABEL_PREFIX = "label_"  # Keeps users' names apart from ours.
NO_LABEL = "_"


def label_names(keys: str | None) -> tuple[str, ...]:
    """Maps the value of `--token_features` to names in a record."""
    names = [key.lower() for key in listed(keys)]
    for name in names:
        if not re.fullmatch(r"[\w\[\]:.-]+", name, re.ASCII):
            raise InputError(f"--token_features={keys}: {name!r} is no key of a CoNLL-U column")
    return tuple(dict.fromkeys(LABEL_PREFIX + name for name in names))


class Parsed(NamedTuple):
    """A sentence or a document.

    Attributes:
        heads: The number of each word's head, counted from 1 through the whole text, or 0 for a
            root. None if there are only tags.
        labels: Each word's value of `ENTITIES` and of the user's own features, by their names.
    """

    words: list[str]
    tags: list[str]
    heads: list[int] | None = None
    labels: dict[str, list[str]] = {}

    def column(self, name: str) -> list[str]:
        """The `tags`, or one of the labels."""
        if name == "tags":
            return self.tags
        return self.labels.get(name) or [NO_LABEL] * len(self.words)

    def heads_or_roots(self) -> list[int]:
        return self.heads or [0] * len(self.words)


def join(sentences: Iterable[Parsed]) -> Parsed:
    """One document, with a root for each sentence."""
    words: list[str] = []
    tags: list[str] = []
    heads: list[int] = []
    labels: dict[str, list[str]] = {}
    for sentence in sentences:
        heads += [head and head + len(words) for head in sentence.heads or ()]
        words += sentence.words
        tags += sentence.tags
        for name, values in sentence.labels.items():
            labels.setdefault(name, []).extend(values)
    return Parsed(words, tags, heads if len(heads) == len(words) else None, labels)


def depth(heads: Sequence[int], index: int) -> int | None:
    """The number of arcs from a word up to its root, or None if they run in a circle."""
    for steps in range(len(heads)):
        if not heads[index]:
            return steps
        index = heads[index] - 1
    return None


def regroup(parsed: Parsed, words: list[str], spans: Sequence[range]) -> Parsed:
    """Carries a parse over to other words, each of which overlaps a span of the old ones.

    Of several old words, the one nearest the root speaks for the new one. The later parts of an
    old word hang on its first. A word whose head is in no span becomes a root.
    """

    def spoken_by(tops: list[int], heads: list[int] | None) -> Parsed:
        labels = {name: [values[i] for i in tops] for name, values in parsed.labels.items()}
        return Parsed(words, [parsed.tags[i] for i in tops], heads, labels)

    if parsed.heads is None:
        return spoken_by([span[0] for span in spans], None)
    old_heads = parsed.heads
    owner: dict[int, int] = {}  # Numbers from 1, old to new.
    for number, span in enumerate(spans, 1):
        for index in span:
            owner.setdefault(index + 1, number)
    tops, heads = [], []
    for number, span in enumerate(spans, 1):
        top = span[0] if len(span) == 1 else min(span, key=lambda i: depth(old_heads, i) or 0)
        tops.append(top)
        heads.append(owner.get(old_heads[top], 0) if owner[top + 1] == number else owner[top + 1])
    return spoken_by(tops, heads)
