"""Facts about the CPU, and how its cores are shared between TensorFlow's ops."""

import os
import re
from pathlib import Path

_CPUINFO = Path("/proc/cpuinfo")


def processor_facts() -> dict[str, str]:
    """Returns the fields of /proc/cpuinfo, such as `model name` and `flags`, or {} without it."""
    text = _CPUINFO.read_text() if _CPUINFO.exists() else ""
    return dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", text))


def cores() -> int:
    """Returns the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def halve_threads() -> None:
    """Gives each op half of the cores, for decoding two batches at once.

    Call it before TensorFlow runs its first op.
    """
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, cores() // 2)))
