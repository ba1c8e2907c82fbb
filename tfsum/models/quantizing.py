"""Turns a loaded model's large weights into int8 or 16 bits, after which it can only be run."""

import collections
import re
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfsum.layers.int8 import Int8Matrix, Int8Rows, Int8Table, Slot, has_kernel
from tfsum.layers.projection import Projection
from tfsum.models.weights import named_projections, named_weights

# Rounding the inputs of these kernels, and of the output table, does nearly all the harm.
_HAS_OUTLIERS = re.compile("decoder_stack/.*/output_layer/")
_LAYER = re.compile(r"\w+_stack/layers/(\d+)/")


def check_int8_runs() -> None:
    if not has_kernel():
        raise InputError(
            "--quantization=int8 needs oneDNN, which this build of TensorFlow lacks: use the one "
            "for Linux on x86-64, or leave the flag out"
        )


def quantize(model: Any) -> None:
    """Quantizes the token tables and all projections but the pointer's."""

    def rounded(name: str, holder: Any) -> Mapping[str, Any]:
        if isinstance(holder, Projection):
            kernel = tf.reshape(holder.weight.value, [holder.inputs, -1])
            return Int8Matrix.rounded(tf.transpose(kernel), bool(_HAS_OUTLIERS.match(name)))
        rows = tf.convert_to_tensor(holder.table.value)
        if holder is model.embedding_softmax_layer:
            return Int8Table.rounded(rows, model.decoder_stack.last_normalization().gamma.value)
        return Int8Rows.rounded(rows)

    _install(model, rounded)


def arrays_of(model: Any, weights: Mapping[str, keras.Variable]) -> dict[str, np.ndarray]:
    """Returns all of a quantized model. `weights` are those it had before adapters were merged."""
    holders = _holders(model)
    arrays = {name: x.numpy() for name, x in weights.items() if name not in holders}
    for name, holder in holders.items():
        arrays |= {f"{name}:{part}": x.numpy() for part, x in holder.int8.variables.items()}
    return arrays


def take_arrays(
    model: Any, weights: Mapping[str, keras.Variable], arrays: dict[str, np.ndarray]
) -> None:
    """Makes a new model into the one that `arrays_of` was given, and empties `arrays`."""
    parts: dict[str, dict[str, np.ndarray]] = collections.defaultdict(dict)
    for key in list(arrays):
        name, _, part = key.partition(":")
        if part:
            parts[name][part] = arrays.pop(key)
        else:
            weights[name].assign(arrays.pop(key))
    _install(model, lambda name, _: parts.pop(name))


def _install(model: Any, arrays: Callable[[str, Any], Mapping[str, Any]]) -> None:
    depth = max(len(model.encoder_stack.layers), len(model.decoder_stack.layers))
    slots = [Slot.of(number, depth) for number in range(depth)]
    for name, holder in _holders(model).items():
        if isinstance(holder, Projection):
            slot = slots[int(layer[1])] if (layer := _LAYER.match(name)) else None
            holder.int8 = Int8Matrix(arrays(name, holder), bool(_HAS_OUTLIERS.match(name)), slot)
        else:
            kind = Int8Table if holder is model.embedding_softmax_layer else Int8Rows
            holder.int8 = kind(arrays(name, holder))
        _replace(_weight(holder), tf.zeros([0]))


def in_16_bits(model: Any) -> None:
    """Stores the large weights in the model's precision, which halves what each step reads."""
    for name, holder in _holders(model).items():
        if not name.startswith("length_embedding/"):
            weight = _weight(holder)
            _replace(weight, tf.cast(weight.value, model.compute_dtype))


def variables_of(model: Any) -> list[tf.Variable]:
    """Returns the variables that a model computes with, in whichever precision they are."""
    found = list(model.weights)
    for holder in filter(lambda holder: holder.int8, _holders(model).values()):
        found += holder.int8.variables.values()
        found += [holder.int8.slot.number] if isinstance(holder.int8, Int8Matrix) else []
    return list({id(x): x.value for x in found}.values())


def _holders(model: Any) -> dict[str, Any]:
    """Returns the projections and tables that have the large weights, by those weights' names."""
    names = {id(weight): name for name, weight in named_weights(model).items()}
    tables = {names[id(x.table)]: x for x in (model.embedding_softmax_layer, model.source_table())}
    projections = named_projections(model).items()
    return {name: x for name, x in projections if not name.startswith("pointer/")} | tables


def _weight(holder: Any) -> keras.Variable:
    return holder.weight if isinstance(holder, Projection) else holder.table


def _replace(weight: keras.Variable, value: tf.Tensor) -> None:
    """Gives a weight a value of another shape or type. Keras has no public way to do so."""
    weight._value, weight._dtype = tf.Variable(value, trainable=False), value.dtype.name
