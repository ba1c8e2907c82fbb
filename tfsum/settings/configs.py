"""Finds and reads the flagfiles that ship with tfsum."""

from pathlib import Path
from typing import NamedTuple

from tfrecords_tools.base.flags import Flags
from tfrecords_tools.preparation.settings import Preparation
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training

_PACKAGE = Path(__file__).parent.parent
# The configs folder is inside the package once it is installed, and beside it in a checkout.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class Size(NamedTuple):
    """The model and training settings of a shipped flagfile, such as `configs/small.flags`."""

    name: str
    model: ModelSettings
    training: Training

    @classmethod
    def named(cls, name: str) -> "Size":
        classes = [ModelSettings, Training, Decoding, Preparation]
        flags = Flags([f"--flagfile=configs/{name}.flags"], "tfsum", None, classes, CONFIGS)
        return cls(name, flags.settings(ModelSettings), flags.settings(Training))
