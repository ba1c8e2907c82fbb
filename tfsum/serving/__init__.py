"""The SavedModel, and a server for it. This module imports no TensorFlow."""

from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
DESCRIPTION = "assets.extra/tfsum.json"  # TensorFlow leaves assets.extra for users' own files.
WARM_UP_REQUESTS = "assets.extra/tf_serving_warmup_requests"  # TensorFlow Serving runs these first.
WARM_UP_TEXT = b"The council of Leeds voted on Monday to spend $3 million on a new bridge."

DEFAULT_SIGNATURE, LIMITS_SIGNATURE = "serving_default", "with_limits"
CHECKS_SIGNATURE = "with_checks"  # The oldest exports lack it.
# The highest values that a request may ask for, unless the export's own setting is higher.
MOST = {"beam_size": 16, "min_length": 1024, "max_length": 1024}
# The inputs of `with_checks` besides the text, each with the value that keeps the export's setting.
UNASKED: dict[str, Any] = {
    "max_chars": -1,
    "must_include": "",
    "never": "",
    "faithful": -1,
    "diversity": -1.0,
}


def is_version(path: Path) -> bool:
    return path.name.isascii() and path.name.isdecimal()


def version_of(export: Path) -> int:
    return int(export.name) if is_version(export) else 1


def versions(folder: Path) -> list[Path]:
    """Returns the numbered subfolders of a folder, from the oldest to the newest."""
    found = filter(is_version, folder.iterdir()) if folder.is_dir() else ()
    return sorted(found, key=lambda path: int(path.name))


def exports_in(export_dir: Path) -> list[Path]:
    """Returns the folder itself if it is an export, or else its versions, the newest last."""
    return [export_dir] if (export_dir / DESCRIPTION).exists() else versions(export_dir)
