"""The `Parsed` type: words with their tags, dependency heads and further labels."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import listed

WORD_FEATURES = ("tags", "tf_bins", "idf_bins")
ENTITIES = "entities"
LABEL_PREFIX = "label_"  # Keeps users' feature names from clashing with the built-in ones.
NO_LABEL = "_"


def label_names(keys: str | None) -> tuple[str, ...]:
    """Returns the record feature name of each key that `--token_features` lists."""
    names = [key.lower() for key in listed(keys)]
    for name in names:
        if not re.fullmatch(r"[\w\[\]:.-]+", name, re.ASCII):
            raise InputError(f"--token_features={keys}: {name!r} is no key of a CoNLL-U column")
    return tuple(dict.fromkeys(LABEL_PREFIX + name for name in names))


class Parsed(NamedTuple):
    """The words of a sentence or a document, with their annotations.

    Attributes:
        heads: The number of each word's head, counted from 1 through the whole text, or 0 for a
            root. None if there are only tags.
        labels: Maps `ENTITIES` and the names of the user's own features to a value for each word.
    """

    words: list[str]
    tags: list[str]
    heads: list[int] | None = None
    labels: dict[str, list[str]] = {}

    def column(self, name: str) -> list[str]:
        """Returns each word's tag if `name` is "tags", or else its value of that label."""
        if name == "tags":
            return self.tags
        return self.labels.get(name) or [NO_LABEL] * len(self.words)

    def heads_or_roots(self) -> list[int]:
        return self.heads or [0] * len(self.words)


def join(sentences: Iterable[Parsed]) -> Parsed:
    """Joins sentences into one document, renumbering the heads. Each sentence keeps its root."""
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
    """Returns the number of arcs from a word up to its root, or None if the heads form a cycle."""
    for steps in range(len(heads)):
        if not heads[index]:
            return steps
        index = heads[index] - 1
    return None


def regroup(parsed: Parsed, words: list[str], spans: Sequence[range]) -> Parsed:
    """Transfers a parse to another tokenization of the same text.

    `spans` gives the range of old words that each of the new `words` overlaps. A new word that
    covers several old ones takes the annotations of the one nearest the root. If an old word is
    split, its first part becomes the head of the later parts. A word whose head is in no span
    becomes a root.
    """

    def spoken_by(tops: list[int], heads: list[int] | None) -> Parsed:
        labels = {name: [values[i] for i in tops] for name, values in parsed.labels.items()}
        return Parsed(words, [parsed.tags[i] for i in tops], heads, labels)

    if parsed.heads is None:
        return spoken_by([span[0] for span in spans], None)
    old_heads = parsed.heads
    # Maps each old word's number to that of the first new word that overlaps it, both from 1.
    owner: dict[int, int] = {}
    for number, span in enumerate(spans, 1):
        for index in span:
            owner.setdefault(index + 1, number)
    tops, heads = [], []
    for number, span in enumerate(spans, 1):
        top = span[0] if len(span) == 1 else min(span, key=lambda i: depth(old_heads, i) or 0)
        tops.append(top)
        heads.append(owner.get(old_heads[top], 0) if owner[top + 1] == number else owner[top + 1])
    return spoken_by(tops, heads)
