"""Opens a model, and summarizes files and tables with it."""

import dataclasses
import functools
import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.settings import Given, setting
from tfrecords_tools.corpus.treebank import Sentence, read_sentences
from tfrecords_tools.features.alignment import aligned_parses
from tfrecords_tools.tables.cells import Cell
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.table import Table, names_table
from tfrecords_tools.tables.writing import output_kind, write_table
from tfsum.settings.decoding import BATCH_SIZE, PHRASE_SETTINGS, Decoding
from tfsum.settings.device import Device
from tfsum.settings.pretrained import ModelChoice
from tfsum.settings.processor import halve_threads
from tfsum.store.model_dir import decoding_of

if TYPE_CHECKING:
    from tfsum.inference.results import Checked, Result
    from tfsum.inference.summarizer import Summarizer

_CHECKED_SENTENCES = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Reading):
    """Input and output."""

    input: Path | None = setting(
        None,
        "Reads the texts from a file with one on each line, or from a table, or from a folder or "
        "glob of tables. The default is standard input.",
    )
    output: Path | None = setting(
        None,
        "Writes the summaries to this file, whose extension chooses its format. The default "
        "is standard output.",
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
    batch_size: int = setting(
        BATCH_SIZE,
        "Decodes at most this many texts in a batch. On a CPU it changes only the speed.",
        at_least=1,
    )
    raw_output: bool = setting(
        False,
        "Writes summaries as the training corpus spells them, for scoring against its references.",
    )
    checks: bool = setting(
        False,
        "Adds each summary's confidence, and warnings about where it departs from its source.",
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
        inputs = [self.input, self.annotations, *self.table.files]
        for path in filter(None, inputs):
            if self.output and self.output.resolve().is_relative_to(path.resolve()):
                problem = "would become part of" if path.is_dir() else "would overwrite"
                raise InputError(f"--output {problem} the input, {path}")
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

    def added_columns(self, n_best: int) -> dict[str, type]:
        """Returns the name and the type of each column to add.

        Each of the `n_best` summaries gets a column for its text, one for its score if there are
        several, and two more under `--checks`.
        """
        name = self.summary_column
        columns: dict[str, type] = {}
        for ranked in [f"{name}_{n + 1}" for n in range(n_best)] if n_best > 1 else [name]:
            prefix = "" if ranked == _Options.summary_column else f"{ranked}_"
            columns.update({ranked: str, **({f"{prefix}score": float} if n_best > 1 else {})})
            if self.checks:
                columns.update({f"{prefix}confidence": float, f"{prefix}warnings": str})
        return columns

    def cells(self, found: "Checked", n_best: int) -> list[Cell]:
        """Returns one summary's values, in the order of `added_columns`."""
        cells: list[Cell] = [found.summary, *([round(found.score, 4)] if n_best > 1 else [])]
        if self.checks:
            cells += [found.confidence and round(found.confidence, 3), "; ".join(found.warnings)]
        return cells


CLASSES = [ModelChoice, _Options, Decoding, Device]


def open_model(choice: ModelChoice, decoding: Decoding, device: str) -> "Summarizer":
    """Starts TensorFlow on `device`, and loads the chosen model."""
    from tfsum.hardware import use_device
    from tfsum.inference.summarizer import Summarizer

    use_device(device)
    return Summarizer.chosen(choice, decoding)


def summarize_file(given: Given) -> None:
    """Writes the summaries of a file of lines, or a copy of a table with the summaries added."""
    choice, options = given.settings(ModelChoice), given.settings(_Options)
    decoding = decoding_of(choice, given.given_of(Decoding))
    halve_threads()

    is_limited = decoding.max_chars or decoding.must_include or decoding.never
    is_table = output_kind(options.table, options.output) != "lines"
    if is_table and (is_limited or options.phrase_columns) and "checks" not in given.given:
        options = dataclasses.replace(options, checks=True)  # Checks report unmet limits.
    added = options.added_columns(decoding.n_best)
    compute = functools.partial(_cells, choice, decoding, options, given.settings(Device).device)
    columns = [options.source_column or "source", *options.phrase_columns.values()]
    write_table(options.table, columns, options.output, added, compute)


def _cells(
    choice: ModelChoice,
    decoding: Decoding,
    options: _Options,
    device: str,
    rows: Iterable[tuple[str, ...]],
) -> Iterator[list[Cell]]:
    """Summarizes each row's text, and yields its values for the added columns."""
    from tfsum.inference.results import unmet_notice

    summarizer = open_model(choice, decoding, device)
    width, cut, total = len(options.added_columns(decoding.n_best)), 0, 0
    unit = "line" if options.has_lines else "row"
    hidden = True if not options.output and sys.stdout.isatty() else None
    results, unmet = _results(summarizer, rows, options), []
    for result in tqdm(results, "summarizing", unit=unit, disable=hidden, leave=False):
        each = (
            options.cells(found, decoding.n_best) for found in result.checked(options.raw_output)
        )
        cells = list(itertools.chain(*each))
        yield [*cells, *[None] * width][:width]
        cut, total = cut + result.cut, total + 1
        if result.unmet:
            unmet.append(total)
    if unmet:
        warn(unmet_notice(unmet, unit))
    if cut:
        warn(
            f"{cut:,} of {total:,} {unit}s were cut at this model's limit of "
            f"{summarizer.featurizer.max_source_length:,} words"
        )


def _results(
    summarizer: "Summarizer", rows: Iterable[tuple[str, ...]], options: _Options
) -> Iterator["Result"]:
    names = ["text", *options.phrase_columns]
    items = summarizer.items(dict(zip(names, row, strict=True)) for row in rows)
    if options.annotations:
        sentences = _checked_annotations(summarizer, options.annotations, options.encoding)
        items, ahead = itertools.tee(items)
        texts, name = (item.text for item in ahead), str(options.input or "standard input")
        needs_heads = summarizer.model.settings.needs_heads
        parses = aligned_parses(texts, name, sentences, options.annotations, needs_heads)
        items = (item._replace(parse=parse) for item, parse in zip(items, parses, strict=True))
    elif not options.input and sys.stdin.isatty():  # Each line is answered as it is typed.
        return (found for item in items for found in summarizer.results([item], 1, options.checks))
    return summarizer.results(items, options.batch_size, options.checks)


def _checked_annotations(summarizer: "Summarizer", path: Path, encoding: str) -> Iterator[Sentence]:
    model, classes = summarizer.model, summarizer.featurizer.annotator.classes
    known = classes.pop("tags")
    if not summarizer.tokenizer.uses_annotator:
        raise InputError(f"--annotations: this {model.settings.model} uses no tags or heads")
    sentences = read_sentences(path, encoding, [name for name in classes if name in model.features])
    sample = list(itertools.islice(sentences, _CHECKED_SENTENCES))
    tags = [tag for sentence in sample for tag in sentence.parsed.tags]
    unknown = [tag for tag in tags if tag not in known]
    if "tags" in model.features and 2 * len(unknown) > len(tags):
        raise InputError(
            f"{path}: most of its tags, such as {unknown[0]}, are not among this model's, which "
            f"are {' '.join(known[:-1])}"
        )
    return itertools.chain(sample, sentences)
