"""Lets graphs share one trace of a function, which is made on its first use.

So a process pays only for the functions that it needs, and an export holds each one once.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context

from tfrecords_tools.base.command import collector_paused

# An inlined function would be optimized again in each place that calls it.
NOT_INLINED = {"_noinline": True}


class TracedOnce:
    """A function of nests of tensors, traced once for all sizes of them.

    Args:
        optimized: Whether Grappler rewrites its graph. That takes about as long as tracing, and
            gains nothing on strings. A search needs it to round its scores as an export does.

    Attributes:
        function: The `tf.function`. It has a graph for each structure of the arguments.
    """

    def __init__(self, function: Callable[..., Any], optimized: bool = False) -> None:
        self.function = tf.function(function, autograph=False, experimental_attributes=NOT_INLINED)
        self._optimized = optimized

    def __call__(self, *args: Any, **options: Any) -> Any:
        specs, named = tf.nest.map_structure(_of_any_size, (args, options))
        with collector_paused():
            graph = self.function.get_concrete_function(*specs, **named)
        with _grappler(self._optimized):
            return graph(*args, **options)


@contextlib.contextmanager
def _grappler(is_on: bool) -> Iterator[None]:
    """Applies to this thread's calls in the block. The public switch is the whole process's."""
    now = context.context()
    earlier = now.function_call_options
    config = tf.compat.v1.ConfigProto.FromString(earlier.config_proto_serialized)
    rewriting = config.graph_options.rewrite_options
    rewriting.disable_meta_optimizer |= not is_on
    rewriting.meta_optimizer_iterations = rewriting.ONE  # A second pass gains nothing.
    now.function_call_options = context.FunctionCallOptions(earlier.executor_type, config)
    try:
        yield
    finally:
        now.function_call_options = earlier


def _of_any_size(value: Any) -> Any:
    if isinstance(value, tf.RaggedTensor):
        return tf.RaggedTensorSpec([None] * value.shape.rank, value.dtype, value.ragged_rank)
    return tf.TensorSpec([None] * value.shape.rank, value.dtype) if tf.is_tensor(value) else value
