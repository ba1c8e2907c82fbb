"""Translates between `T5Settings` and Hugging Face's `config.json`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import ml_dtypes  # noqa: F401  Lets NumPy read bfloat16.
import numpy as np
import safetensors

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import reading
from tfrecords_tools.base.hub import CONFIG, Snapshot
from tfsum.settings.pretrained import T5Settings

INPUT_TABLE, OUTPUT_TABLE = "shared.weight", "lm_head.weight"
# A file that stores tied embedding tables only once may use any of these names for the table.
_ALIASES = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", OUTPUT_TABLE)
_NAMES = {
    "hidden_size": "d_model",
    "filter_size": "d_ff",
    "num_heads": "num_heads",
    "encoder_layers": "num_layers",
    "decoder_layers": "num_decoder_layers",
    "table_rows": "vocab_size",
    "key_size": "d_kv",
    "buckets": "relative_attention_num_buckets",
    "max_distance": "relative_attention_max_distance",
    "epsilon": "layer_norm_epsilon",
}
_ACTIVATIONS = ("relu", "gated-gelu")


class Tensors:
    """A snapshot's weights, each read when it is asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._name = snapshot.name
        self._places: dict[str, tuple[Any, str]] = {}
        for path in snapshot.weight_files():
            with self._reporting(path), safetensors.safe_open(path, "numpy") as file:
                self._places.update({name: (path, name) for name in file.keys()})  # noqa: SIM118
        for name in filter(self._places.__contains__, _ALIASES):
            self._places.setdefault(INPUT_TABLE, self._places[name])

    def __contains__(self, name: str) -> bool:
        return name in self._places

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._places:
            raise InputError(f"--pretrained={self._name} is no whole T5: it has no {name}")
        path, stored = self._places[name]
        with self._reporting(path), safetensors.safe_open(path, "numpy") as file:
            return file.get_tensor(stored).astype(np.float32, copy=False)

    @contextlib.contextmanager
    def _reporting(self, path: Any) -> Iterator[None]:
        try:
            yield
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged, so get it again: {error}") from error


def scales_outputs(config: dict[str, Any]) -> bool:
    """Returns whether the decoder's output is divided by √d_model, as in the original T5."""
    default = config["model_type"] == "t5" and config.get("tie_word_embeddings", True)
    return bool(config.get("scale_decoder_outputs", default))


def read_config(snapshot: Snapshot) -> dict[str, Any]:
    """Fetches a pretrained model's weights, and returns the `T5Settings` fields that it fixes."""
    config = {name: value for name, value in snapshot.config.items() if value is not None}
    activation = config.get("feed_forward_proj", _ACTIVATIONS[config["model_type"] == "mt5"])
    if activation not in _ACTIVATIONS:
        raise InputError(
            f"--pretrained={snapshot.name} has the activation {activation}: name a T5 with "
            f"{' or '.join(_ACTIVATIONS)}"
        )
    tensors = Tensors(snapshot)
    is_tied = scales_outputs(config) and (
        OUTPUT_TABLE not in tensors or np.array_equal(tensors[OUTPUT_TABLE], tensors[INPUT_TABLE])
    )
    with reading(snapshot.folder / CONFIG):
        config.setdefault("num_decoder_layers", config["num_layers"])
        fields = {ours: config[theirs] for ours, theirs in _NAMES.items() if theirs in config}
        fields.update(gated=activation != "relu", tied=is_tied)
        return T5Settings(
            pretrained=snapshot.name, revision=snapshot.revision, **fields
        ).inherited()


def as_config(settings: T5Settings) -> dict[str, Any]:
    """Returns a `config.json` for the T5 class of `transformers`, which also runs mT5."""
    return {
        "architectures": ["T5ForConditionalGeneration"],
        "model_type": "t5",
        **{theirs: getattr(settings, ours) for ours, theirs in _NAMES.items()},
        "feed_forward_proj": _ACTIVATIONS[settings.gated],
        "tie_word_embeddings": settings.tied,
        "dropout_rate": settings.dropout,
        "is_encoder_decoder": True,
        "pad_token_id": 0,
        "decoder_start_token_id": 0,
        "eos_token_id": 1,
        "task_specific_params": {"summarization": {"prefix": f"{settings.prefix} ".lstrip()}},
    }
