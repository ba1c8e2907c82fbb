"""The flags that spread `summarize` and `check` over many cores and machines."""

import dataclasses

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class RayCluster(Settings):
    """Many cores and machines, with the extra tfsum[ray]."""

    ray_address: str | None = setting(
        None,
        "Runs the job on a Ray cluster: HOST:6379 from one of its machines, ray://HOST:10001 from "
        "any other, or 'local' for this machine's cores. Each machine needs tfsum, and the model "
        "under the same path.",
    )
    ray_workers: int | None = setting(
        None,
        "Starts this many workers, which each hold a model and share the cores. The default is "
        "one for each GPU, or else for each core, as far as the memory allows.",
        at_least=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ray_workers and not self.ray_address:
            raise InputError("--ray_workers goes with --ray_address")

    @property
    def is_local(self) -> bool:
        return self.ray_address == "local"
