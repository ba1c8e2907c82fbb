"""What a job computes, and the blocks in which it does so."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.iterating import chunks
from tfrecords_tools.base.remote import file_size
from tfrecords_tools.tables.cells import Cell

# Rows in a block, which is a minute or a few of work for a pretrained model or for a small one.
SLOW_BLOCK, QUICK_BLOCK = 256, 4096
_BARE_BYTES = 3 * 2**29  # TensorFlow, its graphs and a batch.


class Block(NamedTuple):
    """Consecutive rows of the input. Each row is the texts of the columns that are read."""

    number: int
    start: int  # The number of rows before it.
    rows: list[Sequence[str]]


class Outcome(NamedTuple):
    """One row's new cells, and the notes that are counted for the job's last lines."""

    cells: list[Cell]
    notes: list[str]


class Work(ABC):
    """Computes the new cells of rows. It loads its model on first use, in whichever process.

    Attributes:
        doing: The label of the progress bar.
        block_rows: The most rows in a block. A kill costs the two blocks that are under way.
        takes_gpu: Whether a worker should get a GPU if there is one.
        reads_a_pipe: Whether it reads something beside its rows that can be read only once.
    """

    doing: str
    block_rows: int
    takes_gpu: bool
    reads_a_pipe = False

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Returns all that can change a result, as JSON values under names that a user knows."""

    @abstractmethod
    def memory(self) -> int:
        """Estimates the bytes that a process needs for the work."""

    @abstractmethod
    def in_blocks(self, blocks: Iterable[Block]) -> Iterator[list[Outcome]]:
        """Yields each block's outcomes in order. They depend on that block alone."""

    @abstractmethod
    def streamed(self, rows: Iterable[Sequence[str]]) -> Iterator[Outcome]:
        """Yields the outcomes of rows that come from a pipe or go to one."""

    @abstractmethod
    def reported(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        """Passes all outcomes on, and then says what their notes add up to."""


def memory_for(weights: Iterable[Path]) -> int:
    """Estimates the memory of a process that loads these files, of which it may hold two copies."""
    return _BARE_BYTES + 2 * sum(map(file_size, weights))


def blocks_of(rows: Iterable[Sequence[str]], size: int) -> Iterator[Block]:
    start = 0
    for number, chunk in enumerate(chunks(rows, size, lambda row: sum(map(len, row)))):
        yield Block(number, start, chunk)
        start += len(chunk)
