"""Builds a pretrained model of any family from its Hugging Face folder."""

import dataclasses
import functools

import keras
import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import CONFIG, Snapshot
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.piece_kinds import vocabulary_of
from tfrecords_tools.features.pieces import PieceVocabulary
from tfrecords_tools.preparation.threads import in_threads
from tfsum.models.families import family_of
from tfsum.models.loading import PLAIN, Loader
from tfsum.models.own_search import own_prompt
from tfsum.models.tensors import Tensors, Twin
from tfsum.models.transformer import Transformer
from tfsum.settings.pretrained import PretrainedSettings, Prompt


def pretrained_weights(snapshot: Snapshot | None, model: Transformer) -> list[keras.Variable]:
    """Returns the weights that `take_weights` assigns."""
    return [twin.weight for twin in family_of(snapshot).twins(model)] if snapshot else []


def take_weights(model: Transformer, snapshot: Snapshot) -> None:
    """Gives a model that was built from this snapshot's configuration its pretrained weights."""
    tensors = Tensors(snapshot)

    def converted(twin: Twin) -> tf.Tensor:
        values = tensors[twin.name]
        if values.size != np.prod(twin.weight.shape):
            raise InputError(
                f"--pretrained={snapshot.name}: {twin.name} has the shape {values.shape}, which "
                f"doesn't fit its {CONFIG}"
            )
        return twin.taken(values)

    twins = list(family_of(snapshot).twins(model, tensors))
    for twin, values in zip(twins, in_threads(converted, twins), strict=True):
        twin.weight.assign(values)


def prompted(
    settings: PretrainedSettings, prompt: Prompt, pieces: PieceVocabulary
) -> PretrainedSettings:
    """Returns the settings with a prompt and its ids, after checking that the tokenizer fits."""
    if len(pieces.tokens) > settings.table_rows:
        raise InputError(
            f"--pretrained={settings.pretrained} has {len(pieces.tokens):,} pieces in its "
            f"{pieces.file.name}, and rows for only {settings.table_rows:,}"
        )
    before, after = pieces.encode(tf.constant(prompt)).ids.to_list()
    return dataclasses.replace(settings, **prompt._asdict(), prefix_ids=before, suffix_ids=after)


def load_pretrained(
    name: str, prompt: Prompt | None = None, load: Loader = PLAIN
) -> tuple[Transformer, Featurizer]:
    """Loads a pretrained model and its featurizer, for use without fine-tuning.

    The default prompt is the model's own, or else the first of its family's.
    """
    snapshot = Snapshot.find(name)
    family = family_of(snapshot)
    pieces = vocabulary_of(snapshot.piece_file())
    settings = family.settings_class(**family.read_config(snapshot), lvt=False)
    prompt = prompt or own_prompt(snapshot) or family.prompts[0]
    fill = functools.partial(take_weights, snapshot=snapshot)
    model = load(prompted(settings, prompt, pieces), {}, fill, snapshot.identity)
    return model, Featurizer.without_corpus(pieces, family.source_words, not prompt.translates)
