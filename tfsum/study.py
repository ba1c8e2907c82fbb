"""Trains several models under one budget, summarizes the test sets and writes a report.

Running the same command again resumes the study.
"""

from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.files import check_replaceable
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import listed_paths
from tfsum.settings.configs import CONFIGS
from tfsum.settings.held_out import read_test_sets
from tfsum.settings.judging import Judging
from tfsum.studies import work
from tfsum.studies.plan import CLASSES, Run, Study, plan
from tfsum.studies.processes import Processes
from tfsum.studies.reports import PAGE


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.study", __doc__, CLASSES, CONFIGS)
    study, runs = flags.settings(Study), plan(argv, flags)
    further = listed_paths(study.test_sets)
    read_test_sets(further)  # Reports a mistake in a test set before any training starts.
    check_replaceable(study.output_dir / "report", PAGE)
    work.prepare(runs)
    test_sets = read_test_sets([*work.own_test_set(runs[0], study.output_dir), *further])
    processes = Processes(study.jobs)

    def task(run: Run) -> None:
        work.train(run, processes)
        work.decode(run.model_dir, test_sets, processes)

    processes.each(task, runs)

    from tfsum.studies.reports.writing import write_report

    write_report([run.model_dir for run in runs], test_sets, study.output_dir / "report", Judging())


if __name__ == "__main__":
    command.run(main)
