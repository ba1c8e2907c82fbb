"""Errors and messages for the person at the terminal."""

import re
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar

from tqdm import tqdm

# Rewords each message that is written. During a call from Python, it names keywords for flags.
WORDING: ContextVar[Callable[[str], str]] = ContextVar("wording", default=str)
_NO_CAUSE = re.compile(r"\s+File |Graph execution error|Detected at node|<stack|\d+ root error")


class InputError(ValueError):
    """A file, folder or flag that can't work. Commands print it without a traceback."""


def library_message(error: BaseException) -> str:
    """Returns a library's error message, without TensorFlow's note of the op."""
    return re.sub(r"\{\{.*?\}\} ?", "", str(getattr(error, "message", error))).strip()


def first_line(error: BaseException) -> str:
    return library_message(error).split("\n")[0][:300]


def on_one_line(error: BaseException) -> str:
    """Returns a library's whole error message, for a cause that its first line doesn't give."""
    return " ".join(library_message(error).split())


def graph_cause(error: BaseException) -> str:
    """Returns the cause of an error in a graph, which follows the stack of the op that failed."""
    lines = library_message(error).split("\n")
    told = (line.strip() for line in lines if line.strip() and not _NO_CAUSE.match(line))
    return next(told, "no cause is given")[:300]


def say(message: str) -> None:
    """Writes a line to standard error, above any progress bar."""
    tqdm.write(WORDING.get()(message), file=sys.stderr)


def warn(message: str) -> None:
    say(f"warning: {message}")


def first_few(numbers: Sequence[int]) -> str:
    """Lists the first ten numbers for a message, and says whether there are more."""
    return ", ".join(map(str, numbers[:10])) + (" and more" if len(numbers) > 10 else "")
