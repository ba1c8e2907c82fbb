"""Which weights to decode with, and how to search."""

import dataclasses
from pathlib import Path

from official.legacy.transformer.model_params import BASE_PARAMS

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, required, setting

EXTRA_LENGTH = BASE_PARAMS["extra_decode_length"]
BATCH_SIZE = 128
_LEAST_SHORTLIST = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class SavedWeights(Settings):
    """The trained model."""

    model_dir: Path = required("the folder that train wrote")
    checkpoint: str | None = setting(
        None,
        "which weights (default: average if trained with --average_checkpoints, or else best)",
        choices=("best", "latest", "average"),
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decoding(Settings):
    """Decoding; a model_dir keeps the values given to train as its defaults."""

    beam_size: int = setting(BASE_PARAMS["beam_size"], "1 is greedy", at_least=1, at_most=256)
    length_penalty: float = setting(
        BASE_PARAMS["alpha"], "higher favours longer summaries", at_least=0, at_most=10
    )
    length_offset: int = setting(
        5, "a score is divided by ((offset + length) / (offset + 1)) ^ penalty", at_least=0
    )
    block_ngrams: int = setting(
        0, "no n-gram of this size recurs; 0 is off", at_least=0, at_most=64
    )
    shortlist: int = setting(
        1000,
        "choose among this many frequent words, the source's and their partners; 0 is every word",
        at_least=0,
    )
    stop_early: bool = setting(
        True, "stop once no open hypothesis could win by ending at the next step"
    )
    min_length: int = setting(1, "the fewest words or subwords", at_least=0, at_most=4096)
    max_length: int = setting(
        0, f"the most of them; 0 is the source's length + {EXTRA_LENGTH}", at_least=0, at_most=4096
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.shortlist < _LEAST_SHORTLIST:
            raise InputError(
                f"--shortlist={self.shortlist}: must be 0, or at least {_LEAST_SHORTLIST}"
            )
        if 0 < self.max_length < self.min_length:
            raise InputError(
                f"--min_length={self.min_length} is above --max_length={self.max_length}"
            )


OFFICIAL_SEARCH = Decoding(shortlist=0, stop_early=False)
