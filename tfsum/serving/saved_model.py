"""Writes a summarizer as a SavedModel that takes raw strings."""

from pathlib import Path

import tensorflow as tf

from tfrecords_tools.base.files import staged, write_json
from tfsum.decoding.summarizer import Summarizer
from tfsum.serving import DESCRIPTION, FORMAT_VERSION


def export(summarizer: Summarizer, export_dir: Path) -> None:
    """Writes the signature `serving_default`: `text` in, `summary` and `score` out."""

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")], autograph=False)
    def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
        output = summarizer.graph(text)
        best = {"summary": output["summaries"][:, 0], "score": output["scores"][:, 0]}
        if summarizer.decoding.n_best == 1:
            return best
        return {**best, "summaries": output["summaries"], "scores": output["scores"]}

    # Plain variables and tables are tracked, not Keras layers, so each weight is stored once.
    featurizer, model = summarizer.featurizer, summarizer.model
    root = tf.Module()
    annotator = featurizer.annotator.weights if summarizer.uses_annotator else ()
    root.weights = [weight.value for weight in (*model.weights, *annotator)]
    root.tables = featurizer.tables
    with staged(export_dir) as folder:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, str(folder), {"serving_default": serve}, options)
        write_json(
            folder / DESCRIPTION,
            {
                "format_version": FORMAT_VERSION,
                "model": model.settings.model,
                "max_source_length": featurizer.max_source_length,
                "decoding": vars(summarizer.decoding),
            },
        )
