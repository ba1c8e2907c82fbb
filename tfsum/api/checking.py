"""Checks anyone's summaries against their sources, with no trained model."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from tfrecords_tools.base.errors import InputError, first_few, say
from tfrecords_tools.base.settings import Given, required, setting
from tfrecords_tools.tables.cells import Cell
from tfrecords_tools.tables.columns import fold
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.table import Table
from tfrecords_tools.tables.writing import check_spares, free_names, write_table
from tfsum.settings.device import Device
from tfsum.settings.judging import USUAL_JUDGE, Judging

if TYPE_CHECKING:
    from tfsum.checking.verdicts import Verdict
    from tfsum.inference.results import Checked

CHECKS = {"confidence": float, "warnings": str, "support": float, "evidence": str}


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Reading):
    """The table to check."""

    input: Path = required("Reads the sources and summaries from this table, folder or glob.")
    output: Path | None = setting(
        None,
        "Writes the checked table to this file, whose extension chooses its format. The default "
        "is standard output.",
    )
    source_column: str = setting(
        "source", "Names the column of sources, or gives its number from 1 if there is no header."
    )
    summary_column: str = setting("summary", "Names or numbers the column of summaries to check.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if fold(self.source_column) == fold(self.summary_column):
            raise InputError(f"the column {self.source_column!r} would be checked against itself")


CLASSES = [_Options, Judging, Device]


def check_pairs(
    pairs: Iterable[Sequence[str]], judge: str | None, device: str = "auto"
) -> Iterator["Verdict"]:
    """Yields the verdict on each pair of a summary and its source, under the named judge."""
    from tfsum.checking.judge import Judge
    from tfsum.checking.verdicts import verdicts
    from tfsum.hardware import use_device
    from tfsum.store.judges import load_judge

    if not judge:
        return verdicts(pairs, None)
    use_device(device)
    return verdicts(pairs, Judge(*load_judge(judge)))


def judge_to_check_with(given: Given) -> str | None:
    judging = given.settings(Judging)
    return USUAL_JUDGE if judging.judge is None else judging.name


def check_file(given: Given) -> None:
    """Writes a copy of a table, with each summary's support, warnings and evidence added."""
    options, judge = given.settings(_Options), judge_to_check_with(given)
    table = Table.find(options.input, options)
    check_spares(options.output, [options.input, *table.files])
    columns = [options.summary_column, options.source_column]
    checks = ["support", "warnings", "evidence"] if judge else ["warnings"]
    names = free_names(table, columns, checks, "checked")
    added = {name: CHECKS[check] for name, check in zip(names, checks, strict=True)}
    compute = functools.partial(_cells, judge, given.settings(Device).device, checks)
    write_table(table, columns, options.output, added, compute)


def _cells(
    judge: str | None, device: str, checks: Sequence[str], rows: Iterable[Sequence[str]]
) -> Iterator[list[Cell]]:
    doubts, found = Doubts(), check_pairs(rows, judge, device)
    for verdict in tqdm(found, "checking", unit="row", disable=None, leave=False):
        doubts.count(verdict.warnings)
        yield list(cells_of(verdict, checks))
    if judge:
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
        self._total = self._unread = 0

    def count(self, warnings: Sequence[str]) -> None:
        from tfsum.checking.inspection import NOT_CHECKED, UNSUPPORTED

        self._total += 1
        self._unread += any(warning.startswith(NOT_CHECKED) for warning in warnings)
        if UNSUPPORTED in warnings:
            self._unsupported.append(self._total)

    def report(self, unit: str) -> None:
        count = len(self._unsupported)
        line = f"The judge doubts {count:,} of {self._total:,} summaries"
        if count:
            line += f", in {unit}(s) {first_few(self._unsupported)}"
        say(line + f". {self._unread:,} are not in English, and not checked" * bool(self._unread))
