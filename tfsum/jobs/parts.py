"""The folder in which a job keeps its finished blocks until the output is whole."""

import json
from pathlib import Path
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import (
    SCRATCH,
    read_object,
    read_versioned,
    reading,
    text_output,
    write_json,
)
from tfrecords_tools.base.remote import remove_folder
from tfsum.jobs.work import Outcome
from tfsum.store.migrations import JOB_STEPS

FORMAT_VERSION = 2
_JOB, _SUFFIX = "job.json", ".part"


class Parts:
    """The finished blocks of the job that `identity` describes. Those of another are refused.

    Attributes:
        finished: The numbers of the blocks that are stored.
    """

    def __init__(self, folder: Path, identity: dict[str, Any]) -> None:
        self.folder, self._identity = folder, json.loads(json.dumps(identity))
        files = list(folder.iterdir()) if folder.is_dir() else []
        self.finished = {int(x.stem) for x in files if x.suffix == _SUFFIX and x.stem.isdigit()}
        ours = {_JOB, *(self._path(number).name for number in self.finished)}
        is_ours = all(x.name in ours or x.name.endswith(SCRATCH) for x in files)
        if is_ours and folder / _JOB in files:
            is_ours = "format_version" in read_object(folder / _JOB)
        if folder.is_file() or not is_ours:
            raise InputError(f"{folder} is needed for the job's finished rows: move it away")
        if self.finished:
            self._check_is_same_job()

    def _check_is_same_job(self) -> None:
        theirs = read_versioned(self.folder / _JOB, "job's folder", FORMAT_VERSION, JOB_STEPS)
        differences = [
            f"{name} was {theirs.get(name)!r:.80} and is now {ours!r:.80}"
            if name.startswith("--")
            else f"{name} has changed"
            for name in {**theirs, **self._identity}
            if (ours := self._identity.get(name)) != theirs.get(name)
        ]
        if differences:
            raise InputError(
                f"{self.folder} holds the finished rows of another job: {'; '.join(differences)}. "
                "Run that job's command to finish it, name another --output, or delete that folder"
            )

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:06d}{_SUFFIX}"

    def save(self, number: int, outcomes: list[Outcome]) -> None:
        if not self.finished:
            write_json(self.folder / _JOB, {"format_version": FORMAT_VERSION, **self._identity})
        with text_output(self._path(number)) as file:
            json.dump(outcomes, file)
        self.finished.add(number)

    def read(self, number: int) -> list[Outcome]:
        """Returns a block's outcomes. A damaged block, as after a power cut, has none."""
        try:
            with reading(self._path(number)):
                return [Outcome(*each) for each in json.loads(self._path(number).read_bytes())]
        except InputError:
            return []

    def remove(self) -> None:
        """Removes the blocks before their description, so that a kill leaves none without it."""
        for number in self.finished:
            self._path(number).unlink()
        remove_folder(self.folder)
