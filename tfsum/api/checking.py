"""Checks anyone's summaries against their sources, with no trained model."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfrecords_tools.base.command import quiet_tensorflow
from tfrecords_tools.base.errors import InputError, first_few, say
from tfrecords_tools.base.hub import anywhere
from tfrecords_tools.base.settings import Given, required, setting
from tfrecords_tools.tables.cells import Cell
from tfrecords_tools.tables.columns import fold
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.table import Table
from tfrecords_tools.tables.writing import check_spares, free_names
from tfsum.jobs.running import run_job
from tfsum.jobs.work import QUICK_BLOCK, SLOW_BLOCK, Block, Outcome, Work, memory_for
from tfsum.models.judges import find_judge
from tfsum.settings.device import Computing
from tfsum.settings.judging import USUAL_JUDGE, Judging
from tfsum.settings.ray_cluster import RayCluster

if TYPE_CHECKING:
    from tfsum.checking.verdicts import Inspector, Verdict
    from tfsum.inference.results import Checked
    from tfsum.models.loading import Loader

CHECKS = {"confidence": float, "warnings": str, "support": float, "evidence": str}


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Reading):
    """The table to check."""

    input: Path = required("Reads the sources and summaries from this table, folder or glob.")
    output: Path | None = setting(
        None,
        "Writes the checked table to this file, whose extension chooses its format, or as shards "
        "to this folder. The default is standard output.",
    )
    source_column: str = setting(
        "source", "Names the column of sources, or gives its number from 1 if there is no header."
    )
    summary_column: str = setting("summary", "Names or numbers the column of summaries to check.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if fold(self.source_column) == fold(self.summary_column):
            raise InputError(f"the column {self.source_column!r} would be checked against itself")


CLASSES = [_Options, Judging, Computing, RayCluster]


def start_device(computing: Computing) -> "Loader":
    """Starts TensorFlow on the device, and returns what loads models in the form that suits it."""
    from tfsum.hardware import choose_precision, use_device
    from tfsum.models.loading import Loader
    from tfsum.models.quantizing import check_int8_runs

    on_gpu = bool(use_device(computing.device if computing.may_use_gpu else "cpu"))
    if computing.quantization:
        check_int8_runs()
    compiles = on_gpu if computing.jit_compile is None else computing.jit_compile
    precision = choose_precision("auto" if compiles and on_gpu else "float32", fits_float16=False)
    return Loader(bool(computing.quantization), compiles, precision)


def open_inspector(judge: str | None, min_support: float, computing: Computing) -> "Inspector":
    """Returns what checks pairs of a summary and its source, under the named judge."""
    from tfsum.checking.judge import Judge
    from tfsum.checking.verdicts import Inspector
    from tfsum.store.judges import load_judge

    if not judge:
        quiet_tensorflow()
        return Inspector(None)
    return Inspector(Judge(*load_judge(judge, load=start_device(computing)), min_support))


def check_file(given: Given) -> None:
    """Writes a copy of a table, with each summary's support, warnings and evidence added."""
    options, judge = given.settings(_Options), given.settings(Judging).name(USUAL_JUDGE)
    judge = judge and anywhere(judge)
    table = Table.find(options.input, options)
    check_spares(options.output, [options.input, *table.files])
    columns = [options.summary_column, options.source_column]
    checks = ["support", "warnings", "evidence"] if judge else ["warnings"]
    names = free_names(table, columns, checks, "checked")
    added = {name: CHECKS[check] for name, check in zip(names, checks, strict=True)}
    work = _Checking(judge, given.settings(Judging).threshold(), given.settings(Computing), checks)
    run_job(work, table, columns, options.output, added, given.settings(RayCluster))


class _Checking(Work):
    """Checks rows of a summary and its source."""

    doing = "checking"

    def __init__(
        self, judge: str | None, min_support: float, computing: Computing, checks: Sequence[str]
    ) -> None:
        self._min_support = min_support
        self._judge, self._computing, self._checks = judge, computing, checks
        self.block_rows = SLOW_BLOCK if judge else QUICK_BLOCK
        self.takes_gpu = bool(judge) and computing.may_use_gpu

    @functools.cached_property
    def _inspector(self) -> "Inspector":
        return open_inspector(self._judge, self._min_support, self._computing)

    def identity(self) -> dict[str, Any]:
        judge = self._judge and find_judge(self._judge).identity()
        flags = {"--min_support": self._min_support, "--quantization": self._computing.quantization}
        return {"the judge": judge, **flags}

    def memory(self) -> int:
        return memory_for(find_judge(self._judge).weight_files() if self._judge else ())

    def in_blocks(self, blocks: Iterable[Block]) -> Iterator[list[Outcome]]:
        return (list(self.streamed(block.rows)) for block in blocks)

    def streamed(self, rows: Iterable[Sequence[str]]) -> Iterator[Outcome]:
        for verdict in self._inspector(rows):
            yield Outcome(list(cells_of(verdict, self._checks)), verdict.warnings)

    def reported(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        doubts = Doubts()
        for outcome in outcomes:
            doubts.count(outcome.notes)
            yield outcome
        if self._judge:
            doubts.report("row")


def cells_of(found: "Checked | Verdict", names: Sequence[str]) -> Iterator[Cell]:
    """Yields the named results of one summary, as a table shows them."""
    for name in names:
        value = getattr(found, name)
        if isinstance(value, float):
            value = round(value, 4 if name == "score" else 3)
        yield "; ".join(value) if isinstance(value, list) else value


class Doubts:
    """Counts the summaries that the judge doubts or can't read, and says so at the end."""

    def __init__(self) -> None:
        self._unsupported: list[int] = []
        self._total = self._unread = self._blank = 0

    def count(self, warnings: Sequence[str]) -> None:
        from tfsum.checking.inspection import NOT_CHECKED, UNSUPPORTED
        from tfsum.checking.verdicts import BLANK

        self._total += 1
        self._blank += BLANK in warnings
        self._unread += any(warning.startswith(NOT_CHECKED) for warning in warnings)
        if UNSUPPORTED in warnings:
            self._unsupported.append(self._total)

    def report(self, unit: str) -> None:
        count = len(self._unsupported)
        line = f"The judge doubts {count:,} of {self._total:,} summaries"
        if count:
            line += f", in {unit}(s) {first_few(self._unsupported)}"
        line += f". {self._unread:,} are not in English, and not checked" * bool(self._unread)
        say(line + f". {self._blank:,} are blank, or have a blank source" * bool(self._blank))
