"""Lets the layers of a stack share one trace, which takes each layer's weights as arguments.

Tracing and optimizing a graph take time for each op, so a deep model starts as soon as a flat one.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record

from tfrecords_tools.text.tracing import NOT_INLINED
from tfsum.layers.compiling import is_compiling
from tfsum.layers.dropout import Dropout
from tfsum.layers.projection import Projection

Layer = Sequence[keras.layers.Layer]  # The blocks of one layer of a stack.


class SharedTraces:
    """Calls `function(layer, *tensors)`, which is traced once for all layers that are alike.

    A layer with a class of the user's is traced by itself, as it may differ in ways that don't
    show.
    """

    def __init__(self) -> None:
        self._graphs: dict[Any, Any] = {}

    def __call__(
        self, function: Callable[..., Any], layer: Layer, *tensors: Any, **options: bool
    ) -> Any:
        # XLA would take over twice as long to compile the gradient of a shared function.
        is_plain = tf.executing_eagerly() or (is_compiling() and could_possibly_record())
        parts = [] if is_plain else list(_parts(layer))
        if not parts or not all(type(x).__module__.startswith("tfsum.") for x in parts):
            return function(layer, *tensors, **options)
        projections = [part for part in parts if isinstance(part, Projection)]
        kernels = {id(x) for each in projections for x in (each.weight, each.bias)}
        weights = [x for block in layer for x in block.weights if id(x) not in kernels]
        weights += {id(x): x for each in projections for x in each.variables}.values()
        drops = [x for x in parts if isinstance(x, Dropout) and options.get("training") and x.rate]
        seeds = [each.seed_generator.state for each in drops]
        key = (
            (function, *options.items(), is_compiling(), could_possibly_record()),
            tuple(map(type, parts)),
            tuple(bool(each.adapter) for each in projections),
            tuple((tuple(x.shape), x.dtype, x.trainable) for x in [*weights, *seeds]),
        )
        if key not in self._graphs:  # Of two threads that get here at once, the first wins.
            first = functools.partial(function, layer, **options)
            call = functools.partial(_with_values, first, weights, seeds)
            # An update runs 5% faster inlined, which soon pays for optimizing each layer.
            attributes = {} if could_possibly_record() else NOT_INLINED
            graph = tf.function(call, autograph=False, experimental_attributes=attributes)
            self._graphs.setdefault(key, graph)
        # `value` would be cast to the caller's precision.
        values = [tf.convert_to_tensor(x._value) for x in [*weights, *seeds]]
        result, next_seeds = self._graphs[key](values, tensors)
        for seed, value in zip(seeds, next_seeds, strict=True):
            seed.assign(value)
        return result


def _with_values(
    function: Callable[..., Any],
    weights: list[keras.Variable],
    seeds: list[keras.Variable],
    values: list[tf.Tensor],
    tensors: Sequence[Any],
) -> tuple[Any, list[tf.Tensor]]:
    given = list(zip([*weights, *seeds], values, strict=True))
    if could_possibly_record():  # A function's gradient is otherwise computed for every argument.
        given = [(x, value if x.trainable else tf.stop_gradient(value)) for x, value in given]
    with keras.StatelessScope(given):
        return function(*tensors), [seed.value for seed in seeds]


def _parts(node: Any) -> Iterator[Any]:
    """Yields the Keras layers and the projections in a layer."""
    if isinstance(node, Projection | keras.layers.Layer):
        yield node
    if isinstance(node, keras.layers.Layer):
        node = [x for name, x in vars(node).items() if name[0] != "_" or name == "_drop"]
    for item in node if isinstance(node, list | tuple) else ():
        yield from _parts(item)
