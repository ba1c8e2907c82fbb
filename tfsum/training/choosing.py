"""Settles which model a run trains: a new one, a pretrained one, or one that tfsum has stored."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import FEATURIZER
from tfrecords_tools.base.hub import Snapshot
from tfrecords_tools.base.piece_files import PieceFile
from tfrecords_tools.base.settings import Given
from tfrecords_tools.preparation.settings import Preparation
from tfsum.models.families import family_of
from tfsum.models.judges import find_judge
from tfsum.settings.decoding import OFFICIAL_SEARCH, Decoding
from tfsum.settings.judging import MIN_SUPPORT, Judging
from tfsum.settings.model import ModelSettings
from tfsum.settings.pretrained import SIZE_FLAGS, Pretrained, PretrainedSettings, Prompt
from tfsum.settings.registry import model_fields, scratch_settings
from tfsum.settings.training import Training
from tfsum.store.model_dir import Description, stored_judge, trained_description


class Start(NamedTuple):
    """The settings and the pretrained files that a run starts from.

    Attributes:
        snapshot: The pretrained model whose weights a new run takes.
        piece_file: Under `--pretrained`, the tokenizer that the data must be prepared for.
        seeks_prompt: Whether the words that tell that model its task are still to be chosen.
        judge: The name of the judge to store, if any.
    """

    model: ModelSettings
    decoding: Decoding
    preparation: Preparation
    snapshot: Snapshot | None = None
    piece_file: PieceFile | None = None
    seeks_prompt: bool = False
    judge: str | None = None
    min_support: float = MIN_SUPPORT


def choose_start(given: Given, model_dir: Path | None) -> Start:
    """Returns what the run starts from, given its flags and any checkpoint in `model_dir`.

    A pretrained model is downloaded only if the run has no checkpoint yet. Without `--judge`, a
    run keeps its own judge or its parent's.
    """
    saved = trained_description(model_dir) if model_dir else None
    start = _writer(given, model_dir, saved)
    kept = stored_judge(model_dir if saved else given.settings(Training).init_from)
    judging = given.settings(Judging)
    judge = judging.name(kept.get("name"))
    if judge and judge != kept.get("name"):
        find_judge(judge)
    decoding = start.decoding
    if given.settings(Training).valid_protocol == "bleu" and "by_sentence" not in given.given:
        decoding = decoding.replaced({"by_sentence": True})
    return start._replace(decoding=decoding, judge=judge, min_support=judging.threshold(kept))


def _writer(given: Given, model_dir: Path | None, saved: Description | None) -> Start:
    training, name = given.settings(Training), given.settings(Pretrained).pretrained
    if training.init_from:
        if model_dir and training.init_from.resolve() == model_dir.resolve():
            raise InputError("--init_from is the model to start from: name a new --model_dir")
        # A model with a checkpoint no longer needs its parent.
        return _from_parent(given, model_dir if model_dir and saved else training.init_from)
    decoding, preparation = given.settings(Decoding), given.settings(Preparation)
    if name is None:
        _check_no_pretrained_flags(given, "goes with --pretrained")
        model = scratch_settings(given)
        if model.model == "fre_lvt_paper":  # The paper decodes as tf-models does.
            decoding = OFFICIAL_SEARCH.replaced(given.given_of(Decoding))
        return Start(model, decoding, preparation)
    if model_dir and saved:
        if not (isinstance(saved.model, PretrainedSettings) and saved.model.pretrained == name):
            origin = getattr(saved.model, "pretrained", "scratch")
            raise InputError(
                f"{model_dir} holds a model that started from {origin}, not --pretrained={name}. "
                "Resume it with its own flags, or name another --model_dir"
            )
        piece_file = PieceFile.read(model_dir / FEATURIZER)
        own = {**saved.model.inherited(), **saved.model.prompt._asdict()}
        model = _pretrained(given, type(saved.model), own)
        return Start(model, decoding, preparation, None, piece_file)
    snapshot = Snapshot.find(name)
    family, piece_file = family_of(snapshot), snapshot.piece_file()
    model = _pretrained(given, family.settings_class, family.read_config(snapshot))
    seeks_prompt = len(family.prompts) > 1 and not _prompt(given)
    return Start(model, decoding, preparation, snapshot, piece_file, seeks_prompt)


def _prompt(given: Given) -> Prompt | None:
    return Prompt.given(*map(given.given.get, Prompt._fields))


def _from_parent(given: Given, parent: Path) -> Start:
    """Starts from the model in `parent`, whose settings are the defaults for the given flags.

    The data is prepared with the parent's featurizer.
    """
    old = Description.read(parent)
    if isinstance(old.model, PretrainedSettings):
        model: ModelSettings = _pretrained(given, type(old.model), vars(old.model))
    else:
        _check_no_pretrained_flags(
            given, f"doesn't go with {parent}, which was trained from scratch"
        )
        model = dataclasses.replace(old.model, **model_fields(given, vars(old.model)))
    preparation = given.settings(Preparation)
    return Start(
        model,
        old.decoding.replaced(given.given_of(Decoding)),
        dataclasses.replace(preparation, featurizer_from=parent, pretrained=None),
    )


def _check_no_pretrained_flags(given: Given, problem: str) -> None:
    for name in given.given_of(Pretrained):
        raise InputError(f"--{name} {problem}")


def _pretrained(
    given: Given, kind: type[PretrainedSettings], fields: dict[str, Any]
) -> PretrainedSettings:
    """Returns a pretrained model's settings: its own `fields`, overridden by the given flags.

    Flags can't change the model or its size. Such a flag is ignored in a flagfile, and is an error
    as a flag or a keyword if it differs from the model's own value.
    """
    training = given.settings(Training)
    if training.precision == "mixed_float16" and not kind.fits_float16:
        raise InputError(
            f"{fields['pretrained']} overflows in float16: use --precision=mixed_bfloat16 or auto"
        )
    if training.embeddings:
        raise InputError("a pretrained model brings its own embeddings: leave out --embeddings")
    changes = {**model_fields(given, fields), **given.given_of(Pretrained)}
    if changes["registered"] and (base := changes.pop("model")) != kind.model:
        raise InputError(
            f"--model={changes['registered']} is derived from {base}, but "
            f"{fields['pretrained']} needs a subclass of tfsum.models.{kind.model.title()}"
        )
    if prompt := _prompt(given):
        changes.update(prompt._asdict())
    for name in changes.keys() & {"model", "pretrained", *SIZE_FLAGS}:
        value = changes.pop(name)
        if given.was_typed(name) and value != fields.get(name):
            raise InputError(
                f"--{name}={value}: leave it out, as {fields['pretrained']} settles it"
            )
    return kind(**{**fields, **changes})
