"""The edge of every command: a quiet start, and errors without a traceback."""

import io
import logging
import os
import signal
import sys
from collections.abc import Callable, Sequence

from tfrecords_tools.base.errors import InputError, first_line, say

# What TensorFlow raises in place of OSError: for a full disk, a missing file, an unknown URL.
_STORAGE_ERRORS = (
    "ResourceExhaustedError",
    "NotFoundError",
    "PermissionDeniedError",
    "UnimplementedError",
    "UnauthenticatedError",
)


def run(main: Callable[[Sequence[str]], None]) -> None:
    """Runs a command's `main` as the process."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow turns oneDNN on only for some processors. Without it, attention's batched products
    # are slow, and each large tensor gets fresh pages from the system.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
        logging.disable(logging.WARNING)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, _terminate)
    try:
        main(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except InputError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"error: {cause}")
    except KeyboardInterrupt:
        say("interrupted")
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        if type(error).__name__ not in _STORAGE_ERRORS:
            raise
        sys.exit(f"error: {first_line(error)}")


def _terminate(number: int, _: object) -> None:
    """Exits by an exception, so that half-written outputs clean up. A second signal kills."""
    signal.signal(number, signal.SIG_DFL)
    sys.exit(128 + number)
