"""Maps each model's name to its class."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import keras
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfsum.layers.public import register
from tfsum.models import headline
from tfsum.models.families import FAMILIES
from tfsum.models.transformer import Transformer
from tfsum.models.umst import Umst
from tfsum.settings.model import ModelSettings
from tfsum.settings.registry import registered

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


def class_of(settings: ModelSettings) -> type[Transformer]:
    if not settings.registered:
        return CLASSES[settings.model]
    found = registered(settings.registered).model_class
    if found.kind != settings.model:
        raise InputError(
            f"the model {settings.registered} was trained as a subclass of "
            f"{CLASSES[settings.model].__name__}, and is now one of {CLASSES[found.kind].__name__}"
        )
    return found


def build_model(
    settings: ModelSettings,
    sizes: Mapping[str, int],
    precision: str = "float32",
    loaded: Callable[[Transformer], Iterable[keras.Variable]] = lambda _: (),
) -> Transformer:
    """Builds a model. The caller must assign the weights that `loaded` lists."""
    if settings.registered:
        return _build_registered(settings, sizes, precision)
    with keras.StatelessScope():  # Weights get their first values as the block ends.
        model = class_of(settings)(settings, sizes, dtype=precision)
        for weight in loaded(model):
            weight._initializer = _unwritten
    return model


def _build_registered(
    settings: ModelSettings, sizes: Mapping[str, int], precision: str
) -> Transformer:
    """Builds a user's model in this precision, and runs it once to build all its layers."""
    own = registered(settings.name).defaults | settings.own
    earlier = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision)
    try:
        model = class_of(settings)(dataclasses.replace(settings, own=own), sizes)
        batch = dict.fromkeys(["source", "target", *model.features], tf.ones([1, 1], tf.int32))
        model.predictions(batch)
    finally:
        keras.config.set_dtype_policy(earlier)
    if model.losses:
        raise InputError(
            f"the model {settings.name} has regularizers or added losses, which training would "
            "leave out: remove them, or use --weight_decay"
        )
    return model


def _unwritten(shape: Any, dtype: str) -> tf.Tensor:
    return tf.raw_ops.Empty(shape=shape, dtype=dtype)
