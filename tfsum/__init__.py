"""Trains, scores and serves Transformer summarizers."""

import os
from typing import TYPE_CHECKING

from tfrecords_tools.base.command import set_up_tensorflow
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.remote import folder_path

if TYPE_CHECKING:
    from tfsum.inference.summarizer import Summarizer

__all__ = ["InputError", "load"]


def load(
    model_dir: str | os.PathLike[str] | None = None,
    *,
    checkpoint: str | None = None,
    pretrained: str | os.PathLike[str] | None = None,
    prefix: str | None = None,
    **decoding: float | str,
) -> "Summarizer":
    """Opens a trained model: `tfsum.load(model_dir).summarize(["..."])`.

    Args:
        model_dir: The folder that `tfsum.train` wrote.
        checkpoint: Which weights to use: `best`, `latest` or `average`. The default is `average`
            for a model that was trained with `average_checkpoints`, and `best` for any other.
        pretrained: In place of `model_dir`, a T5 to use as it is: a Hugging Face name or a folder.
        prefix: The words that tell a `pretrained` T5 its task. The default is `summarize:`.
        **decoding: Search settings such as `beam_size`, named as the flags of `tfsum.summarize`,
            in place of the values that the model was trained with.

    Raises:
        InputError: The folder, a setting or the GPU can't be used.
    """
    set_up_tensorflow()

    from tfsum.hardware import use_device
    from tfsum.inference.summarizer import Summarizer
    from tfsum.settings.pretrained import ModelChoice
    from tfsum.store.model_dir import decoding_of

    choice = ModelChoice(
        model_dir=None if model_dir is None else folder_path(model_dir),
        checkpoint=checkpoint,
        pretrained=None if pretrained is None else os.fspath(pretrained),
        prefix=prefix,
    )
    use_device("auto")
    return Summarizer.chosen(choice, decoding_of(choice.model_dir, decoding))
