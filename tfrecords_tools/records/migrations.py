"""Upgrades an older data_dir in memory, and works out what it doesn't store.

Its records and splits stay as they are. Before format 3, records have no hashes of unknown words,
which reads as an empty list.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrecords_tools.base.errors import warn
from tfrecords_tools.base.files import json_digest, read_object, reading

if TYPE_CHECKING:
    from tfrecords_tools.records.reader import DataDir


def _from_3(manifest: dict[str, Any]) -> None:
    """Adds the newer flags, with the values that match what was done."""
    manifest["settings"] = {"test_size": 0, "reading": "top", **manifest["settings"]}


def _from_4(manifest: dict[str, Any]) -> None:
    manifest["settings"] = {"strip_html": True, **manifest["settings"]}


STEPS = {3: _from_3, 4: _from_4}  # Formats 2 and 3 only added to what a manifest may hold.


def old_recipe(data_dir: Path, corpus: str, treebank: Any, parent: Path | None) -> str:
    """Returns the recipe as formats 1 to 3 hashed it, with the settings of their day."""
    earlier = read_object(parent / "featurizer/featurizer.json") if parent else None
    return json_digest(
        corpus, read_object(data_dir / "manifest.json")["settings"], treebank, earlier
    )


def records_of(folder: Path) -> tuple[Path | None, bool]:
    """Finds the records that stand in for `stories.npz`, which formats 1 to 3 lack.

    Returns a data_dir itself, or a model's data_dir if it lies inside, and whether its stories are
    all that the model saw.
    """
    if (folder / "manifest.json").exists():
        return folder, True
    with reading(folder / "model.json"):
        model = read_object(folder / "model.json")
        for path in (folder / name / "manifest.json" for name in ("data", "annotated-data")):
            if path.exists() and read_object(path)["fingerprint"] == model["data_fingerprint"]:
                return path.parent, not model["training"].get("init_from")
    return None, False


def whole_test_pairs(data: "DataDir") -> Iterable[tuple[str, str]]:
    """Returns the test pairs with whole sources, which only `test.jsonl` had before format 4."""
    table = data.path / "test.jsonl"
    if data.manifest.splits["test"].cut and not (data.path / "stories.npz").exists():
        if table.exists():
            with reading(table):
                rows = map(json.loads, table.read_bytes().splitlines())
                return [(row["source"], row["target"]) for row in rows]
        warn(f"{data.path} holds its test sources cut short: prepare it anew to have them whole")
    return data.pairs("test")
