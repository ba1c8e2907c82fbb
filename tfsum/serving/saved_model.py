"""Writes a summarizer as a SavedModel that takes raw strings."""

from pathlib import Path
from typing import Any

import tensorflow as tf

from tfrecords_tools.base.files import staged, write_json
from tfsum.decoding.search import Limits
from tfsum.decoding.summarizer import CHECKED_OUTPUTS, Summarizer
from tfsum.serving import (
    CHECKS_SIGNATURE,
    DEFAULT_SIGNATURE,
    DESCRIPTION,
    FORMAT_VERSION,
    LIMITS_SIGNATURE,
    MOST,
)


def _checked(asked: dict[str, tf.Tensor], own: dict[str, Any]) -> Limits:
    """0 stands for the export's own value, which gives way to the other length if that is asked."""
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


def _signatures(summarizer: Summarizer) -> dict[str, Any]:
    """All call one graph, which the file holds once."""
    own = vars(summarizer.decoding)
    texts = tf.TensorSpec([None], tf.string, "text")
    numbers = [tf.TensorSpec([], tf.int32, name) for name in Limits._fields]
    zero = tf.constant(0)  # Only a tensor becomes a default of the SignatureDef.

    @tf.function(input_signature=[texts, *numbers], autograph=False)
    def decode(text: tf.Tensor, *limits: tf.Tensor) -> dict[str, tf.Tensor]:
        return summarizer.graph(text, limits=_checked(Limits(*limits)._asdict(), own))

    def answer(output: dict[str, tf.Tensor], with_all: bool) -> dict[str, tf.Tensor]:
        best = {"summary": output["summaries"][:, 0], "score": output["scores"][:, 0]}
        return best | {name: output[name] for name in ("summaries", "scores") if with_all}

    @tf.function(input_signature=[texts, *numbers], autograph=False)
    def with_limits(
        text: tf.Tensor, beam_size: Any = zero, min_length: Any = zero, max_length: Any = zero
    ) -> dict[str, tf.Tensor]:
        return answer(decode(text, beam_size, min_length, max_length), own["n_best"] > 1)

    @tf.function(input_signature=[texts], autograph=False)
    def with_checks(text: tf.Tensor) -> dict[str, tf.Tensor]:
        output = decode(text, *(tf.constant(0) for _ in numbers))
        return answer(output, True) | summarizer.checks(text, *map(output.get, CHECKED_OUTPUTS))

    default = tf.function(lambda text: with_limits(text), input_signature=[texts], autograph=False)
    return {
        DEFAULT_SIGNATURE: default,
        LIMITS_SIGNATURE: with_limits,
        CHECKS_SIGNATURE: with_checks,
    }


def export(summarizer: Summarizer, export_dir: Path) -> None:
    # Plain variables and tables are tracked, not Keras layers, so each weight is stored once.
    featurizer, model = summarizer.featurizer, summarizer.model
    root = tf.Module()
    root.weights = [weight.value for weight in model.weights]
    root.resources = [*summarizer.tokenizer.resources(), *summarizer.checker.tables]
    with staged(export_dir) as folder:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, str(folder), _signatures(summarizer), options)
        write_json(
            folder / DESCRIPTION,
            {
                "format_version": FORMAT_VERSION,
                "model": model.settings.model,
                "max_source_length": featurizer.max_source_length,
                "decoding": vars(summarizer.decoding),
            },
        )
