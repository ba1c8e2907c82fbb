"""The registry of pretrained families. This module imports no TensorFlow."""

from collections.abc import Mapping
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import Snapshot
from tfsum.models.bart.family import BartFamily
from tfsum.models.family import Family
from tfsum.models.t5.family import T5Family
from tfsum.settings.model import ModelSettings

FAMILIES: dict[str, Family] = {"t5": T5Family(), "bart": BartFamily()}


def family_of(snapshot: Snapshot) -> Family:
    kind = snapshot.config.get("model_type")
    for family in FAMILIES.values():
        if kind in family.model_types:
            return family
    titles = ", or a ".join(family.title for family in FAMILIES.values())
    raise InputError(f"--pretrained={snapshot.name} has the architecture {kind}: name a {titles}")


def stored_settings(fields: Mapping[str, Any]) -> ModelSettings:
    """Rebuilds any model's settings from the dictionary that `dataclasses.asdict` made of them."""
    family = FAMILIES.get(fields["model"])
    return (family.settings_class if family else ModelSettings)(**fields)
