"""Stable names for a model's variables. Checkpoints depend on them, so they must not change."""

from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.projection import Projection

TOKEN_TABLES = ("embedding_softmax_layer/table", "source_embedding/table")


def named_weights(model: keras.layers.Layer) -> dict[str, keras.Variable]:
    """Returns the model's weights, each named by the path of attributes that leads to it.

    An example is `encoder_stack/layers/0/0/layer/key`. Keras's own paths aren't stable: they depend
    on the order in which layers were made, and on what other layers the process made.

    A weight that Keras keeps in a private attribute, as `MultiHeadAttention` does, is numbered
    within the innermost layer that has a path.
    """
    weights, found = {id(weight): weight for weight in model.weights}, list(_walk(model, ""))
    named = {name: weights.pop(id(x)) for name, x in found if id(x) in weights}
    for path, layer in found[::-1] if weights else ():
        if isinstance(layer, keras.layers.Layer):
            rest = [weights.pop(id(x)) for x in layer.weights if id(x) in weights]
            named |= {f"{path}/{number}_{x.name}": x for number, x in enumerate(rest)}
    return named


def named_projections(model: keras.layers.Layer) -> dict[str, Projection]:
    """Returns the projections that the model's layers hold, by the names of their kernels."""
    names = {id(weight): name for name, weight in named_weights(model).items()}
    return {names[id(x.weight)]: x for _, x in _walk(model, "") if isinstance(x, Projection)}


def _walk(node: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(node, keras.Variable | Projection | keras.layers.Layer):
        yield path.lstrip("/"), node
    if isinstance(node, list | tuple | dict):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _walk(item, f"{path}/{key}")
    elif isinstance(node, keras.layers.Layer):
        names = [name for name in vars(node) if not name.startswith("_")]
        # Keras's own layers keep these behind properties.
        names += [name for name in ("kernel", "embeddings") if f"_{name}" in vars(node)]
        for name in names:
            yield from _walk(getattr(node, name), f"{path}/{name}")


def weight_values(model: keras.layers.Layer) -> dict[str, tf.Variable]:
    return {name: weight.value for name, weight in named_weights(model).items()}


def random_states(model: keras.layers.Layer) -> list[tf.Variable]:
    """Returns the states of the dropout seeds, which a checkpoint of the model would leave out."""
    weights = {id(weight) for weight in model.weights}
    return [variable.value for variable in model.variables if id(variable) not in weights]
