"""Featurizes pairs and writes them as shards."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tqdm import tqdm

from tfrecords_tools.annotation.annotator import Annotations
from tfrecords_tools.corpus.parses import Parsed
from tfrecords_tools.features.featurizer import PIECE_WORDS, PIECES, Featurizer
from tfrecords_tools.records import schema
from tfrecords_tools.text.joining import as_corpus
from tfrecords_tools.text.tracing import TracedOnce
from tfrecords_tools.tokenizers.catalogue import make_tokenizer

_SHARD_PAIRS = 20_000
_HASHES = 2**30


class ShardWriter:
    """Writes the splits of one data_dir. Only a corpus that `is_large` is worth tracing a graph."""

    def __init__(
        self, folder: Path, featurizer: Featurizer, max_target_length: int, is_large: bool
    ) -> None:
        self.folder = folder
        self.featurizer = featurizer
        self.max_target_length = max_target_length
        self._tokenizers = {
            unit: make_tokenizer(featurizer, unit, [PIECE_WORDS] * (unit == PIECES))
            for unit in featurizer.units
        }
        self._encode = TracedOnce(self._records, optimized=True) if is_large else self._records

    def encode(
        self,
        split: str,
        sources: Sequence[bytes],
        targets: Sequence[bytes],
        parses: Sequence[Parsed],
    ) -> dict[str, Any]:
        """Returns the records of one batch. If it came without parses, the annotator makes them."""
        given = self.featurizer.given_annotations(sources, parses) if parses else None
        is_training, source, target = map(tf.constant, (split == "train", sources, targets))
        records = self._encode(is_training, source, target, given)
        return {name: x.numpy() for name, x in records.items()}

    def _records(
        self,
        is_training: tf.Tensor,
        source_text: tf.Tensor,
        target_text: tf.Tensor,
        given: Annotations | None = None,
    ) -> dict[str, tf.Tensor]:
        featurizer = self.featurizer
        source = featurizer.split_source(source_text)
        target = featurizer.splitter.target(target_text, self.max_target_length)
        # A held-out source stays whole, since it may be given to a model that reads more of it.
        is_cut = source.cut & is_training
        kept_text = as_corpus(tf.ragged.boolean_mask(source.words, is_cut), featurizer.conventions)
        batch = {
            "source_text": tf.tensor_scatter_nd_update(source_text, tf.where(is_cut), kept_text),
            "target_text": featurizer.splitter.without_html(target_text)
            if featurizer.conventions.keeps_spacing
            else target_text,
            **featurizer.features(source, featurizer.feature_names, given),
        }
        lengths = {}
        for unit, tokenizer in self._tokenizers.items():
            rows = dict(tokenizer.read(source_text, source).rows)
            sides = rows.pop("source"), tokenizer.target_ids(target_text, target)
            batch.update(rows)
            batch[f"source_{unit}"], batch[f"target_{unit}"] = sides
            lengths[unit] = tf.maximum(*(side.row_lengths() for side in sides))
        for unit, vocabulary in featurizer.vocabularies.items():
            unknown = tf.concat([vocabulary.unknown_words(x.words) for x in (source, target)], 1)
            batch[f"unknown_{unit}"] = tf.strings.to_hash_bucket_fast(unknown, _HASHES)
        return {"record": schema.serialize(batch), "cut": source.cut, **lengths}

    def write(self, split: str, encoded: Iterable[dict[str, Any]], count: int) -> dict[str, Any]:
        """Writes a split's batches, which hold `count` records in all, as shards.

        Returns the `cut`, `shards` and `lengths` fields of the manifest's `Split`.
        """
        lengths: dict[str, Counter[int]] = {unit: Counter() for unit in self._tokenizers}
        cut = 0

        def records() -> Iterator[bytes]:
            nonlocal cut
            for batch in encoded:
                cut += int(batch["cut"].sum())
                for unit, seen in lengths.items():
                    seen.update(batch[unit].tolist())
                yield from batch["record"]

        progress = tqdm(
            records(), f"writing {split}", count, unit="pair", disable=None, leave=False
        )
        stream = iter(progress)
        total = math.ceil(count / _SHARD_PAIRS)
        shards = {}
        for index in range(total):
            path = self.folder / f"{split}-{index:05d}-of-{total:05d}.tfrecord"
            with tf.io.TFRecordWriter(str(path)) as file:
                for record in itertools.islice(stream, math.ceil(count / total)):
                    file.write(record)
            shards[path.name] = path.stat().st_size
        progress.close()
        histograms = {u: [seen[n] for n in range(max(seen) + 1)] for u, seen in lengths.items()}
        return {"cut": cut, "shards": shards, "lengths": histograms}
