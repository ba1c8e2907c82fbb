"""The contents and the format version of a model_dir. This module imports no TensorFlow."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import (
    FEATURIZER,
    read_object,
    read_versioned,
    reading,
    staged,
    write_json,
)
from tfsum.models.families import stored_settings
from tfsum.models.own_search import own_search
from tfsum.settings.decoding import BUDGETS, Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.pretrained import ModelChoice
from tfsum.store.migrations import MODEL_STEPS

FORMAT_VERSION = 5  # docs/development.md says what each version adds.
DESCRIPTION = "model.json"
CHECKPOINTS = {"latest": "checkpoints", "best": "best"}
EVENTS, OPTIMIZER, FROZEN = "events", "optimizer", "frozen"
JUDGE = "judge/judge.json"
_OWN = {
    *(FEATURIZER, EVENTS, OPTIMIZER, FROZEN, *CHECKPOINTS.values(), "judge", "data"),
    *(DESCRIPTION, "calibration.json", "validation.json", "study.json"),
    *("stories.npz", "shortlist.npz"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Description:
    """The contents of a model_dir's `model.json`.

    Attributes:
        sizes: The number of `words`, `subwords` and `tags`.
        data_fingerprint: The fingerprint of the data_dir that the model is trained on.
        training: The flags of the last training run, for the record.
        longest: The length limit that was learned from the training targets, or 0 for none.
    """

    model: ModelSettings
    decoding: Decoding
    sizes: dict[str, int]
    data_fingerprint: str
    training: dict[str, Any]
    longest: int = 0

    def search(self, overrides: Mapping[str, Any] | None = None) -> Decoding:
        """Returns the model's decoding settings, with the overrides applied.

        The learned length limit gives way to any length or budget that the user has asked for.
        """
        decoding = self.decoding.replaced(overrides or {})
        is_asked = "max_length" in (overrides or {}) or decoding.max_length or decoding.budget
        if is_asked or decoding.min_length >= self.longest:
            return decoding
        return decoding.replaced({"max_length": self.longest})

    @classmethod
    def read(cls, model_dir: Path) -> "Description":
        content = read_versioned(model_dir / DESCRIPTION, "model_dir", FORMAT_VERSION, MODEL_STEPS)
        with reading(model_dir / DESCRIPTION):
            content["model"] = stored_settings(content["model"])
            content["decoding"] = Decoding(**content["decoding"])
            return cls(**content)

    def write(self, model_dir: Path, data_dir: Path) -> None:
        """Starts or updates a model_dir, with its own copy of the data's featurizer."""
        content = {"format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        write_json(model_dir / DESCRIPTION, content)
        if not has_checkpoint(model_dir):
            with staged(model_dir / FEATURIZER) as copy:
                copy.mkdir()
                for path in (data_dir / FEATURIZER).iterdir():
                    (copy / path.name).write_bytes(path.read_bytes())

    def changes_from(self, old: "Description") -> list[str]:
        """Returns each flag that differs from `old`, as `name=new (was old)`."""
        before, now = (
            {**vars(each.model), **each.training, **vars(each.decoding)} for each in (old, self)
        )
        flags = (name for name in now if not name.endswith("_ids"))  # Ids follow from a prompt.
        changed = (name for name in flags if before.get(name, now[name]) != now[name])
        return [f"{name}={now[name]} (was {before[name]})" for name in changed]


def searches_of(
    choice: ModelChoice, overrides: Mapping[str, Any]
) -> Callable[[Mapping[str, Any]], Decoding]:
    """Returns what gives the model's decoding settings, with the overrides and then others."""
    own = functools.partial(own_search, choice.pretrained or "", choice.prompt)
    search = Description.read(choice.model_dir).search if choice.model_dir else own

    def with_more(more: Mapping[str, Any]) -> Decoding:
        cleared = BUDGETS if more.keys() & BUDGETS else ()
        return search({**{k: x for k, x in overrides.items() if k not in cleared}, **more})

    return with_more


def decoding_of(choice: ModelChoice, overrides: Mapping[str, Any]) -> Decoding:
    return searches_of(choice, overrides)({})


def stored_judge(model_dir: Path | None) -> dict[str, Any]:
    """Returns any judge's `name` and `min_support`, and its `model` unless that is the writer."""
    return read_object(model_dir / JUDGE) if model_dir and (model_dir / JUDGE).exists() else {}


def has_checkpoint(model_dir: Path, kind: str = "latest") -> bool:
    return (model_dir / CHECKPOINTS[kind] / "checkpoint").exists()


def is_best_untrained(model_dir: Path) -> bool:
    """Returns whether the best weights are those that the run started from."""
    listed = model_dir / CHECKPOINTS["best"] / "checkpoint"
    return listed.exists() and b'"ckpt-0"' in listed.read_bytes()


def trained_description(model_dir: Path) -> Description | None:
    """Returns the description of the model that training would resume, or None for a new start.

    It raises an error if the folder can be neither resumed nor used for a new model.
    """
    if model_dir.exists() and not model_dir.is_dir():
        raise InputError(f"--model_dir={model_dir} is a file, not a folder")
    if (model_dir / DESCRIPTION).exists():
        description = Description.read(model_dir)
        if has_checkpoint(model_dir):
            return description
        if has_checkpoint(model_dir, "best") and not is_best_untrained(model_dir):
            raise InputError(
                f"{model_dir} has its best weights but no latest checkpoint to resume from: "
                "name another --model_dir, and this one as --init_from"
            )
        return None
    for name in (FEATURIZER, EVENTS, OPTIMIZER, FROZEN, *CHECKPOINTS.values()):
        if (model_dir / name).exists():
            raise InputError(
                f"{model_dir} holds a {name} folder but no {DESCRIPTION}: name another --model_dir"
            )
    return None


def check_spares_models(output: Path | None) -> None:
    """Refuses an output that would replace a part of a model_dir, or of the data that it holds."""
    if output and output.is_file():
        path = output.resolve()
        for folder in list(path.parents)[: min(3, len(path.parts) - 2)]:
            if path.relative_to(folder).parts[0] in _OWN and (folder / DESCRIPTION).is_file():
                raise InputError(f"--output would overwrite {output}, which belongs to a model")


def check_same_model(model_dir: Path, saved: ModelSettings, wanted: ModelSettings) -> None:
    old, new = saved.architecture(), wanted.architecture()
    if old.get("pretrained") != new.get("pretrained"):  # All other differences follow from it.
        old, new = ({"pretrained": each.get("pretrained")} for each in (old, new))
    changes = [
        f"--{name}={value}, not {new[name]}"
        for name, value in old.items()
        if new.get(name, value) != value
    ]
    if changes:
        raise InputError(
            f"{model_dir} holds a model with {'; '.join(changes)}. Resume it with its own flags, "
            "or name another --model_dir"
        )
