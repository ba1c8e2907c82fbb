"""Adds annotations to data that was prepared without them."""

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
    """Prepares `data_dir`'s pairs again into `copy`, this time with a trained annotator.

    The copy keeps the same vocabularies.
    """
    data = DataDir(data_dir)
    kept = {name: data.manifest.settings[name] for name in ("max_target_length", "seed")}
    with tempfile.TemporaryDirectory() as scratch:
        tables: dict[str, Any] = {}
        for split in data.manifest.splits:
            tables[f"{split}_file"] = path = Path(scratch, f"{split}.jsonl")
            with path.open("w", encoding="utf-8") as file:
                for source, target in data.pairs(split):
                    print(json.dumps({"source": source, "target": target}), file=file)
        settings = Preparation(featurizer_from=data_dir, **kept)
        return prepare(Corpus(**tables), settings, copy, annotates=True)
