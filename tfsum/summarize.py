"""Summarizes raw text: one line out for each line in, or a table with a summary column added."""

import contextlib
import dataclasses
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.files import text_output
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, setting
from tfrecords_tools.corpus.columns import Cell, Row
from tfrecords_tools.corpus.lines import check_encoding, read_lines
from tfrecords_tools.corpus.parquet import extend_parquet, read_parquet
from tfrecords_tools.corpus.tables import read_rows, table_kind
from tfrecords_tools.corpus.treebank import Sentence, read_sentences
from tfrecords_tools.features.alignment import aligned_parses
from tfsum.settings.decoding import BATCH_SIZE, Decoding
from tfsum.settings.pretrained import ModelChoice
from tfsum.settings.processor import halve_threads
from tfsum.store.model_dir import decoding_of

if TYPE_CHECKING:
    from tfsum.decoding.summarizer import Result, Summarizer

_CHECKED_SENTENCES = 100


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """Input and output."""

    input: Path | None = setting(
        None, "texts, one a line, or a CSV, TSV, JSONL or Parquet table (default: standard input)"
    )
    output: Path | None = setting(None, "the file to write, in UTF-8 (default: standard output)")
    source_column: str | None = setting(
        None, "a table's texts: a name ('source'), or a number from 1 if there is no header"
    )
    summary_column: str = setting("summary", "the column to add to a table")
    annotations: Path | None = setting(None, "CoNLL-U parses of the texts, to use as they are")
    encoding: str = setting("utf-8", "the input's text encoding")
    batch_size: int = setting(
        BATCH_SIZE, "the most texts in a batch; it changes only the speed", at_least=1
    )
    raw_output: bool = setting(False, "spell as the corpus does, to score against its references")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)
        for path in filter(None, (self.input, self.annotations)):
            if not path.exists():
                raise InputError(f"{path}: no such file")
            if self.output and path.resolve() == self.output.resolve():
                raise InputError(f"--output would overwrite the input, {path}")
        if self.source_column and not self.input:
            raise InputError("--source_column needs a table as --input")
        if self.is_parquet and not (self.output and table_kind(self.output) == "parquet"):
            raise InputError("a Parquet table is written back as one: end --output in .parquet")
        if self.table and self.output and _is_table(self.output):
            kind = table_kind(self.table)
            if table_kind(self.output) != kind or self.output.suffix.lower() == ".gz":
                raise InputError(
                    f"a table is written back in its own format, unzipped: end --output in .{kind}"
                )

    @property
    def table(self) -> Path | None:
        return self.input if self.input and (self.source_column or _is_table(self.input)) else None

    @property
    def is_parquet(self) -> bool:
        return bool(self.input and table_kind(self.input) == "parquet")

    def rows(self, added: Sequence[str]) -> Iterator[Row]:
        if self.table:
            return read_rows(self.table, [self.source_column or "source"], self.encoding, added)
        return (Row((line,), _with_tabs) for line in read_lines(self.input, self.encoding))

    def added_columns(self, n_best: int) -> dict[str, type]:
        name, parts = self.summary_column, {"": str, "_score": float}
        ranked = {
            f"{name}_{n + 1}{end}": kind for n in range(n_best) for end, kind in parts.items()
        }
        return ranked if n_best > 1 else {name: str}


def _with_tabs(values: Sequence[Cell]) -> str:
    return "\t".join("" if value is None else str(value) for value in values)


def _is_table(path: Path) -> bool:
    """A `.txt` file is a table only if a column is asked for."""
    return bool(table_kind(path)) and not path.name.lower().endswith((".txt", ".txt.gz"))


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.summarize", __doc__, [ModelChoice, _Options, Decoding])
    flags.given = {name: value for name, value in flags.given.items() if str(value) != "-"}
    choice, options = flags.settings(ModelChoice), flags.settings(_Options)
    decoding = decoding_of(choice.model_dir, flags.given_of(Decoding))
    halve_threads()

    added = options.added_columns(decoding.n_best)
    if options.input and options.output and options.is_parquet:
        column = options.source_column or "source"
        texts = (text for (text,) in read_parquet(options.input, [column]))
        cells = _cells(choice, decoding, texts, options)
        extend_parquet(options.input, options.output, added, lambda: next(cells))
        next(cells, None)
        return
    with (
        text_output(options.output) if options.output else contextlib.nullcontext(sys.stdout) as out
    ):
        rows, ahead = itertools.tee(options.rows(list(added)))
        cells = _cells(choice, decoding, (row.texts[0] for row in ahead if row.texts), options)
        for row in rows:
            print(row.extended(next(cells) if row.texts else list(added)), file=out)
        next(cells, None)  # Lets the parses be checked to their end, and the cut texts be counted.


def _cells(
    choice: ModelChoice, decoding: Decoding, texts: Iterable[str], options: _Options
) -> Iterator[list[Cell]]:
    """Each text's values for the added columns."""
    from tfsum.decoding.summarizer import Summarizer

    summarizer = Summarizer.chosen(choice, decoding)
    width, cut, total = len(options.added_columns(decoding.n_best)), 0, 0
    unit = "row" if options.table else "line"
    hidden = True if not options.output and sys.stdout.isatty() else None
    results = _results(summarizer, texts, options)
    for result in tqdm(results, "summarizing", unit=unit, disable=hidden, leave=False):
        scored = result.scored(options.raw_output)
        cells = [cell for summary, score in scored for cell in (summary, round(score, 4))]
        yield [*cells, *[None] * width][:width]
        cut, total = cut + result.cut, total + 1
    if cut:
        warn(
            f"{cut:,} of {total:,} {unit}s were cut at this model's limit of "
            f"{summarizer.featurizer.max_source_length:,} words"
        )


def _results(
    summarizer: "Summarizer", texts: Iterable[str], options: _Options
) -> Iterator["Result"]:
    if options.annotations:
        sentences = _checked_annotations(summarizer, options.annotations, options.encoding)
        texts, ahead = itertools.tee(texts)
        name = str(options.input or "standard input")
        needs_heads = summarizer.model.settings.needs_heads
        parses = aligned_parses(ahead, name, sentences, options.annotations, needs_heads)
        return summarizer.results(texts, options.batch_size, parses)
    if not options.input and sys.stdin.isatty():  # Each line is answered as it is typed.
        return (result for text in texts for result in summarizer.results([text], 1))
    return summarizer.results(texts, options.batch_size)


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


if __name__ == "__main__":
    command.run(main)
