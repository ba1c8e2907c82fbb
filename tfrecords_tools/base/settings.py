"""Frozen, checked settings. Each field is also a flag and a keyword of the same name."""

import dataclasses
import math
import operator
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tfrecords_tools.base.errors import InputError

_BOUNDS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}


def setting(default: Any, description: str, **rules: Any) -> Any:
    """Declares a field of a `Settings` class.

    Args:
        default: The value without a flag, or `dataclasses.MISSING` for a required flag.
        description: The flag's help.
        **rules: The bounds `at_least`, `above`, `at_most` and `below`, the allowed `choices`, and
            a `group` name. A later flagfile, or the command line, that sets one flag of a group
            clears the group's earlier values. A flag with `joined_by` may be repeated: its values
            are joined by that separator, and an empty one clears them.
    """
    return dataclasses.field(default=default, metadata={"description": description, **rules})


def recorded(default_factory: Callable[[], Any]) -> Any:
    """Declares a field that follows from other flags, and is no flag itself."""
    return dataclasses.field(default_factory=default_factory, hash=False)


def flag_fields(cls: type["Settings"]) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(cls) if field.metadata]


def required(description: str) -> Any:
    return setting(dataclasses.MISSING, description)


def listed(text: str | None) -> list[str]:
    """Splits a comma-separated flag into its items, and drops empty ones."""
    return [item.strip() for item in (text or "").split(",") if item.strip()]


def listed_paths(text: str | None) -> list[Path]:
    return [Path(name).expanduser() for name in listed(text)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The base class of settings, which checks each field against its rules from `setting`."""

    @classmethod
    def extensions(cls) -> Sequence[type["Settings"]]:
        """Returns the further settings that plugins have added to these."""
        return ()

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, rules = getattr(self, field.name), field.metadata
            if value is None:
                continue
            got = f"--{field.name}={value}"
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"{got}: must be a finite number")
            if "choices" in rules and value not in rules["choices"]:
                raise InputError(f"{got}: must be one of {', '.join(rules['choices'])}")
            for rule, holds in _BOUNDS.items():
                if rule in rules and not holds(value, rules[rule]):
                    raise InputError(f"{got}: must be {rule.replace('_', ' ')} {rules[rule]}")


S = TypeVar("S", bound=Settings)


def extended(classes: Sequence[type[Settings]]) -> list[type[Settings]]:
    """Returns the classes, followed by those that plugins have added to them."""
    added = [extension for cls in classes for extension in cls.extensions()]
    taken = {field.name for cls in classes for field in flag_fields(cls)}
    for name in taken.intersection(field.name for cls in added for field in flag_fields(cls)):
        raise InputError(f"tfsum has a setting {name} already: give your own another name")
    return [*classes, *added]


def kinds_of(cls: type[Settings]) -> dict[str, type]:
    """Returns each field's type. Of a union such as `int | None`, that is the first member."""
    hints = typing.get_type_hints(cls)
    return {
        field.name: (typing.get_args(hints[field.name]) or [hints[field.name]])[0]
        for field in flag_fields(cls)
    }


class Given:
    """The values that a user gave for the fields of some settings classes.

    Unlike the settings themselves, it tells a value that was asked for from a default, and one that
    was typed, as a flag or a keyword, from one in a flagfile.
    """

    def __init__(self, classes: Sequence[type[Settings]]) -> None:
        self.given: dict[str, Any] = {}
        self._flagfiles: dict[str, Path | None] = {}
        self._fields = {field.name: field for cls in classes for field in flag_fields(cls)}

    def set(self, name: str, value: Any, flagfile: Path | None = None) -> None:
        """Overrides any earlier value, and clears those of its group that came from elsewhere."""
        group = self._fields[name].metadata.get("group")
        for other in list(self.given) if group else ():
            same_group = self._fields[other].metadata.get("group") == group
            if same_group and self._flagfiles[other] != flagfile:
                del self.given[other]
        separator = self._fields[name].metadata.get("joined_by")
        if separator and value and self.given.get(name):
            value = self.given[name] + separator + value
        self.given[name], self._flagfiles[name] = value, flagfile

    def update(self, later: "Given") -> None:
        for name, value in later.given.items():
            self.set(name, value, later._flagfiles[name])

    def settings(self, cls: type[S]) -> S:
        for field in flag_fields(cls):
            if field.default is dataclasses.MISSING and field.name not in self.given:
                raise InputError(f"--{field.name} is required. {field.metadata['description']}")
        return cls(**self.given_of(cls))

    def given_of(self, cls: type[Settings]) -> dict[str, Any]:
        names = {field.name for field in dataclasses.fields(cls)}
        return {name: value for name, value in self.given.items() if name in names}

    def was_typed(self, name: str) -> bool:
        """Returns whether a given value is a flag or a keyword, rather than from a flagfile."""
        return self._flagfiles[name] is None
