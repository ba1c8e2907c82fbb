"""Reads `featurizer.json`. This module imports no TensorFlow."""

from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import FEATURIZER, read_versioned
from tfrecords_tools.features import migrations

FORMAT_VERSION = 2
FEATURIZER_JSON = f"{FEATURIZER}/featurizer.json"


def read_featurizer(folder: Path) -> dict[str, Any]:
    """Returns the description of the featurizer in a data_dir or a model_dir."""
    if not (folder / FEATURIZER_JSON).is_file():
        raise InputError(f"{folder} is no data_dir or model_dir: it has no {FEATURIZER_JSON}")
    return read_versioned(folder / FEATURIZER_JSON, FEATURIZER, FORMAT_VERSION, migrations.STEPS)


def without_annotator(description: dict[str, Any]) -> dict[str, Any]:
    added = "classes", "parses", "functions"
    return {name: part for name, part in description.items() if name not in added}


def is_taught(description: dict[str, Any]) -> bool:
    return len(description["classes"]["tags"]) > 1
