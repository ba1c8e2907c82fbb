"""Warns of texts that were cut or can't be read, and of flawed outputs, even without checks."""

from collections.abc import Sequence
from typing import Any

from tfrecords_tools.base.errors import first_few, warn

_UNMET = "no summary was found that meets all constraints"
_UNREADABLE = "the model can't read many of the characters"
_UNFINISHED = "a limit of length broke the output off"
_CUT = "cut at this model's limit of "


def notes_of(result: Any, limit: str) -> list[str]:
    """Returns the notes on a `Result`, whose model cuts a text past `limit`."""
    notes = {_UNMET: result.unmet, _UNREADABLE: result.unreadable, _CUT + limit: result.cut}
    notes[_UNFINISHED] = result.unfinished[0]
    return [note for note, holds in notes.items() if holds]


class Notices:
    """Counts the notes on texts, which a user knows as `unit`s that are numbered from `first`."""

    def __init__(self, unit: str, first: int) -> None:
        self._unit, self._first, self._total = unit, first, 0
        self._numbers: dict[str, list[int]] = {}

    def count(self, notes: Sequence[str]) -> None:
        for note in notes:
            if note.startswith((_UNMET, _UNREADABLE, _UNFINISHED, _CUT)):
                self._numbers.setdefault(note, []).append(self._first + self._total)
        self._total += 1

    def report(self) -> None:
        for note, numbers in self._numbers.items():
            if note.startswith(_CUT):
                warn(f"{len(numbers):,} of {self._total:,} {self._unit}s were {note}")
            else:
                warn(f"for {len(numbers):,} {self._unit}(s), {note}: {first_few(numbers)}")
