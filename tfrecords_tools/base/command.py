"""Runs a command as a process, with a quiet start and with user errors free of tracebacks."""

import atexit
import contextlib
import ctypes
import gc
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

from tfrecords_tools.base.errors import InputError, on_one_line, say

# The wait before a lost signal is sent again. `_repeat_lost_signal` must have returned by then,
# because an exception raised inside it would be lost too.
_RETRY_SECONDS = 0.05
_SET_MIN_LOG_LEVEL = "_ZN4absl12lts_2025012714SetMinLogLevelENS0_18LogSeverityAtLeastE"


def set_up_tensorflow() -> None:
    """Sets the environment variables that TensorFlow reads at import, unless they are set."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow turns oneDNN on only for some processors. Without it, attention's batched products
    # are slow, and each large tensor gets fresh pages from the system.
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # Otherwise the first process takes all of a GPU's memory, and leaves none for a second.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def quiet_tensorflow() -> None:
    """Imports TensorFlow, and holds all of its C++ log to `TF_CPP_MIN_LOG_LEVEL`.

    The lines on a GPU and on XLA go through Abseil, which ignores that variable, and whose own
    `SetMinLogLevel` has no Python binding. A build without that symbol just prints them.
    """
    import tensorflow as tf

    with contextlib.suppress(OSError, AttributeError, ValueError):
        library = ctypes.CDLL(f"{tf.sysconfig.get_lib()}/libtensorflow_framework.so.2")
        library[_SET_MIN_LOG_LEVEL](int(os.environ.get("TF_CPP_MIN_LOG_LEVEL", "0")))


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For a block that makes many lasting objects, among which Python would look for garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def run(main: Callable[[Sequence[str]], None]) -> None:
    """Calls a command's `main` with the process's arguments, and turns errors into exit codes."""
    set_up_tensorflow()
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Importing TensorFlow makes a million objects that live to the end. Looking for garbage among
    # them would cost two seconds, most of it as Python exits.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    is_quiet = os.environ["TF_CPP_MIN_LOG_LEVEL"] == "3"
    if is_quiet:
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
        # TensorFlow raises its own errors in place of OSError, as for a full disk or a bucket.
        tf = sys.modules.get("tensorflow")
        if not (is_quiet and tf and isinstance(error, tf.errors.OpError)):
            raise
        sys.exit(f"error: {on_one_line(error)} (TF_CPP_MIN_LOG_LEVEL=0 shows the traceback)")


def _repeat_lost_signal(lost: "sys.UnraisableHookArgs") -> None:
    """Sends SIGTERM or SIGINT again if Python has dropped the exception that the signal raised.

    Python ignores an exception in a destructor or a weak reference's callback, and goes on. The
    signal is sent again once that callback is over.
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
    """Raised when the process receives SIGTERM."""


def _terminate(number: int, _: object) -> None:
    """Exits by an exception, so half-written outputs are cleaned up. A second SIGTERM kills."""
    signal.signal(number, signal.SIG_DFL)
    raise _Terminated(128 + number)
