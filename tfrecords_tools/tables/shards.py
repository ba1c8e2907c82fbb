"""Lists the files that a path, a glob or a folder stands for."""

import re
from collections.abc import Iterable
from pathlib import Path

from tfrecords_tools.base.errors import InputError


def shards(pattern: Path) -> list[Path]:
    """Returns `[pattern]` if that path exists, or else the paths that match it as a glob."""
    root = Path(pattern.anchor)
    if pattern.exists():
        return [pattern]
    try:
        paths = _in_order(root.glob(str(pattern.relative_to(root))))
    except ValueError as error:
        raise InputError(f"{pattern}: {error}") from error
    if not paths:
        raise InputError(f"{pattern}: no such file")
    return paths


def files_in(folder: Path) -> list[Path]:
    """Returns the files in a folder and its subfolders, skipping hidden files and folders."""
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return _in_order(p for p in found if "/." not in f"/{p.relative_to(folder)}")


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Sorts paths with `part-2` before `part-10`, dropping hidden files and Excel lock files."""
    shown = (path for path in paths if not path.name.startswith((".", "~$")))
    return sorted(shown, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(p)), p))
