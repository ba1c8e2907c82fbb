"""The flags that name a corpus, and the reading of its splits."""

import dataclasses
import io
import itertools
import operator
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError, first_line
from tfrecords_tools.base.settings import setting
from tfrecords_tools.tables.columns import find_column
from tfrecords_tools.tables.limits import MOST_CHARACTERS, TOO_LONG
from tfrecords_tools.tables.lines import read_aligned, read_lines
from tfrecords_tools.tables.listing import shards
from tfrecords_tools.tables.memory import MemoryTable
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.table import Table

SPLITS = ("train", "valid", "test")
_TFDS_SPLITS = {"train": "train", "valid": "validation", "test": "test"}
_HIGHLIGHT = re.compile(r"^[^\S\n]*@ ?highlight\b", re.IGNORECASE | re.MULTILINE)

Pairs = Iterator[tuple[str, ...]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Corpus(Reading):
    """The corpus: aligned files, tables, stories or a dataset. A path may be a glob of shards."""

    train_source: Path | None = setting(
        None, "Reads the training texts from this file, one text a line."
    )
    train_target: Path | None = setting(
        None, "Reads the training summaries from this file, line for line with --train_source."
    )
    valid_source: Path | None = setting(
        None,
        "Reads the validation texts from this file, one text a line. If the corpus has no "
        "validation set, one is split off the training pairs.",
    )
    valid_target: Path | None = setting(
        None, "Reads the validation summaries from this file, line for line with --valid_source."
    )
    test_source: Path | None = setting(
        None, "Reads the test texts from this file, one text a line. They are kept out of training."
    )
    test_target: Path | None = setting(
        None, "Reads the test summaries from this file, line for line with --test_source."
    )
    train_file: Path | MemoryTable | None = setting(
        None,
        "Reads the training pairs from a .csv, .tsv, .xlsx, .json, .jsonl or .parquet table, or "
        "from a folder of tables or of .story files.",
    )
    valid_file: Path | MemoryTable | None = setting(
        None,
        "Reads the validation pairs from a table or folder, in any form that --train_file takes.",
    )
    test_file: Path | MemoryTable | None = setting(
        None, "Reads the test pairs from a table or folder, in any form that --train_file takes."
    )
    train_annotations: Path | None = setting(
        None,
        "Reads your own parses of the training texts from this CoNLL-U file, in the order of the "
        "texts. The annotator is trained on them.",
    )
    valid_annotations: Path | None = setting(
        None,
        "Reads your own parses of the validation texts from this CoNLL-U file, in the order of "
        "the texts.",
    )
    test_annotations: Path | None = setting(
        None,
        "Reads your own parses of the test texts from this CoNLL-U file, in the order of the "
        "texts.",
    )
    source_column: str | None = setting(
        None,
        "Selects the column of texts by name, or by its number from 1 if the table has no header. "
        "The default is 'source', or the dataset's own input with --tfds_name.",
    )
    target_column: str | None = setting(
        None,
        "Selects the column of summaries by name, or by its number from 1 if the table has no "
        "header. The default is 'target', or the dataset's own target with --tfds_name.",
    )
    tfds_name: str | None = setting(
        None, "Reads the corpus from this TensorFlow Dataset, such as gigaword or cnn_dailymail."
    )
    tfds_dir: Path | None = setting(
        None, "Sets the folder where TensorFlow Datasets keeps its data."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for split in SPLITS:
            source, target, table = self._files(split)
            if (source is None) != (target is None):
                raise InputError(f"--{split}_source and --{split}_target go together")
            if source and table:
                raise InputError(f"give --{split}_source or --{split}_file, not both")
            parses = self.annotations(split)
            if parses and not (self.train_annotations and (source or table or self.tfds_name)):
                raise InputError(f"--{split}_annotations needs its texts, and --train_annotations")
            if parses and not parses.exists():
                raise InputError(f"{parses}: no such file")
            counts = [len(shards(x)) for x in (source, target, table) if isinstance(x, Path)]
            if len(set(counts)) > 1:
                raise InputError(f"{source} names {counts[0]} files, but {target} {counts[1]}")
        if [self.train_source, self.train_file, self.tfds_name].count(None) != 2:
            raise InputError(
                "name one training corpus: --train_source with --train_target, --train_file, "
                "or --tfds_name"
            )
        if self.source_column and self.source_column == self.target_column:
            raise InputError(f"--source_column and --target_column are both {self.source_column}")

    def _files(self, split: str) -> tuple[Path | None, Path | None, Path | MemoryTable | None]:
        return operator.attrgetter(f"{split}_source", f"{split}_target", f"{split}_file")(self)

    def annotations(self, split: str) -> Path | None:
        return getattr(self, f"{split}_annotations")

    def name(self, split: str) -> str:
        """Returns the files or the dataset that a split comes from, for use in messages."""
        files = " and ".join(str(path) for path in self._files(split) if path)
        return files or f"dataset {self.tfds_name}"

    def read(self) -> dict[str, Pairs]:
        """Returns each split's pairs. Files given for a split replace the dataset's own split."""
        splits = {}
        if self.tfds_name:
            splits = _read_dataset(
                self.tfds_name, self.tfds_dir, self.source_column, self.target_column
            )
        columns = (self.source_column or "source", self.target_column or "target")
        for split in SPLITS:
            source, target, table = self._files(split)
            if source and target:
                both = zip(shards(source), shards(target), strict=True)
                parts = [read_aligned(paths, self.encoding) for paths in both]
            elif isinstance(table, MemoryTable):
                parts = [table.texts(columns)]
            elif table:
                parts = [
                    read_stories(stories, self.encoding)
                    if (stories := story_files(path))
                    else Table.find(path, self).texts(columns)
                    for path in shards(table)
                ]
            else:
                continue
            splits[split] = itertools.chain(*parts)
        return splits


def _read_dataset(
    name: str, folder: Path | None, source_column: str | None, target_column: str | None
) -> dict[str, Pairs]:
    """Returns the pairs of each split that a dataset has, downloading it if need be."""
    import tensorflow_datasets as tfds

    try:
        splits, info = tfds.load(name, data_dir=folder, with_info=True)
    except Exception as error:  # TFDS passes on whatever its downloaders and builders raise.
        cause = first_line(error)
        raise InputError(f"--tfds_name={name}: {type(error).__name__}: {cause}") from error
    where, names = f"dataset {name}", list(info.features)
    if "train" not in splits:
        raise InputError(f"{where} has no train split, only {', '.join(splits)}")
    source, target = (info.supervised_keys or ("source", "target"))[:2]
    wanted = (source_column or source, target_column or target)
    columns = [names[find_column(column, names, where)] for column in wanted]

    def pairs(split: str) -> Pairs:
        for number, row in enumerate(splits[split].as_numpy_iterator(), 1):
            try:
                yield tuple(row[column].decode() for column in columns)
            except (AttributeError, UnicodeError) as error:
                raise InputError(
                    f"{where}, {split} example {number}: {' or '.join(columns)} is not UTF-8 text"
                ) from error

    return {ours: pairs(theirs) for ours, theirs in _TFDS_SPLITS.items() if theirs in splits}


def story_files(folder: Path) -> list[Path]:
    """Returns the CNN/Daily Mail `.story` files in a folder and its subfolders, sorted by path."""
    found = folder.rglob("[!.]*") if folder.is_dir() else ()
    return sorted(path for path in found if path.name.lower().endswith((".story", ".story.gz")))


def read_stories(paths: Sequence[Path], encoding: str) -> Pairs:
    """Yields an (article, highlights) pair for each file, with one highlight a line.

    A story is an article, and then highlights that each follow `@highlight`.
    """
    for path in paths:
        story = io.StringIO()
        for number, line in enumerate(read_lines(path, encoding), 1):
            story.write(line if number == 1 else f"\n{line}")
            if story.tell() > MOST_CHARACTERS:
                raise InputError(f"{path}, line {number}: the story is {TOO_LONG}")
        article, *highlights = _HIGHLIGHT.split(story.getvalue())
        yield article, "\n".join(" ".join(highlight.split()) for highlight in highlights)
