"""A study's runs: every model, at every value of the swept flags, with every seed."""

import dataclasses
import hashlib
import itertools
import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.flags import Flags, as_arguments
from tfrecords_tools.base.plugins import Plugins
from tfrecords_tools.base.settings import Settings, listed, required, setting
from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.records.manifest import Manifest
from tfsum.settings.configs import CONFIGS
from tfsum.settings.decoding import Decoding
from tfsum.settings.judging import Judging
from tfsum.settings.model import OWN_SETTINGS, ModelSettings
from tfsum.settings.pretrained import Pretrained, spare_translation
from tfsum.settings.registry import foreign_settings, model_fields, scratch_settings
from tfsum.settings.training import DEFAULT_EPOCHS, Training
from tfsum.store.model_dir import has_checkpoint
from tfsum.store.study_note import StudyNote
from tfsum.training.requirements import check_annotated

LIMITS = ("train_steps", "train_epochs", "train_minutes")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Study(Settings):
    """The study; every other flag is given to all of its runs."""

    output_dir: Path = required(
        "The folder for the runs and the report. A study that is already there is resumed."
    )
    models: str = required(
        "The models to train, as flagfiles separated by commas. A + adds another flagfile or a "
        "flag to a model, as in a.flags+--copy."
    )
    data_dir: Path | None = setting(
        None, "The prepared corpus to train on. Without it or a corpus, the study is a small demo."
    )
    seeds: str | None = setting(
        None, "Trains each model once with each of these seeds, as in 1,2,3."
    )
    sweep: str | None = setting(
        None,
        "Trains each model with each of these values of a flag, as in encoder_layers=2,4,6. "
        "Several make a grid.",
        joined_by="\n",
    )
    test_sets: str | None = setting(
        None, "The flagfiles of test sets to use besides the corpus's own, separated by commas."
    )
    jobs: int = setting(1, "Trains this many runs at once. They share the cores.", at_least=1)


CLASSES = [
    Study,
    Pretrained,
    ModelSettings,
    Training,
    Decoding,
    Judging,
    Corpus,
    Preparation,
    Plugins,
]


class Run(NamedTuple):
    """One model to train.

    Attributes:
        note: The run's `study.json`, as it will be once the run has finished.
        preparation: The arguments of `prepare`, or nothing if the data_dir is already prepared.
        protocol: How the run's validation and the corpus's test set are scored.
    """

    model_dir: Path
    data_dir: Path
    note: StudyNote
    preparation: tuple[str, ...]
    protocol: str


def plan(argv: Sequence[str], common: Flags) -> list[Run]:
    """Returns the study's runs, having checked every run's flags before any starts.

    The command line wins over a model's flagfile, which wins over the shared flagfiles. The limits
    on steps, epochs and minutes are the shared ones, unless a model's entry has its own.
    """
    study = common.settings(Study)
    limits = {name: common.given[name] for name in LIMITS if name in common.given}
    limits = limits or {"train_epochs": DEFAULT_EPOCHS}
    typed = {name: value for name, value in common.given.items() if common.was_typed(name)}
    seeds = listed(study.seeds) or [str(common.settings(Training).seed)]
    runs: dict[Path, Run] = {}
    for model in listed(study.models):
        parts = [part.strip() for part in model.split("+")]
        own = [part if part.startswith("--") else f"--flagfile={part}" for part in parts]
        arguments = [*argv, *own, *as_arguments(typed | limits)]
        if not typed.keys() & LIMITS:
            arguments += [part for part in own if part[2:].partition("=")[0] in LIMITS]
        for sweep, seed in itertools.product(_grid(study, _parsed(arguments)), seeds):
            flags = _parsed([*arguments, *as_arguments({"seed": seed, **sweep})])
            run = _run(study, flags, common, "+".join(map(_name, parts)), sweep)
            if runs.setdefault(run.model_dir, run) is not run:
                raise InputError(f"two runs would be called {run.model_dir.name}: list each once")
    if not runs:
        raise InputError("--models names no flagfile")
    return list(runs.values())


def _parsed(arguments: Sequence[str]) -> Flags:
    """Parses a run's flags, and leaves out the settings of other models."""
    flags = Flags(arguments, "tfsum.study", None, CLASSES, CONFIGS)
    for name in foreign_settings(flags.given, flags.given.get("model")):
        del flags.given[name]
    return flags


