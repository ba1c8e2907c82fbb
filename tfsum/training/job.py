"""Where a training run begins: it settles the model, gets the data ready and calls `run.train`."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError, say, warn
from tfrecords_tools.base.files import sole_writer
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.plugins import Plugins
from tfrecords_tools.base.settings import Given, Settings, setting
from tfrecords_tools.corpus.generated import write_demo_corpus
from tfrecords_tools.corpus.sources import SPLITS, Corpus
from tfrecords_tools.preparation.pipeline import OtherDataError, prepare
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.records.manifest import NO_TEACHER, Manifest
from tfsum.settings.cluster import Cluster
from tfsum.settings.configs import CONFIGS
from tfsum.settings.decoding import Decoding
from tfsum.settings.judging import Judging
from tfsum.settings.model import ModelSettings
from tfsum.settings.pretrained import Pretrained, spare_translation
from tfsum.settings.training import Training
from tfsum.store.model_dir import Description, check_same_model, trained_description
from tfsum.training.choosing import Start, choose_start
from tfsum.training.clock import Clock
from tfsum.training.requirements import (
    check_annotated,
    check_has_pieces,
    check_same_featurizer,
    check_teacher_named,
)

_DEMO_MINUTES = 4
DEMO_CORPUS, _ANNOTATED_DATA = "demo-corpus", "annotated-data"


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Folders(Settings):
    """Folders."""

    model_dir: Path | None = setting(
        None, "Writes the model to this folder, or resumes the run that the folder holds."
    )
    data_dir: Path | None = setting(
        None,
        "Reads the prepared corpus from this folder, or prepares it there. The default is "
        "MODEL_DIR/data.",
    )


CLASSES = [
    _Folders,
    Pretrained,
    ModelSettings,
    Training,
    Decoding,
    Judging,
    Corpus,
    Preparation,
    Plugins,
]


class Trained(NamedTuple):
    """The folders of a finished run, and whether it trained on the demo corpus.

    Attributes:
        gain: A sentence on what training gained over the starting weights, or "" from scratch.
    """

    model_dir: Path
    data_dir: Path
    is_demo: bool
    gain: str


def train(given: Given, callbacks: Sequence[Any] = ()) -> Trained:
    """Trains the model that `given` describes with the settings of `CLASSES`, or resumes it."""
    if "pretrained" in given.given:
        given = _over_quick_recipe(given)
    folders = given.settings(_Folders)
    corpus = given.settings(Corpus) if given.given_of(Corpus) else None

    if (corpus or folders.data_dir) and not folders.model_dir:
        raise InputError("--model_dir is required: the folder to write the model to")
    start = choose_start(given, folders.model_dir)
    name = f"demo-{start.model.name}-{start.model.hidden_size}"
    model_dir = folders.model_dir or Path("runs", name)
    cluster = Cluster.from_environment()
    if cluster.workers > 1 and (corpus or not folders.data_dir):
        raise InputError("several workers need prepared data: run prepare, and name its --data_dir")
    if cluster.workers > 1 and callbacks:
        raise InputError("callbacks run in one process: leave them out with several workers")
    refusal = f"another process is training {model_dir}: wait, stop it or name another --model_dir"
    with sole_writer(model_dir, refusal) if cluster.is_chief else contextlib.nullcontext():
        return _train(given, start, model_dir, corpus, cluster, callbacks)


def _over_quick_recipe(given: Given) -> Given:
    """Takes the recipe's values as defaults. Under tf-models', T5 would stay in its warm-up."""
    both = Flags.from_files([CONFIGS / "quick.flags"], CLASSES, CONFIGS)
    del both.given["judge"]  # It would be a download that nobody asked for.
    both.update(given)
    spare_translation(both)
    return both


def _train(
    given: Given,
    start: Start,
    model_dir: Path,
    corpus: Corpus | None,
    cluster: Cluster,
    callbacks: Sequence[Any],
) -> Trained:
    folders, training = given.settings(_Folders), given.settings(Training)
    model, decoding, preparation, _, piece_file, *_ = start
    data_dir = folders.data_dir or model_dir / "data"
    saved = trained_description(model_dir)
    if saved:
        check_same_model(model_dir, saved.model, model)
    is_new = not (saved or data_dir.exists())
    is_demo = not (corpus or folders.data_dir) and (is_new or (model_dir / DEMO_CORPUS).exists())
    if is_demo:
        minutes = min(training.train_minutes or _DEMO_MINUTES, _DEMO_MINUTES)
        say(
            f"No corpus was named, so this trains on the generated demo corpus, for at most "
            f"{minutes:g} minutes."
        )
        corpus = write_demo_corpus(model_dir / DEMO_CORPUS)
        if preparation.names_teacher:  # The teacher's parses replace the demo corpus's own.
            no_trees: dict[str, Any] = {f"{split}_annotations": None for split in SPLITS}
            corpus = dataclasses.replace(corpus, **no_trees)
        training = dataclasses.replace(training, train_minutes=minutes)
    elif not (corpus or folders.data_dir or data_dir.exists()):
        raise InputError(f"to resume {model_dir}, name the --data_dir that it was trained on")
    clock = Clock(training.train_minutes)

    may_parse = preparation.treebank or preparation.teacher == "spacy"
    if corpus and not (corpus.train_annotations or may_parse or preparation.featurizer_from):
        check_teacher_named(model)

    from tfrecords_tools.preparation.annotating import annotated_copy
    from tfrecords_tools.records.reader import DataDir
    from tfsum.models import catalogue
    from tfsum.training import run
    from tfsum.training.devices import choose_strategy, with_device_defaults

    strategy = choose_strategy(training.device)
    training = with_device_defaults(training)
    if corpus:
        annotates = model.reads_annotations or bool(folders.data_dir and not piece_file)
        manifest = _prepare(corpus, start, data_dir, model_dir if saved else None, annotates)
    else:
        manifest = Manifest.read(data_dir)
        _check_prepared_as_asked(manifest, given, data_dir)
    check_annotated(model, manifest, data_dir)
    if model.reads_annotations and manifest.teacher == NO_TEACHER:
        if cluster.workers > 1:
            raise InputError(f"{data_dir} has no tags: run prepare with a --teacher")
        say(f"{data_dir} was prepared for a model that reads no tags, so this annotates a copy.")
        manifest = annotated_copy(data_dir, model_dir / _ANNOTATED_DATA)
        data_dir = model_dir / _ANNOTATED_DATA
    if piece_file and preparation.pretrained:
        check_has_pieces(data_dir, preparation.pretrained, piece_file)
    if training.init_from and not saved:
        check_same_featurizer(training.init_from, data_dir)
    if saved and saved.data_fingerprint != manifest.fingerprint:
        raise InputError(
            f"--data_dir={data_dir} doesn't match the checkpoint in {model_dir}, which was trained "
            "on another corpus or vocabulary: name that data_dir, or a new --model_dir"
        )
    longest = saved.longest if saved else 0
    if "max_length" in given.given:
        longest = 0
    elif not saved and training.valid_protocol != "bleu":  # A translation has no usual length.
        longest = run.usual_longest(DataDir(data_dir), catalogue.class_of(model).unit)
    description = Description(
        model=model,
        decoding=saved.decoding.replaced(given.given_of(Decoding)) if saved else decoding,
        sizes=manifest.sizes,
        data_fingerprint=manifest.fingerprint,
        training={**training.for_the_record(), "devices": strategy.num_replicas_in_sync},
        longest=longest,
    )
    if saved and (changes := description.changes_from(saved)):
        warn(f"resuming with changed flags: {', '.join(changes)}")
    gain = run.train(
        description, training, strategy, data_dir, model_dir, cluster, start, clock, callbacks
    )
    return Trained(model_dir, folders.data_dir or model_dir / "data", is_demo, gain)


def _prepare(
    corpus: Corpus, start: Start, data_dir: Path, resumed: Path | None, annotates: bool
) -> Manifest:
    """Prepares the corpus in `data_dir`, but never overwrites the data of a `resumed` model."""
    overwrite = start.preparation.overwrite and not resumed
    preparation = dataclasses.replace(start.preparation, overwrite=overwrite)
    try:
        return prepare(corpus, preparation, data_dir, say, start.piece_file, annotates)
    except OtherDataError as error:
        if not resumed:
            raise
        raise InputError(
            f"this corpus and these flags don't match {data_dir} and the checkpoint in {resumed}: "
            "resume with the first run's, or name new folders"
        ) from error


def _check_prepared_as_asked(manifest: Manifest, given: Given, data_dir: Path) -> None:
    """Fails if a preparation setting that was typed differs from how the data was prepared.

    One from a flagfile gets only a warning, because one flagfile may be used with many corpora.
    """
    for name, value in manifest.differences(given.given_of(Preparation)).items():
        problem = (
            f"--{name}={given.given[name]} takes effect when a corpus is prepared, and {data_dir} "
            "is prepared already"
        )
        if given.was_typed(name):
            raise InputError(f"{problem}: leave it out, or name the corpus and a new --data_dir")
        warn(f"{problem}, with {value}")
