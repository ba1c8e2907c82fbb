"""A test set, as its flagfile describes it."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, listed_paths, required, setting
from tfrecords_tools.tables.lines import read_aligned
from tfsum.settings.decoding import Decoding
from tfsum.settings.protocols import Scoring


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Files(Settings):
    input: Path = required("The file with the test set's texts, one on each line.")
    references: str | None = setting(
        None,
        "The files of references, separated by commas. Without them, the test set is not scored, "
        "and its summaries are only shown as examples.",
    )
    raw_output: bool = setting(
        False, "Spells the summaries as the training corpus does, for references in that spelling."
    )


class HeldOut(NamedTuple):
    """A test set, with how to summarize and score it.

    Attributes:
        rows: Each line's source, followed by its references.
        flags: The flags for the `summarize` command, besides the model and the output file.
    """

    name: str
    rows: list[tuple[str, ...]]
    scoring: Scoring
    flags: dict[str, Any]

    @property
    def has_references(self) -> bool:
        return len(self.rows[0]) > 1

    def output(self, run: Path) -> Path:
        """Returns the file in which a run keeps its summaries of this test set."""
        return run / "tests" / f"{self.name}.txt"


def read_test_sets(paths: list[Path]) -> list[HeldOut]:
    """Reads the test set that each flagfile describes, and names it after that file."""
    sets: dict[str, HeldOut] = {}
    for path in paths:
        if path.stem in sets:
            raise InputError(f"two test sets would be called {path.stem}: rename {path}")
        flags = Flags([f"--flagfile={path}"], "tfsum", None, [_Files, Scoring, Decoding])
        try:
            files, scoring = flags.settings(_Files), flags.settings(Scoring)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        rows = list(read_aligned([files.input, *listed_paths(files.references)], scoring.encoding))
        if not any(row[0].strip() for row in rows):
            raise InputError(f"{files.input} has no text")
        given = {"input": files.input, "raw_output": files.raw_output, "encoding": scoring.encoding}
        given.update(flags.given_of(Decoding), n_best=1)
        sets[path.stem] = HeldOut(path.stem, rows, scoring, given)
    return list(sets.values())
