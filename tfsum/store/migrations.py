"""Upgrades, in memory, an older model_dir, the note that a study keeps in it, and a job's parts."""

from pathlib import Path
from typing import Any


def _drop_removed_flags(flags: dict[str, Any]) -> None:
    for name in ("adam_epsilon", "embeddings_encoding"):
        flags.pop(name, None)


def _from_2(model: dict[str, Any]) -> None:
    """Format 3 added the learned length limit and editors' demands."""
    model["longest"] = 0
    model["decoding"].update(diversity=0.0, max_chars=0, must_include="", never="", faithful=False)


def _from_3(model: dict[str, Any]) -> None:
    """Format 4 added words after the source, adapters, the cost of stock phrases and the judge."""
    model["decoding"].update(stock_phrase_cost=0.0)
    _drop_removed_flags(model["training"])
    if "pretrained" in model["model"]:
        model["model"].update(suffix="", suffix_ids=[], lora_rank=0)


def _from_4(model: dict[str, Any]) -> None:
    """Format 5 dropped mending, and translates sentence by sentence."""
    model["decoding"].pop("mend", None)
    model["decoding"].update(by_sentence=model["training"].get("valid_protocol") == "bleu")


def _job_from_1(job: dict[str, Any]) -> None:
    job.pop("--mend", None)
    job["--min_support"] = 0.9
    if "--beam_size" in job:  # Only `summarize` searches.
        job["--by_sentence"] = False


MODEL_STEPS = {2: _from_2, 3: _from_3, 4: _from_4}  # Format 2 only added pretrained models.
NOTE_STEPS = {
    1: lambda note: _drop_removed_flags(note["flags"]),
    2: lambda note: note["flags"].pop("mend", None),
}
JOB_STEPS = {1: _job_from_1}


def holds_training_state(checkpoint: Path) -> bool:
    """Returns whether a checkpoint has the optimizer beside its weights, as before format 4.

    Only its keys tell, because a resumed run lists checkpoints of both kinds.
    """
    import tensorflow as tf

    return any(key.startswith("optimizer/") for key, _ in tf.train.list_variables(str(checkpoint)))
