"""Fits a job's workers to the cores, GPUs and memory of a Ray cluster's nodes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

Nodes = Sequence[Mapping[str, float]]  # Each node's `CPU`, `GPU` and `memory`, as Ray counts them.


class Share(NamedTuple):
    """What each worker reserves. No worker can span two nodes."""

    CPU: int
    GPU: int
    memory: int

    @classmethod
    def of(cls, nodes: Nodes, most: int, takes_gpu: bool, memory: int) -> "Share":
        """Returns the largest share that leaves room for as many workers as fit, up to `most`."""
        gpus = int(takes_gpu and any(node.get("GPU") for node in nodes))
        usable = [node for node in nodes if cls(1, gpus, 0).fitting([node])]
        # `memory` is only an estimate, so the largest node may try even if it seems too small.
        memory = min(memory, int(max((node.get("memory", 0) for node in usable), default=memory)))
        workers = min(cls(1, gpus, memory).fitting(nodes), most)
        most_cores = max((int(node["CPU"]) for node in usable), default=1)
        shares = (cls(cores, gpus, memory) for cores in range(most_cores, 0, -1))
        return next(share for share in shares if share.fitting(nodes) >= workers)

    def fitting(self, nodes: Nodes) -> int:
        """Returns how many such workers the nodes can hold."""
        needs = {name: need for name, need in self._asdict().items() if need}
        return sum(int(min(node.get(x, 0) // need for x, need in needs.items())) for node in nodes)

    def __str__(self) -> str:
        memory = f" and {self.memory / 2**30:.1f} GiB" * bool(self.memory)
        return f"{self.CPU} core(s){' and a GPU' * self.GPU}{memory}"
