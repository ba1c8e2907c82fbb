"""Annotates data that was prepared for a model that reads no annotations."""

import json
import tempfile
from pathlib import Path
from typing import Any

from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.preparation.pipeline import prepare
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.records.manifest import Manifest
from tfrecords_tools.records.reader import DataDir


def annotated_copy(data_dir: Path, copy: Path) -> Manifest:
    """Prepares the same pairs with the same vocabularies, and teaches the annotator this time."""
    data = DataDir(data_dir)
    kept = {name: data.manifest.settings[name] for name in ("max_target_length", "seed")}
    with tempfile.TemporaryDirectory() as scratch:
        tables: dict[str, Any] = {}
        for split in data.manifest.splits:
            tables[f"{split}_file"] = path = Path(scratch, f"{split}.jsonl")
            with path.open("w", encoding="utf-8") as file:
                for source, target in data.pairs(split):
                    print(json.dumps({"source": source, "target": target}), file=file)
        return prepare(Corpus(**tables), Preparation(featurizer_from=data_dir, **kept), copy)
