"""The edge of every command: a quiet start, and errors without a traceback."""

import atexit
import gc
import io
import logging
import os
import re
import signal
import sys
import threading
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
_RETRY_SECONDS = 0.05  # Long enough for the hook to have returned, as an error in it is lost too.


def set_up_tensorflow() -> None:
    """Sets the variables that TensorFlow reads as it starts, unless the user has set them."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow turns oneDNN on only for some processors. Without it, attention's batched products
    # are slow, and each large tensor gets fresh pages from the system.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # Otherwise the first process takes all of a GPU's memory, and leaves none for a second.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def run(main: Callable[[Sequence[str]], None]) -> None:
    """Runs a command's `main` as the process."""
    set_up_tensorflow()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Importing TensorFlow makes a million objects that live to the end. Looking for garbage among
    # them would cost two seconds, most of it as Python exits.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3":
        logging.disable(logging.WARNING)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, _terminate)
    sys.unraisablehook = _repeat_lost_signal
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
        if not _is_storage_error(error):
            raise
        sys.exit(f"error: {_with_url(error)}")


def _is_storage_error(error: Exception) -> bool:
    """A bucket's failure may be any of TensorFlow's errors, and is known by its URL or protocol."""
    is_tensorflows = any(kind.__name__ == "OpError" for kind in type(error).__mro__)
    is_remote = is_tensorflows and bool(re.search(r"\w://|\b(HTTP|GCS|libcurl)\b", str(error)))
    return is_remote or type(error).__name__ in _STORAGE_ERRORS


def _with_url(error: Exception) -> str:
    """TensorFlow names a bucket's file only after the server's answer, on a later line."""
    cause, found = first_line(error), re.search(r"when [\w ]+ (\w+://\S+)", str(error))
    return f"{found[1]}: {cause}" if found and found[1] not in cause else cause


def _repeat_lost_signal(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception in a destructor or a weak reference's callback, and goes on.

    If SIGTERM or Ctrl-C raised that exception, the signal is sent again once the callback is over.
    """
    if isinstance(lost.exc_value, _Terminated):
        signal.signal(signal.SIGTERM, _terminate)
        number = signal.SIGTERM
    elif isinstance(lost.exc_value, KeyboardInterrupt):
        number = signal.SIGINT
    else:
        sys.__unraisablehook__(lost)
        return
    threading.Timer(_RETRY_SECONDS, os.kill, (os.getpid(), number)).start()


class _Terminated(SystemExit):
    """SIGTERM has come."""


def _terminate(number: int, _: object) -> None:
    """Exits by an exception, so that half-written outputs clean up. A second signal kills."""
    signal.signal(number, signal.SIG_DFL)
    raise _Terminated(128 + number)
