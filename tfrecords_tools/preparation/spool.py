"""Copies a corpus to a scratch file, with an index for deduplicating, splitting and shuffling."""

import array
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

import numpy as np
from tqdm import tqdm

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import Parsed
from tfrecords_tools.records.hashes import source_hashes, story_hashes, text_hash
from tfrecords_tools.text.conventions import INVISIBLE
from tfrecords_tools.text.marks import with_line_breaks, with_separators, without_marks

_VISIBLE = re.compile(f"[^{INVISIBLE}]")
_BATCH_BYTES = 2**18
EMPTY = "empty source or target"


class Texts(NamedTuple):
    """A batch of pairs, with a parse of each source if the split came with parses."""

    sources: list[bytes]
    targets: list[bytes]
    parses: list[Parsed]


class Spool:
    """A corpus's pairs, kept in a scratch file. Memory holds 32 bytes a pair, and no text.

    Attributes:
        rows: The numbers of each split's remaining pairs, in the order to write them.
        read: How many pairs each split started with.
        dropped: How many pairs each split has lost, by reason.
        digest: A hash of every pair that was read, without its line breaks.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.rows: dict[str, np.ndarray] = {}
        self.read: Counter[str] = Counter()
        self.dropped: dict[str, Counter[str]] = {}
        self.digest = hashlib.sha256()
        self._file = file
        self._offsets = array.array("Q", [0])
        self._source_hashes = array.array("Q")
        self._pair_hashes = array.array("Q")

    def add(
        self, split: str, pairs: Iterable[tuple[tuple[str, ...], Parsed | None]], name: str
    ) -> None:
        """Stores a split's pairs, each with its source's parse or None.

        `name` says where the pairs come from, for error messages.
        """
        first = len(self._pair_hashes)
        self.dropped[split] = Counter()
        self.digest.update(split.encode())
        for pair, parsed in tqdm(pairs, f"reading {split}", unit="pair", disable=None, leave=False):
            self.read[split] += 1
            source, target = without_marks(pair[0]), with_separators(pair[1])
            if not (_VISIBLE.search(source) and _VISIBLE.search(without_marks(target))):
                self.dropped[split][EMPTY] += 1
                continue
            line = f"{source}\t{target}"
            rest = f"\t{target}\t{json.dumps(parsed)}" if parsed else f"\t{target}"
            data = (with_line_breaks(pair[0]) + rest).encode()
            self._offsets.append(self._offsets[-1] + self._file.write(data))
            self._source_hashes.extend(source_hashes(source))
            self._pair_hashes.append(text_hash(line))
            self.digest.update(f"{source}{rest}\n".encode())
        self._file.flush()
        self.rows[split] = np.arange(first, len(self._pair_hashes))
        if not len(self.rows[split]):
            raise InputError(f"{name}: the corpus is empty: no pair has a source and a target")

    def drop(self, split: str, unwanted: np.ndarray, reason: str) -> None:
        """Drops the rows of `split` where `unwanted` is true."""
        if unwanted.any():
            self.dropped[split][reason] += int(unwanted.sum())
            self.rows[split] = self.rows[split][~unwanted]
        if not len(self.rows[split]):
            reasons = "; ".join(f"{n:,}: {why}" for why, n in self.dropped[split].items())
            raise InputError(f"no {split} pair is left, for all were dropped ({reasons})")

    def __len__(self) -> int:
        """Returns the number of stored pairs, including those that were dropped since."""
        return len(self._pair_hashes)

    @property
    def size(self) -> int:
        """The bytes of all stored pairs."""
        return self._offsets[-1]

    def pair_hashes(self) -> np.ndarray:
        return np.frombuffer(self._pair_hashes, np.uint64)

    def stories(self) -> np.ndarray:
        """Returns a hash for each stored pair, which the versions of one story share."""
        return story_hashes(np.frombuffer(self._source_hashes, np.uint64).reshape(-1, 2))

    def shuffle(self, seed: int) -> None:
        """Deduplicates and shuffles the training pairs."""
        pairs = self.pair_hashes()[self.rows["train"]]
        repeats = np.ones(len(pairs), bool)
        repeats[np.unique(pairs, return_index=True)[1]] = False
        self.drop("train", repeats, "duplicate")
        self.rows["train"] = np.random.default_rng(seed).permutation(self.rows["train"])

    def move(self, rows: np.ndarray, split: str) -> None:
        """Makes a new split of these training rows."""
        self.rows[split] = rows
        self.rows["train"] = self.rows["train"][~np.isin(self.rows["train"], rows)]
        self.read.update({split: len(rows), "train": -len(rows)})
        self.dropped[split] = Counter()

    def batches(self, split: str, batch_bytes: int = _BATCH_BYTES) -> Iterator[Texts]:
        """Yields batches of about `batch_bytes` of text."""
        batch, size = Texts([], [], []), 0
        for row in self.rows[split]:
            start, end = self._offsets[row : row + 2]
            source, target, *parses = os.pread(self._file.fileno(), end - start, start).split(b"\t")
            batch.sources.append(source)
            batch.targets.append(target)
            batch.parses.extend(Parsed(*json.loads(parsed)) for parsed in parses)
            size += len(source) + len(target)
            if size >= batch_bytes:
                yield batch
                batch, size = Texts([], [], []), 0
        if batch.sources:
            yield batch

    def pairs(self, split: str) -> Iterator[tuple[str, str]]:
        for batch in self.batches(split):
            for source, target in zip(batch.sources, batch.targets, strict=True):
                yield source.decode(), target.decode()

    def has_parses(self, split: str) -> bool:
        return bool(next(self.batches(split)).parses)
