"""Groups texts into batches that suit the device."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import tensorflow as tf

from tfrecords_tools.base.errors import InputError, first_line
from tfsum.models.interface import Model
from tfsum.settings.decoding import BATCH_SIZE, COMPILED_BATCH_SIZE

_BATCH_WORDS = 8192  # This limit bounds the memory in use.
_COMPILED_WORDS = 128  # For each text of a full batch.
_USUAL_DECODER = 12 * 768  # A decoder with more layers times width gets fewer words in a batch.

Item = TypeVar("Item")
Result = TypeVar("Result")


def sorted_batches(lengths: Sequence[int], size: int, compiled: bool = False) -> list[list[int]]:
    """Returns batches of indices into `lengths`, with texts of similar length together.

    Long texts make smaller batches. Uncompiled, there are two at least, which run at once.
    Compiled, a full one has a power of two of texts, which needs no filling up.
    """

    def most(length: int) -> float:
        if compiled:
            return min(size, 2 ** math.floor(math.log2(size * _COMPILED_WORDS / length)))
        return min(size, math.ceil(len(lengths) / 2), _BATCH_WORDS / length)

    batches: list[list[int]] = []
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not batches or len(batches[-1]) >= most(max(lengths[row], 1)):
            batches.append([])
        batches[-1].append(row)
    return batches


class Batching:
    """The batches of one model, which reads at most `most_words` of a text."""

    def __init__(self, model: Model, most_words: int) -> None:
        self._compiled, self._most_words = model.decodes_compiled, most_words
        size = model.settings.decoder_layers * model.settings.hidden_size
        self._weight = max(size / _USUAL_DECODER, 1)
        self._fitting_words = math.inf  # Fewer than any batch had that ran out of memory.

    def size(self, asked: int | None) -> int:
        """Returns the most texts in a batch."""
        if asked is not None and asked < 1:
            raise InputError(f"batch_size must be at least 1, not {asked}")
        return asked or (COMPILED_BATCH_SIZE if self._compiled else BATCH_SIZE)

    def rough_words(self, text: str) -> int:
        """Estimates the words that the model reads, weighted by the memory that each one takes.

        It counts bytes, as some scripts have no spaces.
        """
        return int(min(len(text.encode(errors="replace")) // 6, self._most_words) * self._weight)

    def rows(self, texts: Sequence[str], size: int | None) -> list[list[int]]:
        """Returns the indices of each batch's texts."""
        return sorted_batches([*map(self.rough_words, texts)], self.size(size), self._compiled)

    def fitted(
        self, run: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item], longest: str
    ) -> list[Result]:
        """Runs a batch with this `longest` text, in halves if the device has too little memory."""
        words = len(items) * max(self.rough_words(longest), 1)
        if words <= self._fitting_words or len(items) == 1:
            try:
                return run(items)
            except tf.errors.ResourceExhaustedError as error:
                if len(items) == 1:
                    raise InputError(
                        f"out of memory for one text: lower --beam_size or --max_length, or use a "
                        f"smaller model ({first_line(error)})"
                    ) from error
                self._fitting_words = min(self._fitting_words, 0.75 * words)
        halves = items[: len(items) // 2], items[len(items) // 2 :]
        return [result for half in halves for result in self.fitted(run, half, longest)]
