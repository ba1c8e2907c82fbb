"""Reads the summaries, references and sources that `evaluate` scores, from files or memory."""

import contextlib
import dataclasses
import itertools
import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import listed, listed_paths, required, setting
from tfrecords_tools.tables.columns import ListColumnError, MissingColumnError, fold
from tfrecords_tools.tables.lines import aligned, read_lines
from tfrecords_tools.tables.memory import MemoryTable, MemoryTexts
from tfrecords_tools.tables.reading import SEPARATORS, Reading
from tfrecords_tools.tables.table import Table, names_table
from tfrecords_tools.text.marks import with_separators, without_marks
from tfrecords_tools.text.markup import without_markup

_SUMMARY_COLUMNS = ("summary", "summary_1")  # What `summarize` calls its only or its best summary.
# Without `--source_column`, tables that share one of these columns must agree in it.
_SOURCE_COLUMNS = ("source", "text", "article", "document")
# What `summarize` adds to a line's best summary: a score or a confidence with more cells after it,
# a confidence alone if an editor has trimmed the line, or no confidence and any warnings.
_AFTER_SUMMARY = re.compile(r"\t(?:-?\d+\.\d+\t.*|[01]\.\d+|\t(?:[a-z ]+(?:[:;].*)?)?)")

Input = Path | MemoryTable | MemoryTexts


class Texts(NamedTuple):
    """The texts to score, as columns of equal length. Rows with nothing to score are left out."""

    hypotheses: list[str]
    references: list[list[str]]
    baseline: list[str] | None
    sources: list[str] | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Inputs(Reading):
    """What to score: files with one text a line, or tables."""

    hypotheses: Input = required("The file or table of summaries or translations to score.")
    references: str | list[Input] | None = setting(
        None,
        "The files or tables of references, separated by commas. By default, the references are "
        "read from the table of the hypotheses.",
    )
    baseline: Input | None = setting(
        None, "Another system's hypotheses, to compare with in a paired test."
    )
    sources: Input | None = setting(
        None,
        "The texts that were summarized. They are used to count warnings, and to score a baseline "
        "that copies their first words.",
    )
    hypothesis_column: str | None = setting(
        None,
        "The table column that has the hypotheses: a name, or a number from 1 if there is no "
        "header. The default is 'summary'.",
    )
    reference_column: str | None = setting(
        None,
        "The table columns that have the references, separated by commas. The default is 'target'.",
    )
    source_column: str | None = setting(
        None,
        "The table column that has the sources. All tables with this column must list the same "
        "sources in the same order. Without this flag, that holds for the columns "
        f"{', '.join(_SOURCE_COLUMNS)}.",
    )

    def read(self) -> Texts:
        references = self._reference_inputs()
        if not (references or self._is_table(self.hypotheses, self.hypothesis_column)):
            raise InputError("--references is required, unless --hypotheses is a table with them")
        systems = [self.hypotheses, *filter(None, [self.baseline])]
        named = [(path, self._hypotheses(path)) for path in systems]
        for path in references or [self.hypotheses]:
            named += [(path, column) for column in self._references(path)]
        count = len(named)
        sources = self._sources([*systems, *references])
        rows = list(aligned([*named, *sources]))
        _check_same_sources(sources)
        if not self.source_column:
            self._check_shared_columns([*systems, *references], sources)
        filled = [row for row in rows if any(text.strip() for text in row[:count])]
        columns = [[row[i] for row in filled] for i in range(count + len(sources))]
        if not any(text.strip() for column in columns[len(systems) : count] for text in column):
            named_by = ",".join(map(str, references or [self.hypotheses]))
            raise InputError(f"{named_by}: there is no reference to score by")
        return Texts(
            hypotheses=columns[0],
            references=columns[len(systems) : count],
            baseline=columns[1] if self.baseline else None,
            sources=columns[count] if sources else None,
        )

    def _reference_inputs(self) -> list[Input]:
        given = self.references
        return given if isinstance(given, list) else [*listed_paths(given)]

    def _is_table(self, path: Input, column: str | None) -> bool:
        """Returns whether to read a file as a table.

        A `.txt` file is a table if a column is asked for, and no other input is named as a table.
        """
        named = [self.hypotheses, self.baseline, self.sources, *self._reference_inputs()]
        may_be = column and isinstance(path, Path) and not any(map(_names_table, named))
        return _names_table(path) or bool(may_be)

    def _lines(self, path: Input) -> list[str]:
        if isinstance(path, MemoryTexts):
            return [" ".join(with_separators(text).split()) for text in path.texts]
        assert isinstance(path, Path)
        return list(read_lines(path, self.encoding))

    def _column(self, path: Input, names: tuple[str, ...], flag: str) -> list[str]:
        """Returns the texts of the first of the named columns that the table has."""
        assert not isinstance(path, MemoryTexts)
        table = Table.find(path, self) if isinstance(path, Path) else path
        try:
            return [text for (text,) in table.texts(names[:1])]
        except MissingColumnError as error:
            if names[1:] and error.has(names[1]):
                return self._column(path, names[1:], flag)
            advice = f"Name it with --{flag}"
            if isinstance(path, Path):
                advice += (
                    ", or number it if there is no header. For a file with one text a line, end "
                    "its name in .txt"
                )
            raise error.with_advice(advice) from error
        except ListColumnError as error:
            if flag != "reference_column":
                raise
            advice = f"name each reference in it, as in {error.column}.0,{error.column}.1"
            raise ListColumnError(error.where, error.column, advice) from error

    def _hypotheses(self, path: Input) -> list[str]:
        if self._is_table(path, self.hypothesis_column):
            names = (self.hypothesis_column,) if self.hypothesis_column else _SUMMARY_COLUMNS
            return self._column(path, names, "hypothesis_column")
        lines = self._lines(path)
        if isinstance(path, Path) and lines and _starts_table(lines[0]):
            raise InputError(
                f"{path}, line 1: this is a table with a summary column, and can't be scored as "
                "lines: end its name in .csv, .tsv or .jsonl"
            )
        return list(map(_best_summary, lines))

    def _references(self, path: Input) -> list[list[str]]:
        """Returns a file's references as one or more columns.

        HTML is removed from a table's references, as it is from the targets that a model learns.
        """
        if not self._is_table(path, self.reference_column):
            return [list(map(_best_summary, self._lines(path)))]
        names = listed(self.reference_column) or ["target"]
        own = fold(self.hypothesis_column or _SUMMARY_COLUMNS[0])
        if path == self.hypotheses and own in map(fold, names):
            raise InputError(f"{path}: the column {own!r} would be scored against itself")
        columns = (self._column(path, (name,), "reference_column") for name in names)
        return [[without_markup(with_separators(text)) for text in column] for column in columns]

    def _sources(self, paths: list[Input]) -> list[tuple[Input, list[str]]]:
        """Returns the sources from `--sources`, and then from each table with `--source_column`."""
        found, missing = [], None
        if self.sources and not self._is_table(self.sources, self.source_column):
            found.append((self.sources, self._lines(self.sources)))
        elif self.sources:
            name = self.source_column or "source"
            found.append((self.sources, self._column(self.sources, (name,), "source_column")))
        if not self.source_column:
            return found
        for path in filter(_names_table, dict.fromkeys(paths)):
            try:
                found.append((path, self._column(path, (self.source_column,), "source_column")))
            except MissingColumnError as error:
                missing = missing or error
        if not found:
            raise missing or InputError("--source_column needs a table, or --sources")
        return found

    def _check_shared_columns(
        self, paths: list[Input], given: list[tuple[Input, list[str]]]
    ) -> None:
        """Compares the tables' sources where no flag names their column.

        `given` has the texts of `--sources`, if any, which stand for a column `source`.
        """
        tables = list(filter(_names_table, dict.fromkeys(paths)))
        scored = list(map(fold, [self.hypothesis_column or "", *listed(self.reference_column)]))
        for name in (name for name in _SOURCE_COLUMNS if name not in scored):
            found = list(given) if name == "source" else []
            for path in tables if len(tables) + len(found) > 1 else ():
                with contextlib.suppress(InputError):  # The table has no such column of texts.
                    found.append((path, self._column(path, (name,), "source_column")))
            _check_same_sources(found, f", or give --source_column if the sources aren't {name!r}")


