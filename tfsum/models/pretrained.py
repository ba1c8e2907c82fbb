"""Builds a pretrained model of any family from its Hugging Face folder."""

import dataclasses

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import CONFIG, Snapshot
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.piece_kinds import vocabulary_of
from tfrecords_tools.features.pieces import PieceVocabulary
from tfsum.models.catalogue import build_model
from tfsum.models.families import family_of
from tfsum.models.own_search import own_wording
from tfsum.models.tensors import Tensors
from tfsum.models.transformer import Transformer
from tfsum.settings.pretrained import PretrainedSettings, Wording


def take_weights(model: Transformer, snapshot: Snapshot) -> None:
    """Gives a model that was built from this snapshot's configuration its pretrained weights."""
    tensors = Tensors(snapshot)
    for twin in family_of(snapshot).twins(model, tensors):
        values = tensors[twin.name]
        if values.size != np.prod(twin.weight.shape):
            raise InputError(
                f"--pretrained={snapshot.name}: {twin.name} has the shape {values.shape}, which "
                f"doesn't fit its {CONFIG}"
            )
        twin.take(values)


def worded(
    settings: PretrainedSettings, wording: Wording, pieces: PieceVocabulary
) -> PretrainedSettings:
    """Returns the settings with a wording and its ids, after checking that the tokenizer fits."""
    if len(pieces.tokens) > settings.table_rows:
        raise InputError(
            f"--pretrained={settings.pretrained} has {len(pieces.tokens):,} pieces in its "
            f"{pieces.file.name}, and rows for only {settings.table_rows:,}"
        )
    before, after = pieces.encode(tf.constant(wording)).ids.to_list()
    return dataclasses.replace(settings, **wording._asdict(), prefix_ids=before, suffix_ids=after)


def load_pretrained(name: str, wording: Wording | None = None) -> tuple[Transformer, Featurizer]:
    """Loads a pretrained model and its featurizer, for use without fine-tuning.

    The default wording is the model's own, or else the first of its family's.
    """
    snapshot = Snapshot.find(name)
    family = family_of(snapshot)
    pieces = vocabulary_of(snapshot.piece_file())
    settings = family.settings_class(**family.read_config(snapshot), lvt=False)
    wording = wording or own_wording(snapshot) or family.wordings[0]
    model = build_model(worded(settings, wording, pieces), {})
    take_weights(model, snapshot)
    return model, Featurizer.without_corpus(pieces, family.source_words, not wording.translates)
