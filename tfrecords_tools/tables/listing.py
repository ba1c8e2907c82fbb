"""Finds the files of a folder or a glob, as Hadoop's tools do, and reads Hive's partitions."""

import glob
import itertools
import re
import urllib.parse
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.remote import RemotePath

Partition = dict[str, str | int | None]

# Hidden files, Hadoop's marks and scratch folders, and Excel's locks. `_day=1` is a partition.
_SKIPPED = re.compile(r"\.|_[^=]*$|~\$|.*_\$folder\$$")
_LOGS = {
    "Delta": "_delta_log/",
    "Hudi": r"\.hoodie/",
    "Iceberg": r"metadata/[^/]*\.metadata\.json$",
    "Spark streaming": "_spark_metadata/",
}
_NULL = "__HIVE_DEFAULT_PARTITION__"


def root_of(pattern: Path) -> Path:
    """Returns the folder that is named, or else the one in which a file or a glob begins."""
    if pattern.exists():
        return pattern if pattern.is_dir() else pattern.parent
    return Path(*itertools.takewhile(lambda part: not glob.has_magic(part), pattern.parts))


def name_below(root: Path, path: Path) -> str:
    return "/".join(path.parts[len(root.parts) :])


def shards(pattern: Path) -> list[Path]:
    """Returns `[pattern]` if that path exists, or else the paths that match it as a glob."""
    if pattern.exists():
        return [pattern]
    if isinstance(pattern, RemotePath):
        raise InputError(f"{pattern}: no such file or folder")
    root = root_of(pattern)
    try:
        paths = _shown(root, root.glob(str(pattern.relative_to(root)))) if root != pattern else []
    except ValueError as error:
        raise InputError(f"{pattern}: {error}") from error
    if not paths:
        raise InputError(f"{pattern}: no such file")
    return paths


def files_in(folder: Path) -> list[Path]:
    """Returns the files in a folder and its subfolders. A table that has a log is refused."""
    found = [path for path in folder.rglob("*") if not path.is_dir()]
    names = "\n".join(name_below(folder, path) for path in found)
    for kind in (kind for kind, log in _LOGS.items() if re.search(f"(?m)(?:^|/){log}", names)):
        raise InputError(
            f"{folder} holds a {kind} table, and only its log says which of its files count: "
            "have Spark read the table and write it as plain Parquet"
        )
    return _shown(folder, found)


def _shown(root: Path, paths: Iterable[Path]) -> list[Path]:
    """Drops the paths that are skipped below `root`, and sorts `part-2` before `part-10`."""
    shown = (x for x in paths if not any(map(_SKIPPED.match, x.parts[len(root.parts) :])))
    return sorted(shown, key=lambda p: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(p)), p))


def partitions(root: Path, files: Sequence[Path]) -> dict[Path, Partition]:
    """Returns the values that folders such as `year=2024` give to each file's rows.

    A key has whole numbers if that changes none of its values. Arrow would make `007` a 7.
    """
    found: dict[Path, Partition] = {}
    texts = set()
    for path in files:
        found[path] = {}
        for folder in (part for part in path.parts[len(root.parts) : -1] if "=" in part):
            key, value = map(urllib.parse.unquote, folder.split("=", 1))
            found[path][key] = None if value == _NULL else value
            if not re.fullmatch(rf"0|-?[1-9][0-9]{{0,14}}|{_NULL}", value):
                texts.add(key)
    return {
        path: {k: v if v is None or k in texts else int(v) for k, v in values.items()}
        for path, values in found.items()
    }
