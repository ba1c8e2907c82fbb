"""What `itertools` lacks."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")


def one_ahead(items: Iterable[T]) -> Iterator[T]:
    """Yields each item only once the next has been made, or the end has been reached."""
    padded: Iterable[Any] = itertools.chain(items, [None])
    return (item for item, _ in itertools.pairwise(padded))
