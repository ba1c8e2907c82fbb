"""Maps each model's name to its class."""

from collections.abc import Mapping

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
    settings: ModelSettings, sizes: Mapping[str, int], precision: str = "float32"
) -> Transformer:
    return CLASSES[settings.model](settings, sizes, dtype=precision)
