"""Tells whether a model is still the same, without loading it."""

import hashlib
from pathlib import Path

from tfrecords_tools.base.files import FEATURIZER
from tfsum.store.model_dir import CHECKPOINTS, FROZEN, JUDGE

_FOLDERS = (".", FEATURIZER, FROZEN, Path(JUDGE).parent.name, *CHECKPOINTS.values())
# A checkpoint's index has a checksum of each weight.
_TELLING = (".index", ".npz", "model.json", "calibration.json", "featurizer.json", "judge.json")


def stored_identity(model_dir: Path) -> str:
    folders = [folder for name in _FOLDERS if (folder := model_dir / name).is_dir()]
    files = [x for folder in folders for x in sorted(folder.iterdir()) if x.name.endswith(_TELLING)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def stored_weights(model_dir: Path) -> list[Path]:
    """Returns the files of one checkpoint, of any frozen weights and of any judge."""
    names = FROZEN, Path(JUDGE).parent.name, CHECKPOINTS["best"]
    return [
        x for name in names if (model_dir / name).is_dir() for x in (model_dir / name).iterdir()
    ]
