"""Opens a model, and summarizes files and tables with it."""

import dataclasses
import functools
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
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
from tfrecords_tools.tables.writing import check_spares, free_names, output_kind, write_table
from tfsum.api.checking import CHECKS, Doubts, cells_of
from tfsum.settings.decoding import BATCH_SIZE, PHRASE_SETTINGS, Decoding
from tfsum.settings.device import Device
from tfsum.settings.judging import Judging
from tfsum.settings.pretrained import ModelChoice
from tfsum.settings.processor import halve_threads
from tfsum.store.model_dir import JUDGE, decoding_of

if TYPE_CHECKING:
    from tfsum.inference.results import Result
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
            if checks and ranked == _Options.summary_column:
                names = free_names(self.table, self.read_columns, checks, ranked)
            columns.update(zip(names, map(CHECKS.__getitem__, checks), strict=True))
        return columns


CLASSES = [ModelChoice, _Options, Decoding, Judging, Device]


def open_model(given: Given, decoding: Decoding) -> "Summarizer":
    """Starts TensorFlow on the given device, and loads the given model with its judge."""
    from tfsum.hardware import use_device
    from tfsum.inference.summarizer import Summarizer

    choice, judging = given.settings(ModelChoice), given.settings(Judging)
    use_device(given.settings(Device).device)
    return Summarizer.chosen(choice, decoding, judging)


def summarize_file(given: Given) -> None:
    """Writes the summaries of a file of lines, or a copy of a table with the summaries added."""
    choice, options = given.settings(ModelChoice), given.settings(_Options)
    decoding, judging = decoding_of(choice, given.given_of(Decoding)), given.settings(Judging)
    halve_threads()

    is_stored = judging.judge is None and choice.model_dir and (choice.model_dir / JUDGE).exists()
    judges = bool(judging.name or is_stored) and given.given.get("checks", True)
    is_limited = decoding.max_chars or decoding.must_include or decoding.never
    is_table = output_kind(options.table, options.output) != "lines"
    # Checks report unmet limits too.
    shows = given.given.get("checks", is_table and (is_limited or options.phrase_columns or judges))
    shown = [*CHECKS][: 4 if judges and is_table else 2] if shows else []
    added = options.added_columns(decoding.n_best, shown)
    options = dataclasses.replace(options, checks=bool(shows or judges))
    compute = functools.partial(_cells, given, decoding, options, shown, len(added))
    write_table(options.table, options.read_columns, options.output, added, compute)


def _cells(
    given: Given,
    decoding: Decoding,
    options: _Options,
    checks: Sequence[str],
    width: int,
    rows: Iterable[tuple[str, ...]],
) -> Iterator[list[Cell]]:
    """Summarizes each row's text, and yields its values for the `width` added columns."""
    from tfsum.inference.results import unmet_notice

    summarizer = open_model(given, decoding)
    names = ["summary", *["score"] * (decoding.n_best > 1), *checks]
    cut, total, doubts = 0, 0, Doubts()
    unit = "line" if options.has_lines else "row"
    hidden = True if not options.output and sys.stdout.isatty() else None
    results, unmet = _results(summarizer, rows, options), []
    for result in tqdm(results, "summarizing", unit=unit, disable=hidden, leave=False):
        ranked = result.checked(options.raw_output)
        cells = [cell for found in ranked for cell in cells_of(found, names)]
        yield [*cells, *[None] * width][:width]
        cut, total = cut + result.cut, total + 1
        doubts.count(ranked[0].warnings)
        if result.unmet:
            unmet.append(total)
    if options.checks and summarizer.pipeline.judge:
        doubts.report(unit)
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
