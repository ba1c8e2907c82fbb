"""The models that users have written, and their settings. This module imports no TensorFlow."""

import dataclasses
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple, TypeVar

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Given, Settings, setting
from tfsum.settings.model import MODELS, OWN_SETTINGS, ModelSettings

Class = TypeVar("Class", bound=type)


class Registered(NamedTuple):
    """A model's class, and the default of each setting of its own."""

    model_class: Any
    defaults: dict[str, Any]


_REGISTERED: dict[str, Registered] = {}


def register_model(name: str, **settings: bool | int | float | str) -> Callable[[Class], Class]:
    """Marks a subclass of `tfsum.models.Transformer` as the model that `--model=NAME` trains.

    Args:
        name: The model's name, which its model_dir records.
        **settings: The default of each setting of its own. Each becomes a flag and a keyword of
            that type, and the model reads it from `self.settings.own`.

    Example:
        >>> @tfsum.register_model("scaled", scale=2.0)
        ... class Scaled(tfsum.models.Transformer):
        ...     def encode(self, batch, layout, training=False):
        ...         return super().encode(batch, layout, training) * self.settings.own["scale"]
    """
    if not isinstance(name, str) or name in (*MODELS, "t5", "bart"):
        raise InputError('register a model under a new name, as in @tfsum.register_model("gated")')
    for key, default in settings.items():
        if type(default) not in (bool, int, float, str):
            raise InputError(f"the default of {key} must be a bool, an int, a float or a str")

    def register(cls: Class) -> Class:
        if not hasattr(cls, "kind"):
            raise InputError(f"{cls.__name__} must be a subclass of tfsum.models.Transformer")
        fields = [(k, type(x), setting(x, f"A setting of {name}.")) for k, x in settings.items()]
        flags = dataclasses.make_dataclass(name, fields, bases=(Settings,), frozen=True)
        flags.__doc__ = f"The model {name}."
        _REGISTERED[name], OWN_SETTINGS[name] = Registered(cls, settings), flags
        return cls

    return register


def registered(name: str) -> Registered:
    if name not in _REGISTERED:
        raise InputError(
            f"the model {name} is not one of {', '.join([*MODELS, *_REGISTERED])}. If it is your "
            "own, give --plugin with its file, or import that in Python"
        )
    return _REGISTERED[name]


def foreign_settings(given: Container[str], name: str | None) -> dict[str, str]:
    """Returns each given setting that the model `name` lacks, with the model that has it."""
    ours = _REGISTERED[name].defaults if name in _REGISTERED else {}
    return {
        key: other
        for other, found in _REGISTERED.items()
        for key in found.defaults
        if key in given and key not in ours
    }


def model_fields(given: Given, earlier: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Returns the fields of `ModelSettings` that flags give, on top of any `earlier` ones.

    For a registered model, `model` is the built-in kind that it is derived from.
    """
    fields, earlier = given.given_of(ModelSettings), earlier or {}
    name = fields.get("model", earlier.get("registered"))
    found = None if name in (None, *MODELS, "t5", "bart") else registered(name)
    for key, other in foreign_settings(given.given, name).items():
        raise InputError(f"--{key} is a setting of {other}: give --model={other}, or leave it out")
    if not found:
        return fields | {"registered": None, "own": {}}
    kept = earlier["own"] if earlier.get("registered") == name else {}
    own = {key: given.given.get(key, kept.get(key, x)) for key, x in found.defaults.items()}
    return fields | {"model": found.model_class.kind, "registered": name, "own": own}


def scratch_settings(given: Given) -> ModelSettings:
    """Returns the settings of a model that starts from no other."""
    fields = model_fields(given)
    if fields["registered"] and fields["model"] not in MODELS:
        raise InputError(f"--model={fields['registered']} is a pretrained kind: give --pretrained")
    return ModelSettings(**fields)
