"""Trains several models under one budget, summarizes the test sets and writes a report.

Running the same command again resumes the study.
"""

from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import say
from tfrecords_tools.base.files import check_replaceable
from tfrecords_tools.base.flags import Flags, as_arguments
from tfrecords_tools.base.settings import listed_paths
from tfrecords_tools.corpus.generated import write_demo_corpus
from tfrecords_tools.corpus.sources import Corpus
from tfsum.settings.configs import CONFIGS, Size
from tfsum.settings.held_out import read_test_sets
from tfsum.settings.judging import Judging
from tfsum.studies import work
from tfsum.studies.plan import CLASSES, LIMITS, Run, Study, plan
from tfsum.studies.processes import Processes
from tfsum.studies.reports import PAGE
from tfsum.training.job import DEMO_CORPUS


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.study", __doc__, CLASSES, CONFIGS)
    study = flags.settings(Study)
    if not (study.data_dir or flags.given_of(Corpus)):
        argv = _as_demo(argv, flags, study)
        flags = Flags(argv, "tfsum.study", __doc__, CLASSES, CONFIGS)
    runs = plan(argv, flags)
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


def _as_demo(argv: Sequence[str], flags: Flags, study: Study) -> list[str]:
    """Returns the arguments for the demo corpus at size `tiny`. The typed flags still win."""
    say("No corpus was named, so the study runs at size tiny on the generated demo corpus.")
    corpus = write_demo_corpus(study.output_dir / DEMO_CORPUS)
    files = {name: path for name, path in vars(corpus).items() if isinstance(path, Path)}
    typed = {name: value for name, value in flags.given.items() if flags.was_typed(name)}
    tiny = Size.named("tiny").training.train_steps
    limit = {} if typed.keys() & LIMITS else {"train_steps": tiny}
    return [*argv, "--flagfile=configs/tiny.flags", *as_arguments(files | typed | limit)]


if __name__ == "__main__":
    command.run(main)
