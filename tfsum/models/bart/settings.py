"""A BART's configuration, as a model_dir records it."""

import dataclasses

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import required, setting
from tfsum.settings.pretrained import PretrainedSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class BartSettings(PretrainedSettings):
    """A BART's flags and its pretrained configuration."""

    model: str = setting("bart", "The kind of model, which is always bart.", choices=("bart",))
    positions: int = required("The number of learned positions.")
    scaled: bool = required("Whether embeddings are multiplied by the root of the hidden size.")
    forces_first: bool = required("Whether every summary starts with <s>.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prefix or self.suffix:
            raise InputError("BART is told no task in words: leave out --prefix and --suffix")
