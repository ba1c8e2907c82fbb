"""Which corpus to read."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import setting
from tfrecords_tools.corpus.datasets import read_dataset
from tfrecords_tools.corpus.lines import read_aligned
from tfrecords_tools.corpus.reading import Reading
from tfrecords_tools.corpus.shards import shards
from tfrecords_tools.corpus.stories import read_stories, story_files
from tfrecords_tools.corpus.tables import Table

SPLITS = ("train", "valid", "test")

Pairs = Iterator[tuple[str, ...]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Corpus(Reading):
    """The corpus: aligned files, tables, stories or a dataset. A name may be a glob of shards."""

    train_source: Path | None = setting(None, "training texts, one a line")
    train_target: Path | None = setting(None, "their summaries, line for line")
    valid_source: Path | None = setting(None, "validation texts; split off if there are none")
    valid_target: Path | None = setting(None, "their summaries")
    test_source: Path | None = setting(None, "test texts, which are kept out of training")
    test_target: Path | None = setting(None, "their summaries")
    train_file: Path | None = setting(
        None,
        "training pairs: a .csv, .tsv, .xlsx, .json, .jsonl or .parquet table, or a folder of "
        "tables or of .story files",
    )
    valid_file: Path | None = setting(None, "validation pairs, likewise")
    test_file: Path | None = setting(None, "test pairs, likewise")
    train_annotations: Path | None = setting(
        None, "your own CoNLL-U parses of the training texts, in order; they teach the annotator"
    )
    valid_annotations: Path | None = setting(None, "those of the validation texts")
    test_annotations: Path | None = setting(None, "those of the test texts")
    source_column: str | None = setting(
        None, "the texts' column: a name ('source'), or a number from 1 if there is no header"
    )
    target_column: str | None = setting(None, "the summaries' column ('target')")
    tfds_name: str | None = setting(None, "a TensorFlow Dataset, such as gigaword or cnn_dailymail")
    tfds_dir: Path | None = setting(None, "where TensorFlow Datasets keeps its data")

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
            counts = [len(shards(path)) for path in (source, target, table) if path]
            if len(set(counts)) > 1:
                raise InputError(f"{source} names {counts[0]} files, but {target} {counts[1]}")
        if [self.train_source, self.train_file, self.tfds_name].count(None) != 2:
            raise InputError(
                "name one training corpus: --train_source with --train_target, --train_file, "
                "or --tfds_name"
            )
        if self.source_column and self.source_column == self.target_column:
            raise InputError(f"--source_column and --target_column are both {self.source_column}")

    def _files(self, split: str) -> list[Path | None]:
        return [getattr(self, f"{split}_{part}") for part in ("source", "target", "file")]

    def annotations(self, split: str) -> Path | None:
        return getattr(self, f"{split}_annotations")

    def name(self, split: str) -> str:
        """Where a split comes from, for messages."""
        files = " and ".join(str(path) for path in self._files(split) if path)
        return files or f"dataset {self.tfds_name}"

    def read(self) -> dict[str, Pairs]:
        """Opens each split that was named. A file takes the place of a dataset's own split."""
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
