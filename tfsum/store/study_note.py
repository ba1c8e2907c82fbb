"""`study.json`: what a study has noted in a run's model_dir."""

import dataclasses
from pathlib import Path

from tfrecords_tools.base.files import read_versioned, reading, write_json
from tfsum.store.migrations import NOTE_STEPS

FORMAT_VERSION = 3
NOTE = "study.json"


@dataclasses.dataclass(frozen=True, kw_only=True)
class StudyNote:
    """A run's place in its study.

    Attributes:
        name: The name of the run's model. Runs with the same name and the same swept values differ
            only in their seeds.
        sweep: Each swept flag, followed by this run's value of it.
        flags: The run's training flags, without the limits on steps, epochs and minutes.
        reached: The limits up to which the run has been trained.
    """

    name: str
    sweep: list[str]
    flags: dict[str, str]
    reached: dict[str, str]

    @property
    def swept(self) -> dict[str, str]:
        return dict(zip(self.sweep[::2], self.sweep[1::2], strict=True))

    def write(self, model_dir: Path) -> None:
        write_json(model_dir / NOTE, {"format_version": FORMAT_VERSION, **vars(self)})

    @classmethod
    def read(cls, model_dir: Path) -> "StudyNote | None":
        if not (model_dir / NOTE).exists():
            return None
        content = read_versioned(model_dir / NOTE, "run of a study", FORMAT_VERSION, NOTE_STEPS)
        with reading(model_dir / NOTE):
            return cls(**content)