def _grid(study: Study, flags: Flags) -> list[dict[str, str]]:
    """Returns each combination of the swept values. A model skips the settings that it lacks."""
    swept = {}
    for sweep in (study.sweep or "").splitlines():
        name, _, values = sweep.lstrip("-").partition("=")
        if not listed(values):
            raise InputError(f"--sweep={sweep}: give a flag and values, as in dropout=0.1,0.3")
        swept[name] = listed(values)
    for name in foreign_settings(swept, flags.given.get("model")):
        del swept[name]
    return [dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())]


def _name(part: str) -> str:
    """Returns a short name for one part of an entry in `--models`.

    `configs/bpe.flags` gives `bpe`, and `--embeddings=any/folder/glove.txt` gives
    `embeddings=glove.txt`.
    """
    return re.sub(r"=.*/(?=.)", "=", part[2:]) if part.startswith("--") else Path(part).stem


def _run(study: Study, flags: Flags, common: Flags, name: str, sweep: dict[str, str]) -> Run:
    training, fields = flags.settings(Training), model_fields(flags)
    flags.settings(Decoding)
    if flags.settings(Pretrained).pretrained:
        spare_translation(flags)
        fields.pop("model", None)
        model = ModelSettings(**fields)
    else:
        model = scratch_settings(flags)
    given: dict[str, Any] = {}
    for kind in (Pretrained, ModelSettings, Training, Decoding, Judging, *OWN_SETTINGS.values()):
        given.update({key: str(value) for key, value in flags.given_of(kind).items()})
    for key in sweep.keys() - ({*given, *flags.given_of(Preparation)} - {"seed"}):
        raise InputError(f"--sweep: {key} is no flag of the model, its training or its data")
    limits = {key: given.pop(key) for key in LIMITS if key in given}
    folder = re.sub(r"[^\w.+=-]", "_", "-".join([name, *sweep.values(), f"seed{training.seed}"]))

    asked = {key: value for key, value in flags.given_of(Preparation).items() if key != "seed"}
    preparation: tuple[str, ...] = ()
    data_dir = study.data_dir
    if flags.given_of(Corpus):
        flags.settings(Corpus)
        asked.update(flags.given_of(Corpus), seed=common.settings(Preparation).seed)
        if training.init_from:
            asked["featurizer_from"] = training.init_from
        preparation = tuple(sorted(as_arguments(asked)))
    elif data_dir:
        _check_prepared(data_dir, model, asked, sweep, name)
    digest = hashlib.sha256(repr(preparation).encode()).hexdigest()[:8]
    run = Run(
        study.output_dir / "runs" / folder,
        data_dir or study.output_dir / f"data-{digest}",
        StudyNote(name=name, sweep=[*itertools.chain(*sweep.items())], flags=given, reached=limits),
        preparation,
        training.valid_protocol,
    )
    _check_resumable(run)
    return run


def _check_prepared(
    data_dir: Path, model: ModelSettings, asked: dict[str, Any], sweep: Container[str], name: str
) -> None:
    manifest = Manifest.read(data_dir)
    check_annotated(model, manifest, data_dir)
    for key, value in manifest.differences(asked).items():
        problem = f"--{key}={asked[key]} takes effect when a corpus is prepared"
        if key in sweep:
            raise InputError(f"{problem}: name the corpus in place of --data_dir")
        warn(f"{name}: {problem}, and {data_dir} has {value}")


def _check_resumable(run: Run) -> None:
    old, new = StudyNote.read(run.model_dir), run.note
    if not (old and has_checkpoint(run.model_dir)):
        return
    changed = sorted(
        key for key in {*old.flags, *new.flags} if old.flags.get(key) != new.flags.get(key)
    )
    # Training can't be undone, and the run may already have passed a limit that is lower or new.
    changed += [
        key
        for key, value in new.reached.items()
        if old.reached and float(value) < float(old.reached.get(key, "inf"))
    ]
    if changed:
        raise InputError(
            f"{run.model_dir} was trained with another --{', --'.join(changed)}. A study resumes "
            "with its own flags, or higher limits: for others, name a new --output_dir"
        )
