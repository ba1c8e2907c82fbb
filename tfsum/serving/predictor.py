"""Loads an export, and calls its signatures."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.files import read_versioned
from tfsum.serving import (
    CHECKS_SIGNATURE,
    DESCRIPTION,
    FORMAT_VERSION,
    LIMITS_SIGNATURE,
    MOST,
    UNASKED,
    WARM_UP_TEXT,
    exports_in,
    version_of,
)
from tfsum.settings.decoding import PHRASE_SETTINGS

Prediction = dict[str, Any]  # One text's outputs, by name.
Demanded = dict[str, Any]  # The inputs of `with_checks` that were given for one text.
Asked = dict[str, int] | None  # A request's search limits, or None if it calls `with_checks`.

_USUAL_LENGTH = 64  # The summary length to assume for an export that has no `max_length`.
_USUAL_PHRASE_CHARACTERS = 500
_USUAL_BYTES = 8000  # Choosing passages and checking take time in step with the whole text.


def _signature_defs(folder: Path) -> dict[str, Any]:
    """Returns the signatures in the JSON form of TensorFlow Serving's metadata route."""
    from google.protobuf.json_format import MessageToDict
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    (graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    return {
        name: MessageToDict(
            signature,
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
        )
        for name, signature in graph.signature_def.items()
    }


class Predictor:
    """A loaded export: the one in `export_dir`, or the newest if that is a folder of versions."""

    def __init__(self, export_dir: Path) -> None:
        found = exports_in(export_dir)
        if not (found and (found[-1] / DESCRIPTION).exists()):
            raise InputError(f"{export_dir} holds no export: python -m tfsum.export writes one")
        self.folder = folder = found[-1]
        described = read_versioned(folder / DESCRIPTION, "export", FORMAT_VERSION)
        self.version = version_of(folder)
        self.kept_bytes = 6 * described["max_source_length"]  # About how much of a text is read.
        self._decoding = described["decoding"]
        self.n_best = self._decoding.get("n_best", 1)

        import tensorflow as tf
        import tensorflow_text  # noqa: F401  Registers the tokenizer's ops.

        try:
            self._model = tf.saved_model.load(str(folder))
        except (tf.errors.OpError, OSError, ValueError, IndexError, RuntimeError) as error:
            raise InputError(f"{folder} is damaged: {first_line(error)}") from error
        self.signature_defs = _signature_defs(folder)
        self.has_checks = CHECKS_SIGNATURE in self._model.signatures

    def warm_up(self) -> None:
        """Calls each signature that the server uses, since its first call takes seconds."""
        self([WARM_UP_TEXT], {})
        if self.has_checks:
            self([WARM_UP_TEXT], None, [{"max_chars": 10}])

    def cost(self, texts: Sequence[bytes], limits: Asked, demands: Sequence[Demanded]) -> float:
        """Estimates the cost of a request's costliest text, where a usual text and search is 1."""
        return self._search_cost(limits, demands) + max(map(len, texts)) // _USUAL_BYTES

    def _search_cost(self, limits: Asked, demands: Sequence[Demanded]) -> float:
        if limits is None:
            phrases = max(
                sum(len(one.get(name, "")) for name in PHRASE_SETTINGS) for one in demands
            )
            return max(1, phrases / _USUAL_PHRASE_CHARACTERS)
        beam, length = self._decoding["beam_size"], self._decoding["max_length"] or _USUAL_LENGTH
        asked_length = max(limits.get("max_length") or length, limits.get("min_length", 0))
        return max(1, (limits.get("beam_size") or beam) / beam * asked_length / length)

    def outputs(self, limits: Asked) -> list[str]:
        return sorted(self._signature(limits).structured_outputs)

    def _signature(self, limits: Asked) -> Any:
        if limits is None and not self.has_checks:
            raise InputError(f"this export has no {CHECKS_SIGNATURE}: export its model again")
        return self._model.signatures[CHECKS_SIGNATURE if limits is None else LIMITS_SIGNATURE]

    def __call__(
        self, texts: Sequence[bytes], limits: Asked, demands: Sequence[Demanded] = ()
    ) -> list[Prediction]:
        import tensorflow as tf

        from tfsum.checking.rows import as_rows

        if limits is None:
            each = demands or [{}] * len(texts)
            inputs = {
                name: tf.constant([type(unasked)(one.get(name, unasked)) for one in each])
                for name, unasked in UNASKED.items()
            }
        else:
            inputs = {name: tf.constant(limits.get(name, 0)) for name in MOST}
        try:
            found = self._signature(limits)(text=tf.constant(texts), **inputs)
        except tf.errors.InvalidArgumentError as error:
            if refusal := re.search(r"assertion failed: \[(.*?)\]", error.message):
                raise InputError(refusal[1]) from error
            raise
        return as_rows(dict(sorted(found.items())))
