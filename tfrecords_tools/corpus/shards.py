"""The files behind one name, which may be a glob or a folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from tfrecords_tools.base.errors import InputError


def shards(pattern: Path) -> list[Path]:
    """The file or folder of that name, or else all that match it."""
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
    """The files of a folder and of its subfolders, without those in hidden ones."""
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return _in_order(p for p in found if "/." not in f"/{p.relative_to(folder)}")


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Puts `part-2` before `part-10`, and leaves out hidden files and Excel's lock files."""
    shown = (path for path in paths if not path.name.startswith((".", "~$")))
    return sorted(shown, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(p)), p))
