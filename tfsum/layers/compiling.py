"""Tells the few kernels that are tuned for a CPU that XLA will compile them.

Their tricks save passes over memory, which XLA's fusion saves anyway, so they then take their plain
form. Only kernels ask. A layer's logic is the same whether it is compiled or not.
"""

import contextvars
from collections.abc import Callable
from typing import Any

import tensorflow as tf

_IS_COMPILING = contextvars.ContextVar("is_compiling", default=False)


def is_compiling() -> bool:
    return _IS_COMPILING.get()


def compiled(function: Callable[..., Any]) -> Any:
    """Returns `function` as one XLA program, which is compiled for each shape of its arguments."""
    if is_compiling():
        return function

    def traced(*args: Any, **more: Any) -> Any:
        earlier = _IS_COMPILING.set(True)
        try:
            return function(*args, **more)
        finally:
            _IS_COMPILING.reset(earlier)

    return tf.function(traced, jit_compile=True, autograph=False)