def _names_table(path: Input | None) -> bool:
    return names_table(path) if isinstance(path, Path) else isinstance(path, MemoryTable)


def _check_same_sources(files: list[tuple[Input, list[str]]], advice: str = "") -> None:
    """Raises an error if two files have different sources in the same row."""
    for (path, ours), (other, theirs) in itertools.pairwise(files):
        for number, (one, another) in enumerate(zip(ours, theirs, strict=False), 1):
            if one != another and _opening(one) != _opening(another):
                raise InputError(
                    f"row {number:,} has one source in {path} and another in {other}: put their "
                    f"rows in the same order{advice}"
                )


def _opening(source: str) -> list[str]:
    """Returns a source's first words, which stay the same if a spreadsheet cuts or escapes it."""
    text = unicodedata.normalize("NFC", without_marks(without_markup(source)))
    return re.findall(r"\w+", text.casefold())[:50]


def _best_summary(line: str) -> str:
    """Drops the cells that `summarize` adds to a line under `--checks` and `--n_best`."""
    summary = line.partition("\t")[0]
    return summary if _AFTER_SUMMARY.fullmatch(line, len(summary)) else line


def _starts_table(line: str) -> bool:
    """Returns whether the line is a header or a JSON object that `summarize` could have written."""
    if line.startswith("{"):
        return any(f', "{name}": ' in line for name in _SUMMARY_COLUMNS)
    return any(name in _SUMMARY_COLUMNS for s in SEPARATORS.values() for name in line.split(s)[1:])
