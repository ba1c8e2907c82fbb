"""The whole job from Python: prepare a corpus, train, score and export.

Each function does what the command of its name does, and takes that command's flags as keywords:
`--train_minutes=5` is `train_minutes=5`, and `--nocopy` is `copy=False`. A keyword that is None
counts as left out. Bad input raises `tfsum.InputError`. To summarize, use `tfsum.load`.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from tfrecords_tools import prepare as preparing
from tfrecords_tools.base.remote import folder_path
from tfsum.api import exporting, scoring
from tfsum.api.keywords import as_flags
from tfsum.training import job

__all__ = ["evaluate", "export", "prepare", "train"]

_Path: TypeAlias = str | os.PathLike[str]


def prepare(data_dir: _Path, **flags: Any) -> Path:
    """Turns a corpus into vocabularies and TFRecords, and returns their folder.

    `train` does this by itself, so call it only to train several models on the same data.

    Args:
        data_dir: The folder to write.
        **flags: The flags of `tfrecords_tools.prepare`. In place of a path, `train_file` may be a
            pandas data frame or a list of dicts, and `train_source` and `train_target` may be lists
            of texts. The same holds for the validation and the test split.
    """
    with as_flags({**flags, "data_dir": data_dir}) as argv:
        preparing.main(argv)
    return folder_path(data_dir)


def train(
    model_dir: _Path, *, flagfile: _Path | Sequence[_Path] | None = None, **flags: Any
) -> Path:
    """Trains a model, or resumes one, and returns its folder.

    An interrupt saves a checkpoint before it raises `KeyboardInterrupt`.

    Args:
        model_dir: The folder to write the model to, or to resume from.
        flagfile: A recipe such as `configs/pretrained.flags`, or several. Keywords win over them.
        **flags: The flags of `tfsum.train`. The corpus may be in memory, as for `prepare`.
    """
    with as_flags({**flags, "flagfile": flagfile, "model_dir": model_dir}) as argv:
        return job.train(argv).model_dir


def evaluate(
    hypotheses: _Path | Iterable[Any], references: _Path | Iterable[Any] | None = None, **flags: Any
) -> dict[str, Any]:
    """Scores summaries with ROUGE, or translations with BLEU, and returns what `--json` prints.

    Args:
        hypotheses: The summaries: a list of texts, a pandas data frame or a file.
        references: Their references, in any of those forms. Several are a dictionary of sets, each
            as long as `hypotheses`. They may also be a list of sets, or a list for each summary,
            unless its shape fits both. A table of hypotheses may hold its own.
        **flags: The flags of `tfsum.evaluate`. `baseline` and `sources` may be in memory too.
    """
    with as_flags({**flags, "hypotheses": hypotheses, "references": references}) as argv:
        return scoring.evaluate(argv).facts


def export(export_dir: _Path, *, model_dir: _Path | None = None, **flags: Any) -> Path:
    """Writes a SavedModel that takes raw strings, and returns the folder of its version.

    Args:
        export_dir: The folder of versions. The export gets the next number in it.
        model_dir: The folder that `train` wrote. Leave it out only with `pretrained`.
        **flags: The flags of `tfsum.export`, such as `beam_size`.
    """
    with as_flags({**flags, "export_dir": export_dir, "model_dir": model_dir}) as argv:
        return exporting.export(argv)
