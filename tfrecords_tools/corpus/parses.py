"""Words with their tags and dependency heads."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Parsed(NamedTuple):
    """A sentence or a document.

    Attributes:
        heads: The number of each word's head, counted from 1 through the whole text, or 0 for a
            root. None if there are only tags.
    """

    words: list[str]
    tags: list[str]
    heads: list[int] | None = None

    def heads_or_roots(self) -> list[int]:
        return self.heads or [0] * len(self.words)


def join(sentences: Iterable[Parsed]) -> Parsed:
    """One document, with a root for each sentence."""
    words: list[str] = []
    tags: list[str] = []
    heads: list[int] = []
    for sentence in sentences:
        heads += [head and head + len(words) for head in sentence.heads or ()]
        words += sentence.words
        tags += sentence.tags
    return Parsed(words, tags, heads if len(heads) == len(words) else None)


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
    if parsed.heads is None:
        return Parsed(words, [parsed.tags[span[0]] for span in spans])
    old_heads = parsed.heads
    owner: dict[int, int] = {}  # Numbers from 1, old to new.
    for number, span in enumerate(spans, 1):
        for index in span:
            owner.setdefault(index + 1, number)
    tags, heads = [], []
    for number, span in enumerate(spans, 1):
        top = span[0] if len(span) == 1 else min(span, key=lambda i: depth(old_heads, i) or 0)
        tags.append(parsed.tags[top])
        heads.append(owner.get(old_heads[top], 0) if owner[top + 1] == number else owner[top + 1])
    return Parsed(words, tags, heads)
