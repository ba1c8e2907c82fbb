"""Settles which judge a run stores beside its model."""

from pathlib import Path
from typing import Any

from tfrecords_tools.base.hub import Snapshot
from tfsum.settings.judging import Judging
from tfsum.store.judges import is_same_model, remove_judge, stored_record, write_judge
from tfsum.store.model_dir import Description


def store_judge(
    judging: Judging,
    model: Any,
    model_dir: Path,
    snapshot: Snapshot | None,
    parent: Path | None,
    is_resumed: bool,
) -> None:
    """Stores the judge that the flag names. Without the flag, a run keeps its own or its parent's.

    Args:
        snapshot: The pretrained model whose weights a new run has taken.
        parent: The model_dir whose weights a new run has taken.
    """
    origin = model_dir if is_resumed else parent
    earlier = stored_record(origin) if origin else {}
    name = earlier.get("name") if judging.judge is None else judging.name
    if not name:
        remove_judge(model_dir)
    elif not (is_resumed and name == earlier.get("name")):
        is_base = bool(snapshot and is_same_model(name, snapshot))
        if parent and not is_resumed and earlier == {"name": name}:
            is_base = goes_on_with_adapters(model, parent)
        # The judge's questions have no word features, which such a writer would need.
        write_judge(model_dir, name, is_base and bool(model.frozen) and not model.features)


def goes_on_with_adapters(model: Any, parent: Path) -> bool:
    """Returns whether a new model trains its parent's adapters on, over the same frozen weights."""
    theirs = getattr(Description.read(parent).model, "lora_rank", 0)
    return bool(theirs) and theirs == model.settings.lora_rank
