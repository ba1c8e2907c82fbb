"""The flags and the stored settings of a model that starts from a pretrained T5."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, required, setting
from tfsum.settings.decoding import Decoding, SavedWeights, checkpoint_setting
from tfsum.settings.model import ModelSettings

DEFAULT_PREFIX = "summarize:"
# How a model searches that has seen no corpus. 200 pieces is T5's own limit for a summary.
AS_IT_IS = Decoding(shortlist=0, max_length=200)
# The flags that a pretrained model settles by itself.
SIZE_FLAGS = ("hidden_size", "filter_size", "num_heads", "encoder_layers", "decoder_layers")
_REFUSED = ("copy", "rpr", "tie_embeddings")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Pretrained(Settings):
    """A pretrained start."""

    pretrained: str | None = setting(
        None,
        "the T5 to fine-tune: a Hugging Face name, NAME@REVISION or a folder. With it, the "
        "defaults are those of configs/pretrained.flags",
    )
    prefix: str = setting(DEFAULT_PREFIX, "the words before each source that tell T5 its task")
    lvt: bool = setting(True, "T5 trains on each batch's own vocabulary, which is faster")


@dataclasses.dataclass(frozen=True, kw_only=True)
class T5Settings(ModelSettings):
    """A T5 as a model_dir records it: `Pretrained`'s flags, and the facts of its configuration."""

    fits_float16: ClassVar[bool] = False

    model: str = setting("t5", "the kind of model", choices=("t5",))
    pretrained: str = required("the name or folder that it came from")
    revision: str | None = setting(None, "the hub's commit")
    prefix: str = setting(DEFAULT_PREFIX, "the task's words")
    prefix_ids: Sequence[int] = setting((), "their pieces")
    lvt: bool = setting(True, "whether it trains with LVT")
    table_rows: int = required("the rows of a table, which may be more than there are pieces")
    key_size: int = required("the width of a head")
    gated: bool = required("whether the feed-forward layers have a gated GELU")
    tied: bool = required("whether one table serves the inputs and the softmax")
    buckets: int = setting(32, "the buckets of relative positions", at_least=4)
    max_distance: int = setting(128, "the distance at which the last bucket starts", at_least=1)
    epsilon: float = setting(1e-6, "that of normalization")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _REFUSED:
            if getattr(self, name):
                raise InputError(
                    f"--{name} is for a model from scratch: leave it or --pretrained out"
                )

    def _check_heads(self) -> None:
        """T5's heads need not fill its width."""

    @property
    def head_size(self) -> int:
        return self.key_size

    def inherited(self) -> dict[str, Any]:
        """The fields that came with the pretrained model, and that no flag changes."""
        flags = {*vars(ModelSettings()), *vars(Pretrained())}
        own = [name for name in vars(self) if name not in flags]
        return {name: getattr(self, name) for name in ("pretrained", *SIZE_FLAGS, *own)}

    def architecture(self) -> dict[str, object]:
        fields = super().architecture()
        del fields["prefix_ids"]  # They follow from the prefix.
        if self.lvt:
            fields.update(lvt_size=self.lvt_size, lvt_negatives=self.lvt_negatives)
        return fields


def stored_settings(fields: Mapping[str, Any]) -> ModelSettings:
    """The settings of any model, from what `dataclasses.asdict` made of them."""
    return (T5Settings if "pretrained" in fields else ModelSettings)(**fields)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelChoice(Settings):
    """The model: one that tfsum trained, or a pretrained one as it is."""

    model_dir: Path | None = setting(None, "the folder that train wrote")
    checkpoint: str | None = checkpoint_setting()
    pretrained: str | None = setting(
        None, "a T5 to use without fine-tuning: a Hugging Face name, NAME@REVISION or a folder"
    )
    prefix: str | None = setting(
        None, f"with --pretrained: the words that tell it its task (default: {DEFAULT_PREFIX})"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.pretrained:
            self.saved()
        elif self.model_dir or self.checkpoint:
            raise InputError(
                "--pretrained is used as it is: leave out --model_dir and --checkpoint"
            )

    def saved(self) -> SavedWeights:
        if not self.model_dir:
            raise InputError("--model_dir is required, or --pretrained to use a T5 as it is")
        if self.prefix is not None:
            raise InputError("--prefix goes with --pretrained: a trained model keeps its own")
        return SavedWeights(model_dir=self.model_dir, checkpoint=self.checkpoint)
