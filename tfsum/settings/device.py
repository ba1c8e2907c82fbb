"""Whether to compute on the CPU or on GPUs."""

import dataclasses
from typing import Any

from tfrecords_tools.base.settings import Settings, setting


def device_setting() -> Any:
    return setting(
        "auto",
        "Computes on this kind of device. auto takes the GPU if there is one, and training then "
        "takes all of them.",
        choices=("auto", "cpu", "gpu"),
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Device(Settings):
    """The device."""

    device: str = device_setting()
