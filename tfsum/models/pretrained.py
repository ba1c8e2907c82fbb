"""Builds a pretrained model of any family from its Hugging Face folder."""

import dataclasses

import numpy as np

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import CONFIG, SENTENCEPIECE, Snapshot
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.pieces import PieceVocabulary
from tfsum.models.catalogue import build_model
from tfsum.models.families import family_of
from tfsum.models.tensors import Tensors
from tfsum.models.transformer import Transformer
from tfsum.settings.pretrained import DEFAULT_WORDING, PretrainedSettings, Wording

_SOURCE_WORDS = 400  # About the 512 pieces that such models are pretrained on.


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
            f"{SENTENCEPIECE}, and rows for only {settings.table_rows:,}"
        )
    before, after = (pieces.tokenizer.tokenize(words).numpy().tolist() for words in wording)
    return dataclasses.replace(settings, **wording._asdict(), prefix_ids=before, suffix_ids=after)


def load_pretrained(
    name: str, wording: Wording = DEFAULT_WORDING
) -> tuple[Transformer, Featurizer]:
    """Loads a pretrained model and its featurizer, for use without fine-tuning."""
    snapshot = Snapshot.find(name)
    family = family_of(snapshot)
    pieces = PieceVocabulary(snapshot.sentencepiece())
    settings = family.settings_class(**family.read_config(snapshot), lvt=False)
    model = build_model(worded(settings, wording, pieces), {})
    take_weights(model, snapshot)
    return model, Featurizer.without_corpus(pieces, _SOURCE_WORDS)
