"""Frozen, checked settings. Each field is also a flag of the same name."""

import dataclasses
import math
import operator
from pathlib import Path
from typing import Any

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
            clears the group's earlier values.
    """
    return dataclasses.field(default=default, metadata={"description": description, **rules})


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
