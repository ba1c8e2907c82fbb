"""Serializes and parses records, each one pair as a `tf.train.Example`. See docs/data.md."""

from collections.abc import Sequence

import tensorflow as tf

from tfrecords_tools.features.featurizer import FEATURES, UNITS

TEXTS = ("source_text", "target_text")
LISTS = (*(f"{side}_{unit}" for side in ("source", "target") for unit in UNITS), *FEATURES)


def _message(kind: str, **fields: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
    """Serializes B protocol buffers. A field is [B] values, or [B, (values)] if it repeats."""
    sizes, values = [], []
    for value in fields.values():
        is_ragged = isinstance(value, tf.RaggedTensor)
        sizes.append(value.row_lengths() if is_ragged else tf.ones_like(value, tf.int64))
        values.append(value.to_tensor() if is_ragged else value[:, None])
    sizes = tf.cast(tf.stack(sizes, axis=1), tf.int32)
    return tf.io.encode_proto(sizes, values, list(fields), f"tensorflow.{kind}")


def serialize(batch: dict[str, tf.Tensor | tf.RaggedTensor]) -> tf.Tensor:
    """Serializes a batch inside the graph, where it runs on every core."""
    entries = []
    for name in batch:
        if name in TEXTS:
            feature = _message("Feature", bytes_list=_message("BytesList", value=batch[name]))
        else:
            values = _message("Int64List", value=tf.cast(batch[name], tf.int64))
            feature = _message("Feature", int64_list=values)
        key = tf.fill(tf.shape(feature), name)
        entries.append(_message("Features.FeatureEntry", key=key, value=feature))
    features = _message("Features", feature=tf.RaggedTensor.from_tensor(tf.stack(entries, axis=1)))
    return _message("Example", features=features)


def parse(record: tf.Tensor, names: Sequence[str]) -> dict[str, tf.Tensor]:
    """Parses the named features of one record, lists as int32."""
    text = tf.io.FixedLenFeature([], tf.string)
    ids = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)
    parsed = tf.io.parse_single_example(record, {n: text if n in TEXTS else ids for n in names})
    return {n: parsed[n] if n in TEXTS else tf.cast(parsed[n], tf.int32) for n in names}


def parse_lists(records: tf.Tensor, names: Sequence[str]) -> dict[str, tf.RaggedTensor]:
    """Parses the named lists of many records at once, each as int32 [records, (length)]."""
    parsed = tf.io.parse_example(records, dict.fromkeys(names, tf.io.RaggedFeature(tf.int64)))
    return {name: tf.cast(values, tf.int32) for name, values in parsed.items()}
