"""Finds a judge's model by its name, and keeps it in a model_dir."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.files import read_object, reading, staged, write_json
from tfrecords_tools.base.hub import SENTENCEPIECE, Snapshot
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.pieces import PieceVocabulary
from tfsum.models.catalogue import build_model
from tfsum.models.families import stored_settings
from tfsum.models.pretrained import load_pretrained
from tfsum.models.transformer import Transformer
from tfsum.models.weights import weight_values
from tfsum.settings.pretrained import Wording
from tfsum.store.model_dir import JUDGE

JudgeModel = tuple[Transformer, PieceVocabulary]

_WEIGHTS = "weights"


@contextlib.contextmanager
def _naming_the_flag() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("--pretrained=", "--judge=")) from error


def load_judge(name: str) -> JudgeModel:
    """Loads a judge from a folder, or by its name on the Hugging Face hub."""
    with _naming_the_flag():
        model, featurizer = load_pretrained(name, Wording())
    return _with_pieces(model, featurizer)


def _with_pieces(model: Transformer, featurizer: Featurizer) -> JudgeModel:
    assert featurizer.pieces, "a pretrained model always has pieces"
    return model, featurizer.pieces


def stored_record(model_dir: Path) -> dict[str, Any]:
    """Returns the `name` of a model's judge and, unless it is the writer's base, its `model`."""
    return read_object(model_dir / JUDGE) if (model_dir / JUDGE).exists() else {}


def is_same_model(name: str, snapshot: Snapshot) -> bool:
    with _naming_the_flag():
        return Snapshot.find(name).folder.resolve() == snapshot.folder.resolve()


def write_judge(model_dir: Path, name: str, is_shared: bool) -> None:
    """Stores a judge. One that `is_shared` is the writer's frozen weights, and needs no copy."""
    record: dict[str, Any] = {"name": name}
    with staged((model_dir / JUDGE).parent) as folder:
        folder.mkdir()
        if not is_shared:
            model, pieces = load_judge(name)
            record["model"] = dataclasses.asdict(model.settings)
            tf.train.Checkpoint(weights=weight_values(model)).write(str(folder / _WEIGHTS))
            (folder / SENTENCEPIECE).write_bytes(pieces.model)
        write_json(folder / Path(JUDGE).name, record)


def remove_judge(model_dir: Path) -> None:
    if (model_dir / JUDGE).exists():
        tf.io.gfile.rmtree(str((model_dir / JUDGE).parent))


def read_judge(model_dir: Path, writer: Transformer, featurizer: Featurizer) -> JudgeModel | None:
    """Returns the judge that a model_dir holds, if any. `writer` is that folder's own model."""
    record, folder = stored_record(model_dir), (model_dir / JUDGE).parent
    if "model" not in record:
        return _with_pieces(writer, featurizer) if record else None
    with reading(model_dir / JUDGE):
        model = build_model(stored_settings(record["model"]), {})
    try:
        checkpoint = tf.train.Checkpoint(weights=weight_values(model))
        checkpoint.read(str(folder / _WEIGHTS)).assert_consumed()
    except (tf.errors.OpError, ValueError, AssertionError, IndexError) as error:
        raise InputError(f"{folder} is damaged: {first_line(error)}") from error
    return model, PieceVocabulary((folder / SENTENCEPIECE).read_bytes())
