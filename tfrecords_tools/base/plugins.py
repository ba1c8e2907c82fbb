"""Runs the user's own Python files, which register models and word features."""

import dataclasses
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.settings import Settings, listed_paths, setting

LOADED: list[Path] = []


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plugins(Settings):
    """Your own code."""

    plugin: str | None = setting(
        None,
        "Runs this Python file first, which registers models or word features. It may be repeated.",
        joined_by=",",
    )

    @property
    def paths(self) -> list[Path]:
        return [path.resolve() for path in listed_paths(self.plugin)]


def load_plugins(paths: Iterable[Path]) -> None:
    """Runs each file that this process hasn't run yet."""
    for path in (path for path in paths if path not in LOADED):
        spec = importlib.util.spec_from_file_location(f"plugin_{len(LOADED)}_{path.stem}", path)
        if not (spec and spec.loader and path.is_file()):
            raise InputError(f"--plugin={path} is no .py file")
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except Exception as error:  # It is the user's code, and may raise anything.
            frames = [x for x in traceback.extract_tb(error.__traceback__) if x[0] == str(path)]
            line = frames[-1].lineno if frames else getattr(error, "lineno", 1)
            cause = f"{type(error).__name__}: {first_line(error)}"
            raise InputError(f"{path}, line {line}: {cause}") from error
        LOADED.append(path)
