"""The processor, and how its cores are shared out."""

import os
import re
from pathlib import Path

_CPUINFO = Path("/proc/cpuinfo")


def processor_facts() -> dict[str, str]:
    """Such as `model name` and `flags`. Other systems have none."""
    text = _CPUINFO.read_text() if _CPUINFO.exists() else ""
    return dict(re.findall(r"(?m)^(.+?)\s*: (.*)$", text))


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def halve_threads() -> None:
    """Gives each op half of the cores, for decoding two batches at once.

    It must come before TensorFlow's first op.
    """
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, cores() // 2)))
