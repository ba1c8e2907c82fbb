"""Errors and messages for the person at the terminal."""

import sys

from tqdm import tqdm


class InputError(ValueError):
    """A file, folder or flag that can't work. Commands print it without a traceback."""


def say(message: str) -> None:
    """Writes a line to standard error, above any progress bar."""
    tqdm.write(message, file=sys.stderr)


def warn(message: str) -> None:
    say(f"warning: {message}")
