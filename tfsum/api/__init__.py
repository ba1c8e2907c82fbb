"""The whole job from Python: prepare a corpus, train, score, check and export.

Each function does what the command of its name does, and takes that command's flags as keywords:
`--train_minutes=5` is `train_minutes=5`, and `--nocopy` is `copy=False`. A keyword that is None
counts as left out. Bad input raises `tfsum.InputError`. To summarize, use `tfsum.load`.
"""

import contextlib
import os
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from tfrecords_tools import prepare as preparing
from tfrecords_tools.base.command import set_up_tensorflow
from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.keywords import from_keywords, is_collection, naming_keywords
from tfrecords_tools.base.settings import Given, Settings
from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.preparation import pipeline
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.tables.memory import MemoryTexts
from tfsum.api import checking, exporting, scoring
from tfsum.api.data import take_corpus, take_scored
from tfsum.settings.configs import CONFIGS
from tfsum.settings.device import Computing
from tfsum.settings.judging import USUAL_JUDGE, Judging
from tfsum.training import job

if TYPE_CHECKING:
    from tfsum.checking.verdicts import Verdict

__all__ = ["check", "evaluate", "export", "prepare", "train"]

_Path: TypeAlias = str | os.PathLike[str]
_Data: TypeAlias = _Path | Iterable[Any]  # A path, a list of texts or of dicts, or a data frame.


@contextlib.contextmanager
def _call(
    keywords: dict[str, Any],
    classes: Sequence[type[Settings]],
    take_data: Callable[[dict[str, Any]], Mapping[str, Any]] = lambda _: {},
) -> Iterator[Given]:
    """Yields a call's settings and data. Inside the block, messages name keywords."""
    set_up_tensorflow()
    data = take_data(keywords)
    given = from_keywords(keywords, classes, CONFIGS)
    for name, value in data.items():
        given.set(name, value)
    with naming_keywords(given.given.values()):
        yield given


def prepare(data_dir: _Path, **flags: Any) -> Path:
    """Turns a corpus into vocabularies and TFRecords, and returns their folder.

    `train` does this by itself, so call it only to train several models on the same data.

    Args:
        data_dir: The folder to write.
        **flags: The flags of `tfrecords_tools.prepare`. In place of a path, `train_file` may be a
            pandas data frame or a list of dicts, and `train_source` and `train_target` may be lists
            of texts. The same holds for the validation and the test split.
    """
    with _call({**flags, "data_dir": data_dir}, preparing.CLASSES, take_corpus) as given:
        corpus, settings = given.settings(Corpus), given.settings(Preparation)
        folder = given.settings(preparing.Output).data_dir
        pipeline.prepare(corpus, settings, folder)
    return folder


def train(
    model_dir: _Path,
    *,
    flagfile: _Path | Sequence[_Path] | None = None,
    train_file: _Data | None = None,
    valid_file: _Data | None = None,
    source_column: str | int | None = None,
    target_column: str | int | None = None,
    train_source: _Data | None = None,
    train_target: _Data | None = None,
    data_dir: _Path | None = None,
    test_size: int | None = None,
    pretrained: _Path | None = None,
    init_from: _Path | None = None,
    train_minutes: float | None = None,
    train_epochs: float | None = None,
    train_steps: int | None = None,
    device: Literal["auto", "cpu", "gpu"] | None = None,
    seed: int | None = None,
    callbacks: Sequence[Any] = (),
    **flags: Any,
) -> Path:
    """Trains a model, or resumes one, and returns its folder.

    An interrupt saves a checkpoint before it raises `KeyboardInterrupt`.

    Args:
        model_dir: The folder to write the model to, or to resume from.
        flagfile: A recipe such as `configs/pretrained.flags`, or several. Keywords win over them.
        callbacks: Keras callbacks. To them, a batch is each `log_steps`-th update, and an epoch is
            each validation.
        **flags: Any other flag of `tfsum.train`. The keywords above mean the same as their flags,
            and the corpus may be in memory, as for `prepare`.
    """
    keywords = dict(locals())
    keywords |= keywords.pop("flags")
    del keywords["callbacks"]
    with _call(keywords, job.CLASSES, take_corpus) as given:
        try:
            trained = job.train(given, callbacks)
        except SystemExit as stop:  # Training has saved, and would now end the whole process.
            if stop.code == 128 + signal.SIGINT:
                raise KeyboardInterrupt from None
            raise
    if trained.gain:
        say(trained.gain)
    return trained.model_dir


def evaluate(hypotheses: _Data, references: _Data | None = None, **flags: Any) -> dict[str, Any]:
    """Scores summaries with ROUGE, or translations with BLEU, and returns what `--json` prints.

    Args:
        hypotheses: The summaries: a list of texts, a pandas data frame or a file.
        references: Their references, in any of those forms. Several are a dictionary of sets, each
            as long as `hypotheses`. They may also be a list of sets, or a list for each summary,
            unless its shape fits both. A table of hypotheses may hold its own.
        **flags: The flags of `tfsum.evaluate`. `baseline` and `sources` may be in memory too.
    """
    keywords = {**flags, "hypotheses": hypotheses, "references": references}
    with _call(keywords, scoring.CLASSES, take_scored) as given:
        return scoring.score(given).facts


def check(
    summaries: Iterable[str],
    sources: Iterable[str],
    *,
    judge: _Path | None = None,
    min_support: float | None = None,
    device: Literal["auto", "cpu", "gpu"] | None = None,
    quantization: Literal["int8"] | None = None,
) -> list["Verdict"]:
    """Checks anyone's summaries, and returns each one's `support`, `warnings` and `evidence`.

    Args:
        summaries: A list of texts, or a column of a data frame.
        sources: The text that each summary is about.
        judge: A Flan-T5, as a Hugging Face name or a folder, or `none` for the word checks alone.
            The default is `google/flan-t5-large`.
        min_support: A summary with less support is `unsupported`. The default is 0.9.
        device: Where to compute. The default, `auto`, takes the GPU if there is one.
        quantization: `int8` runs the judge faster, on an x86-64 CPU.
    """
    if not (is_collection(summaries) and is_collection(sources)):
        raise InputError("summaries and sources must be lists of texts")
    ours, theirs = MemoryTexts("summaries", summaries).texts, MemoryTexts("sources", sources).texts
    if len(ours) != len(theirs):
        raise InputError(f"summaries has {len(ours):,} texts, but sources has {len(theirs):,}")
    keywords: dict[str, Any] = {"judge": judge, "min_support": min_support}
    keywords |= {"device": device, "quantization": quantization}
    with _call(keywords, [Judging, Computing]) as given:
        judging, computing = given.settings(Judging), given.settings(Computing)
        name = judging.name(USUAL_JUDGE)
        inspector = checking.open_inspector(name, judging.threshold(), computing)
        return list(inspector(zip(ours, theirs, strict=True)))


def export(export_dir: _Path, *, model_dir: _Path | None = None, **flags: Any) -> Path:
    """Writes a SavedModel that takes raw strings, and returns the folder of its version.

    Args:
        export_dir: The folder of versions. The export gets the next number in it.
        model_dir: The folder that `train` wrote. Leave it out only with `pretrained`.
        **flags: The flags of `tfsum.export`, such as `beam_size`.
    """
    keywords = {**flags, "export_dir": export_dir, "model_dir": model_dir}
    with _call(keywords, exporting.CLASSES) as given:
        return exporting.export(given)
