"""Keeps the int8 weights of the models that were used last, in the user's cache folder."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import safetensors.numpy

from tfrecords_tools.base.errors import first_line, warn
from tfrecords_tools.base.files import json_digest, staged

_VERSION = 1  # Raise it whenever the same weights would be quantized in another way.
_KEPT_MODELS = 4


def _path(identity: Any) -> Path:
    folder = Path(os.environ.get("TFSUM_CACHE_DIR") or platformdirs.user_cache_dir("tfsum"))
    return folder / "int8" / f"{json_digest(_VERSION, identity)}.safetensors"


def read(identity: Any) -> dict[str, np.ndarray]:
    """Returns a model's arrays, or none if they are missing or damaged."""
    try:
        arrays = safetensors.numpy.load_file(path := _path(identity))
        path.touch()
    except (OSError, safetensors.SafetensorError):
        return {}
    return arrays


def write(identity: Any, arrays: dict[str, np.ndarray]) -> None:
    path = _path(identity)
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with staged(path) as new:
            safetensors.numpy.save_file(arrays, new)
        kept = sorted(path.parent.glob("[!.]*.safetensors"), key=os.path.getmtime)
        for old in kept[:-_KEPT_MODELS]:
            old.unlink(missing_ok=True)
    except (OSError, safetensors.SafetensorError) as error:
        warn(
            f"the int8 weights can't be kept in {path.parent} ({first_line(error)}), so each start "
            "makes them again: set TFSUM_CACHE_DIR to another folder"
        )
