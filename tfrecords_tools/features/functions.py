"""Computes the word features that are the user's functions, and notices if one has changed."""

import inspect
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfrecords_tools.base.errors import InputError, graph_cause
from tfrecords_tools.base.files import json_digest
from tfrecords_tools.corpus.parses import LABEL_PREFIX
from tfrecords_tools.features.registry import registered

_SAMPLED_WORDS = 2000


def computed(label: str, words: tf.RaggedTensor) -> tf.RaggedTensor:
    """Returns a feature's value for each of the words [B, (words)], counted from 1."""
    function, count = registered(label)
    values = tf.cast(function(words).flat_values, tf.int32)
    rule = f"the feature {label.removeprefix(LABEL_PREFIX)} must be from 0 to {count - 1}"
    with tf.control_dependencies(
        [tf.Assert(tf.reduce_all((values >= 0) & (values < count)), [rule])]
    ):
        return tf.RaggedTensor.from_row_splits(values + 1, words.row_splits)


def described(label: str, vocabulary: Sequence[str]) -> dict[str, Any]:
    """Returns a feature's number of `values`, and a `digest` of them for frequent words."""
    count, words = registered(label).values, vocabulary[:_SAMPLED_WORDS]
    sample = tf.ragged.constant([words, [word.title() for word in words]])
    try:
        values = tf.function(computed, autograph=False)(label, sample).to_list()
    except Exception as error:  # It is the user's code, and may raise anything.
        raise InputError(
            f"the feature {label.removeprefix(LABEL_PREFIX)} must map a tf.RaggedTensor of words "
            f"to one of values from 0 to {count - 1}, in TensorFlow ops ({graph_cause(error)})"
        ) from error
    return {"values": count, "digest": json_digest(values)}


def check_unchanged(label: str, vocabulary: Sequence[str], stored: dict[str, Any]) -> None:
    if described(label, vocabulary) != stored:
        raise InputError(
            f"the feature {label.removeprefix(LABEL_PREFIX)} has changed since the data was "
            "prepared: undo the change, or prepare and train in new folders"
        )


def tables_of(label: str) -> list[Any]:
    """Returns the lookup tables that a feature's function names, for a SavedModel to track."""
    named = inspect.getclosurevars(registered(label).function)
    values = [*named.nonlocals.values(), *named.globals.values()]
    return [x for x in values if isinstance(x, tf.saved_model.experimental.TrackableResource)]
