"""Settings that are given as keywords in Python, and messages that name them so."""

import argparse
import contextlib
import difflib
import functools
import numbers
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import WORDING, InputError
from tfrecords_tools.base.flags import Flags, converter
from tfrecords_tools.base.plugins import Plugins, load_plugins
from tfrecords_tools.base.settings import Given, Settings, extended, flag_fields, kinds_of

_KINDS = {bool: "True or False", int: "a whole number", float: "a number", Path: "a path"}
_QUOTED = r"""(?<!\w)(?:'.*?'|".*?")(?!\w)"""
_FLAG = r"(?<![^\s(])--(?P<name>\w+)(?![\w/-]|\.\w)"  # A word of its own, and no part of a path.


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | os.PathLike)


def from_keywords(
    keywords: Mapping[str, Any], classes: Sequence[type[Settings]], configs: Path | None = None
) -> Given:
    """Returns the keywords' values, in their settings' types. One that is None is left out.

    The keyword `flagfile` names one flagfile or several, which the other keywords override.
    """
    values = {name: value for name, value in keywords.items() if value is not None}
    flagfiles = values.pop("flagfile", [])
    flagfiles = flagfiles if is_collection(flagfiles) else [flagfiles]
    paths = [_converted("flagfile", Path, flagfile) for flagfile in flagfiles]
    if "plugin" in values and Plugins in classes:
        load_plugins(Plugins(plugin=_converted("plugin", str, values["plugin"])).paths)
    given = Flags.from_files(paths, classes, configs)
    kinds = {name: kind for cls in extended(classes) for name, kind in kinds_of(cls).items()}
    for name, value in values.items():
        if name not in kinds:
            close = difflib.get_close_matches(name, kinds, 1)
            hint = f"did you mean {close[0]}?" if close else "the reference lists the settings"
            raise InputError(f"unknown keyword {name}: {hint}")
        given.set(name, _converted(name, kinds[name], value))
    return given


def _converted(name: str, kind: type, value: Any) -> Any:
    """Returns `value` as a `kind`. It may also be spelled as for a flag, as in "5" or "true"."""
    if is_collection(value):
        advice = ": a list is one string, with commas" * (kind is str)
        raise InputError(f"{name} takes one value{advice}")
    wrong = InputError(f"{name}={value!r:.40}: must be {_KINDS.get(kind, 'a string')}")
    is_text = isinstance(value, str | os.PathLike | numbers.Number) and not isinstance(value, bool)
    if kind in (str, Path) and not is_text:
        raise wrong
    if kind in (int, bool) and isinstance(value, numbers.Real) and value % 1 == 0:
        value = value if isinstance(value, bool) else round(value)
    text = os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
    try:
        return converter(name, kind)(text)
    except ValueError:
        raise wrong from None
    except argparse.ArgumentTypeError as error:
        raise InputError(f"{name}: {error}") from None


@contextlib.contextmanager
def naming_keywords(values: Iterable[Any] = ()) -> Iterator[None]:
    """Makes the block's errors and messages name keywords where they would name flags.

    `values` are what the user gave. They are left as they are, and so is any text in quotes.
    """
    own = [str(value) for value in values if isinstance(value, str | os.PathLike)]
    kept = [re.escape(text) for text in sorted(own, key=len, reverse=True) if "--" in text]
    reworded = functools.partial(re.sub, "|".join([*kept, _QUOTED, _FLAG]), _as_keyword)
    earlier = WORDING.set(reworded)
    try:
        yield
    except InputError as error:
        error.args = (reworded(str(error)),)
        raise
    finally:
        WORDING.reset(earlier)


def _as_keyword(found: re.Match[str]) -> str:
    name = found["name"] or ""
    known = {"flagfile", *_setting_names(Settings)} if name else ()
    if name in known:
        return name
    return f"{name[2:]}=False" if name.startswith("no") and name[2:] in known else found[0]


def _setting_names(cls: type[Settings]) -> Iterator[str]:
    yield from (field.name for field in flag_fields(cls))
    for subclass in cls.__subclasses__():
        yield from _setting_names(subclass)
