"""Turns a loaded model's large weights into int8, after which it can only be run."""

import re
from typing import Any

import keras
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfsum.layers.embedding import EmbeddingSharedWeights
from tfsum.layers.int8 import Int8Matrix, Int8Rows, Int8Table, has_kernel
from tfsum.models.weights import named_projections

# Rounding the inputs of these kernels, and of the output table, does nearly all the harm.
_HAS_OUTLIERS = re.compile("decoder_stack/.*/output_layer/")


def check_int8_runs() -> None:
    if not has_kernel():
        raise InputError(
            "--quantization=int8 needs oneDNN, which this build of TensorFlow lacks: use the one "
            "for Linux on x86-64, or leave the flag out"
        )


def quantize(model: Any) -> None:
    """Quantizes the token tables and all projections but the pointer's, if it hasn't yet."""
    output = model.embedding_softmax_layer
    if output.int8:
        return
    for name, projection in named_projections(model).items():
        if not name.startswith("pointer/"):
            kernel = tf.reshape(projection.weight.value, [projection.inputs, -1])
            projection.int8 = Int8Matrix(tf.transpose(kernel), bool(_HAS_OUTLIERS.match(name)))
            _release(projection.weight)
    gains = model.decoder_stack.last_normalization().gamma.value
    for table in _tables(model):
        rows = tf.convert_to_tensor(table.table.value)
        table.int8 = Int8Table(rows, gains) if table is output else Int8Rows(rows)
        _release(table.table)


def variables_of(model: Any) -> list[tf.Variable]:
    """Returns the variables that a model computes with, in whichever precision they are."""
    holders: list[Any] = [*named_projections(model).values(), *_tables(model)]
    quantized = (x for holder in holders if holder.int8 for x in holder.int8.variables)
    return [*(weight.value for weight in model.weights), *quantized]


def _tables(model: Any) -> list[EmbeddingSharedWeights]:
    return list(dict.fromkeys([model.embedding_softmax_layer, model.source_table()]))


def _release(weight: keras.Variable) -> None:
    """Frees a weight's memory. Keras has no public way to do so."""
    weight._value = tf.Variable(tf.zeros([0]), trainable=False)
