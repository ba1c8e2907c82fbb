"""Trains, scores and serves Transformer summarizers."""

import os
from typing import TYPE_CHECKING

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.remote import folder_path

if TYPE_CHECKING:
    from tfsum.decoding.summarizer import Summarizer

__all__ = ["InputError", "load"]


def load(
    model_dir: str | os.PathLike[str], *, checkpoint: str | None = None, **decoding: float
) -> "Summarizer":
    """Opens a trained model: `tfsum.load(model_dir).summarize(["..."])`.

    Args:
        model_dir: The folder that `tfsum.train` wrote.
        checkpoint: `best`, `latest` or `average`, if not the model's own choice.
        **decoding: Search settings such as `beam_size`, named as the flags of `tfsum.summarize`,
            in place of the values that the model was trained with.

    Raises:
        InputError: The folder or a setting can't be used.
    """
    from tfsum.decoding.summarizer import Summarizer
    from tfsum.settings.decoding import SavedWeights
    from tfsum.store.model_dir import decoding_of

    saved = SavedWeights(model_dir=folder_path(model_dir), checkpoint=checkpoint)
    return Summarizer.load(saved, decoding_of(saved.model_dir, decoding))
