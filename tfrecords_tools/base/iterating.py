"""What `itertools` lacks."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_CHARACTERS = 2**25


def one_ahead(items: Iterable[T]) -> Iterator[T]:
    """Yields each item only once the next has been made, or the end has been reached."""
    padded: Iterable[Any] = itertools.chain(items, [None])
    return (item for item, _ in itertools.pairwise(padded))


def chunks(items: Iterable[T], count: int, characters: Callable[[T], int]) -> Iterator[list[T]]:
    """Yields lists of `count` items, or of fewer if their texts would take too much memory."""
    chunk, size = [], 0
    for item in items:
        chunk.append(item)
        size += characters(item)
        if len(chunk) == count or size > _MOST_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
