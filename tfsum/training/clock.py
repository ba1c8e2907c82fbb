"""Keeps a whole run, from preparing its data to its last save, within its time limit."""

import contextlib
import math
import time
from collections.abc import Iterator

from tfrecords_tools.base.errors import InputError

# Shares of the time limit. The prompt and the first and last validations fit in a third. It takes
# some 100 pairs to show that a gain of 5 ROUGE-L is beyond chance.
_PROMPT, _VALIDATION, _MEASURING, _ENDING = 0.03, 0.15, 0.34, 0.01


class Clock:
    """The seconds that a run has taken, counted from when the clock was made.

    Attributes:
        limit: The seconds that the run may take, or infinity.
        for_prompt: The seconds that choosing a pretrained model's prompt may take.
        for_validation: The seconds that one validation may take.
    """

    def __init__(self, minutes: float | None) -> None:
        self.limit = 60 * (minutes or math.inf)
        self.for_prompt, self.for_validation = _PROMPT * self.limit, _VALIDATION * self.limit
        self._origin, self._measured = time.monotonic(), 0.0

    def seconds(self) -> float:
        return time.monotonic() - self._origin

    def resume(self, earlier_seconds: float) -> None:
        self._origin -= earlier_seconds

    @contextlib.contextmanager
    def measuring(self) -> Iterator[None]:
        """Counts the block's time as spent on measuring the model instead of training it."""
        began = time.monotonic()
        yield
        self._measured += time.monotonic() - began

    def check_time_to_train(self, validation_seconds: float | None = None) -> None:
        """Ends a new run once getting ready has left it no time for updates."""
        if self.seconds() >= self.last_update(validation_seconds):
            raise InputError(
                f"--train_minutes={self.limit / 60:g} counts the whole run, and getting ready has "
                f"taken {self.seconds() / 60:.1f} already. Give the same command with more "
                f"minutes, such as {math.ceil(4 * self.seconds() / 60)}"
            )

    def has_time_to_validate(self, validation_seconds: float) -> bool:
        """Returns whether one more validation, and the last one, fit in their share of the run."""
        return self._measured + 2 * validation_seconds <= _MEASURING * self.limit

    def last_update(self, validation_seconds: float | None) -> float:
        """Returns the second at which updates must end, to leave time to validate and to save."""
        if self.limit == math.inf:
            return math.inf
        closing = (validation_seconds or self.for_validation) + _ENDING * self.limit
        return max(self.limit - closing, self.limit / 2)
