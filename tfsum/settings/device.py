"""Whether to compute on the CPU or on GPUs, and in which precision."""

import dataclasses
from typing import Any

from tfrecords_tools.base.errors import InputError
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class Computing(Device):
    """The device and the precision."""

    quantization: str | None = setting(
        None,
        "Computes with the model and its judge in int8, on an x86-64 CPU. That is faster and "
        "takes less memory, and changes some summaries.",
        choices=("int8",),
    )
    jit_compile: bool | None = setting(
        None,
        "Compiles the search and the judge with XLA, in bfloat16 on a card that has it. That is "
        "the default on a GPU, but not for an export. Each new shape of batch compiles first.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quantization and self.device == "gpu":
            raise InputError("--quantization=int8 runs only on the CPU: leave out --device=gpu")
        if self.quantization and self.jit_compile:
            raise InputError("--quantization=int8 can't be compiled: leave out --jit_compile")

    @property
    def may_use_gpu(self) -> bool:
        return self.device != "cpu" and not self.quantization
