"""Compares trained models in one HTML page, with its figures and tables as PNG and CSV files."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import check_replaceable
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.plugins import Plugins
from tfrecords_tools.base.settings import Settings, listed_paths, required, setting
from tfsum.settings.held_out import read_test_sets
from tfsum.settings.judging import Judging
from tfsum.store.model_dir import Description
from tfsum.studies.processes import Processes
from tfsum.studies.reports import PAGE
from tfsum.studies.work import decode


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """The report."""

    runs: str = required(
        "The model_dirs to compare, separated by commas. The others are tested against the first."
    )
    output_dir: Path = required(
        "The folder to write the report to: a new one, or an earlier report to replace."
    )
    test_sets: str | None = setting(
        None, "The flagfiles of the test sets to score the models on, separated by commas."
    )


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.report", __doc__, [_Options, Judging, Plugins])
    options = flags.settings(_Options)
    runs = list(dict.fromkeys(listed_paths(options.runs)))
    if not runs:
        raise InputError("--runs names no folder")
    for run in (run for run in runs if not (run / "tests").is_dir()):
        Description.read(run)
    test_sets = read_test_sets(listed_paths(options.test_sets))
    check_replaceable(options.output_dir, PAGE)
    processes = Processes()
    processes.each(lambda run: decode(run, test_sets, processes), runs)

    from tfsum.studies.reports.writing import write_report

    write_report(runs, test_sets, options.output_dir, flags.settings(Judging))


if __name__ == "__main__":
    command.run(main)
