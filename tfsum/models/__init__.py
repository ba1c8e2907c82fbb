"""The models to derive your own from. The modules below this package are private."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfsum.models.bart.model import Bart
    from tfsum.models.headline import Baseline, FreF2h, FreLm2h, FreLvt, FreLvtPaper
    from tfsum.models.t5.model import T5
    from tfsum.models.transformer import Transformer
    from tfsum.models.umst import Umst

__all__ = [
    "Transformer",
    "Baseline",
    "FreF2h",
    "FreLm2h",
    "FreLvt",
    "FreLvtPaper",
    "Umst",
    "T5",
    "Bart",
]


def __getattr__(name: str) -> Any:
    """Imports a model on first use, so that `--help` needs no TensorFlow."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    classes = importlib.import_module("tfsum.models.catalogue").CLASSES.values()
    return next(base for cls in classes for base in cls.__mro__ if base.__name__ == name)
