"""Errors and messages for the person at the terminal."""

import re
import sys

from tqdm import tqdm


class InputError(ValueError):
    """A file, folder or flag that can't work. Commands print it without a traceback."""


def first_line(error: BaseException) -> str:
    """Returns the first line of a library's error message, without TensorFlow's note of the op."""
    message = re.sub(r"\{\{.*?\}\} ?", "", str(getattr(error, "message", error)))
    return message.strip().split("\n")[0][:300]


def say(message: str) -> None:
    """Writes a line to standard error, above any progress bar."""
    tqdm.write(message, file=sys.stderr)


def warn(message: str) -> None:
    say(f"warning: {message}")
