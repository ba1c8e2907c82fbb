"""Stores a run's judge beside its model."""

from pathlib import Path
from typing import Any

from tfrecords_tools.base.hub import Snapshot
from tfsum.models.judges import find_judge
from tfsum.store.judges import load_judge, remove_judge, write_judge
from tfsum.store.model_dir import Description, stored_judge


def store_judge(
    name: str | None, model: Any, model_dir: Path, snapshot: Snapshot | None, parent: Path | None
) -> None:
    """Stores the named judge, in place of any other.

    Args:
        snapshot: The pretrained model whose weights a new run has taken.
        parent: The model_dir whose weights a new run has taken.
    """
    if not name:
        remove_judge(model_dir)
        return
    is_base = bool(snapshot and find_judge(name).folder.resolve() == snapshot.folder.resolve())
    theirs = stored_judge(parent)
    if parent and theirs.get("name") == name and "model" not in theirs:
        is_base = goes_on_with_adapters(model, parent)
    # The judge's questions have no word features, which such a writer would need.
    if is_base and model.frozen and not model.features:
        write_judge(model_dir, name, None)
    else:
        copied = parent if "model" in theirs else None
        write_judge(model_dir, name, load_judge(name, copied))


def goes_on_with_adapters(model: Any, parent: Path) -> bool:
    """Returns whether a new model trains its parent's adapters on, over the same frozen weights."""
    theirs = getattr(Description.read(parent).model, "lora_rank", 0)
    return bool(theirs) and theirs == model.settings.lora_rank
