"""The flags that name a corpus, and the reading of its splits."""

import dataclasses
import itertools
import operator
from collections.abc import Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import setting
from tfrecords_tools.corpus.datasets import read_dataset
from tfrecords_tools.corpus.stories import read_stories, story_files
from tfrecords_tools.tables.lines import read_aligned
from tfrecords_tools.tables.memory import MemoryTable
from tfrecords_tools.tables.reading import Reading
from tfrecords_tools.tables.shards import shards
from tfrecords_tools.tables.table import Table

SPLITS = ("train", "valid", "test")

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
            splits = read_dataset(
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
