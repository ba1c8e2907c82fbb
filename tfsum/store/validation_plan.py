"""What all validations of a run share, which a model_dir keeps so that a resumed run agrees."""

import json
from pathlib import Path
from typing import NamedTuple

from tfrecords_tools.base.files import reading, write_json

_FILE = "validation.json"


class ValidationPlan(NamedTuple):
    """How much a validation covers, and what it is compared with.

    Attributes:
        pairs: The number of pairs to summarize, or None unless a time limit has settled it.
        batches: The number of batches whose cross-entropy is measured, or None for all.
        seconds: How long the last validation took, or None before the first.
        start: The cross-entropy and the scores of the weights that the run started from. It is
            None for a model from scratch.
        start_lines: Those weights' score on each pair. It is None before format 5.
        ready: The seconds that the run had taken by the end of its first update.
    """

    pairs: int | None = None
    batches: int | None = None
    seconds: float | None = None
    start: dict[str, float] | None = None
    start_lines: list[float] | None = None
    ready: float = 0.0

    def write(self, model_dir: Path) -> None:
        write_json(model_dir / _FILE, self._asdict())

    @classmethod
    def read(cls, model_dir: Path) -> "ValidationPlan":
        if not (path := model_dir / _FILE).exists():
            return cls()
        with reading(path):
            return cls(**json.loads(path.read_bytes()))
