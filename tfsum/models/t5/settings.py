"""A T5's configuration, as a model_dir records it."""

import dataclasses
from typing import ClassVar

from tfrecords_tools.base.settings import required, setting
from tfsum.settings.pretrained import PretrainedSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class T5Settings(PretrainedSettings):
    """A T5's flags and its pretrained configuration."""

    fits_float16: ClassVar[bool] = False

    model: str = setting("t5", "The kind of model, which is always t5.", choices=("t5",))
    key_size: int = required("The width of one attention head.")
    gated: bool = required("Whether the feed-forward layers have a gated GELU.")
    tied: bool = required("Whether one embedding table serves both the inputs and the softmax.")
    buckets: int = setting(32, "The number of buckets for relative positions.", at_least=4)
    max_distance: int = setting(
        128, "The distance at which the last bucket of relative positions starts.", at_least=1
    )
    epsilon: float = setting(1e-6, "The epsilon of the normalization layers.")

    def _check_heads(self) -> None:
        """Checks nothing, since the widths of T5's heads need not add up to its hidden size."""

    @property
    def head_size(self) -> int:
        return self.key_size
