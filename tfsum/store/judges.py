"""Loads a judge's model, and keeps it in a model_dir."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from tfrecords_tools.base.files import file_digest, reading, staged, write_json
from tfrecords_tools.base.piece_files import PieceFile
from tfrecords_tools.base.remote import remove_folder
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.piece_kinds import vocabulary_of
from tfrecords_tools.features.pieces import PieceVocabulary
from tfsum.models.families import stored_settings
from tfsum.models.judges import find_judge, naming_the_flag
from tfsum.models.loading import PLAIN, Loader
from tfsum.models.pretrained import load_pretrained
from tfsum.models.transformer import Transformer
from tfsum.settings.decoding import SavedWeights
from tfsum.settings.pretrained import Prompt
from tfsum.store.checkpoints import load_model, read_weights, write_weights
from tfsum.store.model_dir import JUDGE, stored_judge

JudgeModel = tuple[Transformer, PieceVocabulary]

_WEIGHTS = "weights"


def load_judge(
    name: str,
    model_dir: Path | None = None,
    writer: tuple[Transformer, Featurizer] | None = None,
    load: Loader = PLAIN,
) -> JudgeModel:
    """Loads the named judge: from `model_dir` if that holds it, else from its folder or the hub.

    `writer` is a model that is in memory already: that of `model_dir`, or else a pretrained one as
    it is. It serves as the judge too, if it has the judge's weights.
    """
    stored = stored_judge(model_dir)
    if model_dir and stored.get("name") == name:
        if "model" in stored:
            return _own_copy(model_dir, stored["model"], load)
        saved = SavedWeights(model_dir=model_dir)
        model, featurizer = writer or (load_model(saved, load)[1], Featurizer.read(model_dir))
    elif writer and not model_dir and getattr(writer[0].settings, "pretrained", "") == name:
        find_judge(name)
        model, featurizer = writer
    else:
        with naming_the_flag():
            model, featurizer = load_pretrained(find_judge(name).name, Prompt(), load)
    assert featurizer.pieces, "a pretrained model always has pieces"
    return model, featurizer.pieces


def _own_copy(model_dir: Path, fields: dict[str, Any], load: Loader) -> JudgeModel:
    folder = (model_dir / JUDGE).parent
    with reading(model_dir / JUDGE):
        settings = stored_settings(fields)
    fill = functools.partial(read_weights, path=folder / _WEIGHTS)
    model = load(settings, {}, fill, lambda: file_digest(folder / f"{_WEIGHTS}.index"))
    return model, vocabulary_of(PieceFile.read(folder))


def write_judge(model_dir: Path, name: str, judge: JudgeModel | None) -> None:
    """Stores a judge. None stands for the writer's frozen weights, which need no second copy."""
    record: dict[str, Any] = {"name": name}
    with staged((model_dir / JUDGE).parent) as folder:
        folder.mkdir()
        if judge:
            model, pieces = judge
            record["model"] = dataclasses.asdict(model.settings)
            write_weights(model, folder / _WEIGHTS)
            pieces.file.write(folder)
        write_json(folder / Path(JUDGE).name, record)


def write_threshold(model_dir: Path, min_support: float) -> None:
    if stored := stored_judge(model_dir):
        write_json(model_dir / JUDGE, stored | {"min_support": min_support})


def remove_judge(model_dir: Path) -> None:
    if (model_dir / JUDGE).exists():
        remove_folder((model_dir / JUDGE).parent)
