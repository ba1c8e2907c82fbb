"""The flags and the stored settings of a model that starts from a pretrained one."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Given, Settings, required, setting
from tfsum.settings.decoding import SavedWeights, checkpoint_setting
from tfsum.settings.model import ModelSettings

# A translation may spell names differently, repeat words, and share none with its source.
_NOT_FOR_TRANSLATION = ("faithful", "block_ngrams", "stock_phrase_cost", "judge")
# The flags whose values a pretrained model's configuration fixes.
SIZE_FLAGS = ("hidden_size", "filter_size", "num_heads", "encoder_layers", "decoder_layers")
_REFUSED = ("copy", "rpr", "tie_embeddings")


def spare_translation(given: Given) -> None:
    """Drops a recipe's values that suit only summaries, if the run is scored as a translation."""
    if given.given.get("valid_protocol") == "bleu":
        for name in given.given.keys() & _NOT_FOR_TRANSLATION:
            if not given.was_typed(name):
                del given.given[name]
        given.given.setdefault("reading", "top")  # What can't be translated must be called cut.


class Prompt(NamedTuple):
    """The words before and after each source, which tell a pretrained model its task."""

    prefix: str = ""
    suffix: str = ""

    @classmethod
    def given(cls, prefix: str | None, suffix: str | None) -> "Prompt | None":
        """Returns None if neither flag is given. One of them alone leaves the other side empty."""
        return None if prefix is None and suffix is None else cls(prefix or "", suffix or "")

    @property
    def translates(self) -> bool:
        return "translat" in str(self).lower()

    def __str__(self) -> str:
        return f"{self.prefix} TEXT {self.suffix}".strip()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pretrained(Settings):
    """Starting from a pretrained model."""

    pretrained: str | None = setting(
        None,
        "The T5 or BART to fine-tune: a Hugging Face name, NAME@REVISION or a folder. With this "
        "flag, the other flags but --judge take their defaults from configs/quick.flags.",
    )
    prefix: str | None = setting(
        None,
        "The words that are put before each source to tell T5 its task. Without this flag and "
        "--suffix, train tries a few prompts on validation data, and keeps the best.",
    )
    suffix: str | None = setting(
        None, "The words that are put after each source to tell T5 its task."
    )
    lora_rank: int = setting(
        0,
        "Freezes the pretrained weights, and trains low-rank adapters (LoRA) of this rank on "
        "them. 0 trains all weights.",
        at_least=0,
        at_most=1024,
    )
    lvt: bool = setting(
        True,
        "Trains on each batch's own vocabulary (the large vocabulary trick), which is faster.",
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class PretrainedSettings(ModelSettings):
    """What a model_dir records for a pretrained model. Its family adds its configuration."""

    pretrained: str = required("The Hugging Face name or the folder that the model came from.")
    revision: str | None = setting(None, "The model's commit on the Hugging Face hub.")
    prefix: str = setting("", "The words before each source that tell the model its task.")
    suffix: str = setting("", "The words after each source that tell the model its task.")
    prefix_ids: Sequence[int] = setting((), "The token ids of the prefix.")
    suffix_ids: Sequence[int] = setting((), "The token ids of the suffix.")
    lora_rank: int = setting(0, "The rank of the model's adapters, or 0 if it has none.")
    lvt: bool = setting(True, "Whether the model trains on each batch's own vocabulary.")
    table_rows: int = required(
        "The number of rows in an embedding table, which may exceed the number of pieces."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _REFUSED:
            if getattr(self, name):
                raise InputError(
                    f"--{name} is for a model from scratch: leave it or --pretrained out"
                )

    @property
    def prompt(self) -> Prompt:
        return Prompt(self.prefix, self.suffix)

    def inherited(self) -> dict[str, Any]:
        """Returns the fields that came with the pretrained model, and that no flag changes."""
        flags = {*vars(ModelSettings()), *vars(Pretrained())}
        own = [name for name in vars(self) if name not in flags]
        return {name: getattr(self, name) for name in ("pretrained", *SIZE_FLAGS, *own)}

    def architecture(self) -> dict[str, object]:
        fields = super().architecture()
        del fields["prefix_ids"], fields["suffix_ids"]  # They follow from the prompt.
        if self.lvt:
            fields.update(lvt_size=self.lvt_size, lvt_negatives=self.lvt_negatives)
        return fields


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelChoice(Settings):
    """The model: one that tfsum trained, or a pretrained one without fine-tuning."""

    model_dir: Path | None = setting(None, "The folder of the trained model, as train wrote it.")
    checkpoint: str | None = checkpoint_setting()
    pretrained: str | None = setting(
        None,
        "A T5 or BART to use without fine-tuning: a Hugging Face name, NAME@REVISION or a folder.",
    )
    prefix: str | None = setting(
        None,
        "The words before each source that tell a --pretrained T5 its task. Without --suffix, the "
        "default is the model's own, or else 'summarize:'.",
    )
    suffix: str | None = setting(
        None,
        "The words after each source that tell a --pretrained T5 its task. For headlines from "
        "Flan-T5, give 'Write a title for this article:'.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.pretrained:
            self.saved()
        elif self.model_dir or self.checkpoint:
            raise InputError(
                "--pretrained is used as it is: leave out --model_dir and --checkpoint"
            )

    @property
    def prompt(self) -> Prompt | None:
        return Prompt.given(self.prefix, self.suffix)

    def saved(self) -> SavedWeights:
        if not self.model_dir:
            raise InputError("--model_dir is required, or --pretrained to use a model as it is")
        for name in Prompt._fields:
            if getattr(self, name) is not None:
                raise InputError(f"--{name} goes with --pretrained: a trained model keeps its own")
        return SavedWeights(model_dir=self.model_dir, checkpoint=self.checkpoint)
