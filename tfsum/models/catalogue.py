"""Maps each model's name to its class."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.public import register
from tfsum.models import headline
from tfsum.models.families import FAMILIES
from tfsum.models.transformer import Transformer
from tfsum.models.umst import Umst
from tfsum.settings.model import ModelSettings

CLASSES: dict[str, type[Transformer]] = {
    "bpe": headline.Bpe,
    "baseline": headline.Baseline,
    "fre_f2h": headline.FreF2h,
    "fre_lm2h": headline.FreLm2h,
    "fre_lvt": headline.FreLvt,
    "fre_lvt_paper": headline.FreLvtPaper,
    "umst": Umst,
    "umst_rpr": Umst,
    **{name: family.model_class() for name, family in FAMILIES.items()},
}
for _kind in CLASSES.values():
    register(_kind)


def build_model(
    settings: ModelSettings,
    sizes: Mapping[str, int],
    precision: str = "float32",
    loaded: Callable[[Transformer], Iterable[keras.Variable]] = lambda _: (),
) -> Transformer:
    """Builds a model. The weights that `loaded` lists get no values: the caller assigns them."""
    with keras.StatelessScope() as scope:  # Weights get their first values as the block ends.
        model = CLASSES[settings.model](settings, sizes, dtype=precision)
        for weight in loaded(model):
            weight._initializer = _unwritten
    for weight in model.weights:
        if (assigned := scope.get_current_value(weight)) is not None:
            weight.assign(assigned)
    return model


def _unwritten(shape: Any, dtype: str) -> tf.Tensor:
    return tf.raw_ops.Empty(shape=shape, dtype=dtype)
