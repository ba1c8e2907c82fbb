"""Writes a summarizer as a SavedModel that takes raw strings."""

from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfrecords_tools.base.files import staged, write_json
from tfsum.inference.searches import DEMANDS
from tfsum.inference.summarizer import Summarizer
from tfsum.models.quantizing import variables_of
from tfsum.search.beam import Limits
from tfsum.serving import (
    CHECKS_SIGNATURE,
    DEFAULT_SIGNATURE,
    DESCRIPTION,
    FORMAT_VERSION,
    LIMITS_SIGNATURE,
    MOST,
    UNASKED,
    WARM_UP_REQUESTS,
    WARM_UP_TEXT,
)
from tfsum.settings.decoding import MOST_DIVERSITY
from tfsum.settings.demands import Demands

_MATRICES = ("summaries", "scores", "warnings", "confidence", "support", "evidence")


def _checked(asked: dict[str, tf.Tensor], own: dict[str, Any]) -> Limits:
    """Returns a request's search limits, with assertions that they are in range.

    A 0 stands for the export's own value. If the request sets only one of `min_length` and
    `max_length`, and the export's value for the other conflicts with it, the request's wins.
    """
    values = {name: tf.where(value == 0, own[name], value) for name, value in asked.items()}
    shortest, longest = values["min_length"], values["max_length"]
    clash = (longest > 0) & (shortest > longest)
    values["min_length"] = tf.where(clash & (asked["min_length"] == 0), longest, shortest)
    values["max_length"] = tf.where(clash & (asked["max_length"] == 0), shortest, longest)
    rules = {
        "min_length is above max_length": ~clash | (asked["min_length"] * asked["max_length"] == 0)
    }
    for name, value in asked.items():
        least, most = own["n_best"] if name == "beam_size" else 1, max(MOST[name], own[name])
        holds = (value == 0) | ((least <= value) & (value <= most))
        rules[f"{name} must be from {least} to {most}, or 0 for the export's own"] = holds
    with tf.control_dependencies([tf.Assert(holds, [text]) for text, holds in rules.items()]):
        return Limits(**{name: tf.identity(value) for name, value in values.items()})


def _demands(asked: Demands, own: Demands) -> Demands:
    """Merges a request's demands with the export's own.

    A negative number stands for the export's value, and phrases are added to the export's phrases.
    """

    def with_own(phrases: tf.Tensor, ours: str) -> tf.Tensor:
        return ours + ", " + phrases if ours else phrases

    diversity = tf.minimum(asked.diversity, MOST_DIVERSITY)
    return Demands(
        max_chars=tf.where(asked.max_chars < 0, own.max_chars, asked.max_chars),
        must_include=with_own(asked.must_include, own.must_include),
        never=with_own(asked.never, own.never),
        faithful=tf.where(asked.faithful < 0, own.faithful, asked.faithful > 0),
        diversity=tf.where(asked.diversity >= 0, diversity, own.diversity),
    )


def _not_empty(values: tf.Tensor) -> tf.Tensor:
    """Adds one blank or zero entry to an empty batch, since some ops refuse an empty one."""
    return tf.concat([values, tf.zeros([tf.maximum(1 - tf.size(values), 0)], values.dtype)], 0)


def _signatures(summarizer: Summarizer) -> dict[str, Any]:
    """Returns the signatures by name. All run one pipeline, whose stages are saved only once."""
    pipeline, own = summarizer.pipeline, vars(summarizer.decoding)
    own_demands = Demands.of(summarizer.decoding)
    texts = tf.TensorSpec([None], tf.string, "text")
    numbers = [tf.TensorSpec([], tf.int32, name) for name in Limits._fields]
    # `faithful` is an integer here, so that it can be negative to keep the export's own value.
    kinds = DEMANDS._replace(faithful=DEMANDS.max_chars)._asdict()
    each = [tf.TensorSpec([None], spec.dtype, name) for name, spec in kinds.items()]
    zero = tf.constant(0)  # Only a tensor becomes a default of the SignatureDef.

    def answer(text: tf.Tensor, asked: Any, limits: Any, checks: bool) -> dict[str, tf.Tensor]:
        demands = asked and Demands(*map(_not_empty, asked))
        limits = _checked(Limits(*limits)._asdict(), own | {"n_best": pipeline.pool_size})
        found = pipeline(_not_empty(text), demands, limits=limits, checks=checks)
        names = _MATRICES * (checks or own["n_best"] > 1)
        output = {"summary": found["summaries"][:, 0], "score": found["scores"][:, 0]}
        output |= {name: found[name] for name in names if name in found}
        output |= {"share_read": found["share_read"]} if checks else {}
        return {name: values[: tf.size(text)] for name, values in output.items()}

    @tf.function(input_signature=[texts, *numbers], autograph=False)
    def with_limits(
        text: tf.Tensor, beam_size: Any = zero, min_length: Any = zero, max_length: Any = zero
    ) -> dict[str, tf.Tensor]:
        demands = [tf.fill(tf.shape(text), x) for x in own_demands] if any(own_demands) else None
        return answer(text, demands, (beam_size, min_length, max_length), checks=False)

    @tf.function(input_signature=[texts, *each], autograph=False)
    def with_checks(text: tf.Tensor, *asked: tf.Tensor) -> dict[str, tf.Tensor]:
        demands = _demands(Demands(*asked), own_demands)
        return answer(text, demands, [tf.constant(0)] * len(numbers), checks=True)

    default = tf.function(lambda text: with_limits(text), input_signature=[texts], autograph=False)
    return {
        DEFAULT_SIGNATURE: default,
        LIMITS_SIGNATURE: with_limits,
        CHECKS_SIGNATURE: with_checks,
    }


def _write_warm_up(path: Path) -> None:
    """Writes the requests that TensorFlow Serving runs when it loads the model.

    `with_limits` is left out: under batching, its scalar inputs would keep the model from loading.
    """
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, others in ((DEFAULT_SIGNATURE, {}), (CHECKS_SIGNATURE, UNASKED)):
            record = PredictionLog()
            request = record.predict_log.request
            request.model_spec.signature_name = signature
            for name, value in {"text": WARM_UP_TEXT, **others}.items():
                request.inputs[name].CopyFrom(tf.make_tensor_proto([value]))
            writer.write(record.SerializeToString())


def export(summarizer: Summarizer, export_dir: Path) -> None:
    # Plain variables and tables are tracked, not Keras layers, so each weight is stored once.
    featurizer, model = summarizer.featurizer, summarizer.model
    root = tf.Module()
    root.weights = variables_of(model)
    root.resources = summarizer.pipeline.resources()
    with staged(export_dir) as folder:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, str(folder), _signatures(summarizer), options)
        write_json(
            folder / DESCRIPTION,
            {
                "format_version": FORMAT_VERSION,
                "model": model.settings.name,
                "max_source_length": featurizer.max_source_length,
                "decoding": vars(summarizer.decoding),
            },
        )
        _write_warm_up(folder / WARM_UP_REQUESTS)
