"""What `summarize` reads, and which columns it adds."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import setting
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.table import Table, names_table
from tfrecords_tools.tables.writing import check_spares, free_names, output_kind
from tfsum.api.checking import CHECKS
from tfsum.settings.decoding import BATCH_SIZE, COMPILED_BATCH_SIZE, PHRASE_SETTINGS


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(Reading):
    """Input and output."""

    input: Path | None = setting(
        None,
        "Reads the texts from a file with one on each line, or from a table, or from a folder or "
        "glob of tables. The default is standard input.",
    )
    output: Path | None = setting(
        None,
        "Writes the summaries to this file, whose extension chooses its format, or as shards to "
        "this folder. The default is standard output.",
    )
    source_column: str | None = setting(
        None,
        "Names the input table's column of texts, or gives its number from 1 if the table has no "
        "header. The default is 'source'.",
    )
    must_include_column: str | None = setting(
        None,
        "Names the input table's column of phrases that each row's summary must contain, in "
        "addition to --must_include.",
    )
    never_column: str | None = setting(
        None,
        "Names the input table's column of phrases that each row's summary must not contain, in "
        "addition to --never.",
    )
    summary_column: str = setting(
        "summary", "Names the column of summaries that is added to a table."
    )
    annotations: Path | None = setting(
        None, "Reads the texts' parses from this CoNLL-U file, instead of annotating the texts."
    )
    batch_size: int | None = setting(
        None,
        f"Puts at most this many texts in a batch. The default is {BATCH_SIZE}, or "
        f"{COMPILED_BATCH_SIZE} when compiled, and fewer if memory runs out. In float32 on a "
        "CPU, only the speed changes.",
        at_least=1,
    )
    raw_output: bool = setting(
        False,
        "Writes summaries as the training corpus spells them, for scoring against its references.",
    )
    checks: bool = setting(
        False,
        "Adds each summary's confidence, and warnings about where it departs from its source. With "
        "a judge, a table gets these unasked, and each summary's support and evidence.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.source_column and not self.input:
            raise InputError("--source_column needs a table as --input")
        for name in self.phrase_columns if self.has_lines else ():
            raise InputError(f"--{name}_column needs a table as --input")
        for path in filter(None, (self.input if self.has_lines else None, self.annotations)):
            if not path.exists():
                raise InputError(f"{path}: no such file")
        check_spares(self.output, [self.input, self.annotations, *self.table.files])
        output_kind(self.table, self.output)

    @functools.cached_property
    def table(self) -> Table:
        if self.input and (self.source_column or names_table(self.input)):
            return Table.find(self.input, self)
        return Table.of_lines(self.input, self)

    @property
    def has_lines(self) -> bool:
        return self.table.kind == "lines"

    @property
    def phrase_columns(self) -> dict[str, str]:
        """The phrase columns that flags name, keyed by the decoding setting that each adds to."""
        columns = {name: getattr(self, f"{name}_column") for name in PHRASE_SETTINGS}
        return {name: column for name, column in columns.items() if column}

    @property
    def read_columns(self) -> list[str]:
        return [self.source_column or "source", *self.phrase_columns.values()]

    def added_columns(self, n_best: int, checks: Sequence[str]) -> dict[str, type]:
        """Returns the name and the type of each column to add.

        Each of the `n_best` summaries gets a column for its text, one for its score if there are
        several, and one for each of `checks`.
        """
        name = self.summary_column
        columns: dict[str, type] = {}
        for ranked in [f"{name}_{n + 1}" for n in range(n_best)] if n_best > 1 else [name]:
            columns.update({ranked: str, **({f"{ranked}_score": float} if n_best > 1 else {})})
            names = [f"{ranked}_{check}" for check in checks]
            if checks and ranked == Options.summary_column:
                names = free_names(self.table, self.read_columns, checks, ranked)
            columns.update(zip(names, map(CHECKS.__getitem__, checks), strict=True))
        return columns
