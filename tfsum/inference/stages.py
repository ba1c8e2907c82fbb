"""Traces each step of the pipeline on its first use.

So a process pays only for the steps that it needs, and an export holds each one once.
"""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tfrecords_tools.features.featurizer import ANNOTATIONS_SPEC
from tfsum.search.beam import Limits

_OPTIONS = {"given": ANNOTATIONS_SPEC, "limits": Limits(*[tf.TensorSpec([], tf.int32)] * 3)}
_ONCE = {"_noinline": True}  # Otherwise it would be optimized again for each place that calls it.
_IS_EAGER = contextvars.ContextVar("is_eager", default=False)


@contextlib.contextmanager
def eager_if(is_eager: bool) -> Iterator[None]:
    """Makes the block's stages run without tracing, which is quicker for a few texts only."""
    earlier = _IS_EAGER.set(is_eager)
    try:
        yield
    finally:
        _IS_EAGER.reset(earlier)


class Stage:
    """A function whose inputs have the `specs`, and which may also take `given` and `limits`.

    Attributes:
        traced: A graph for each set of those optional inputs that it has been called with.
    """

    def __init__(self, function: Callable[..., Any], *specs: Any) -> None:
        self._function, self._specs = function, list(specs)
        self.traced: dict[tuple[str, ...], Any] = {}

    def __call__(self, *inputs: Any, **more: Any) -> Any:
        options = {name: value for name, value in more.items() if value is not None}
        if _IS_EAGER.get():
            return self._function(*inputs, **options)
        key = tuple(sorted(options))
        if key not in self.traced:  # Of two threads that get here at once, the first wins.
            signature = [self._specs, {name: _OPTIONS[name] for name in key}]
            # TensorFlow would take all stages' traces of one plain function for retracing.
            call = functools.partial(_call, self._function)
            new = tf.function(call, signature, autograph=False, experimental_attributes=_ONCE)
            self.traced.setdefault(key, new)
        return self.traced[key](list(inputs), options)


def _call(function: Callable[..., Any], inputs: list[Any], options: dict[str, Any]) -> Any:
    return function(*inputs, **options)
