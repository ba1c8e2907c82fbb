"""Trains, scores and serves Transformer summarizers."""

import os
from typing import TYPE_CHECKING, Any, Literal, Unpack

from tfrecords_tools.base.command import set_up_tensorflow
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.keywords import from_keywords, naming_keywords
from tfrecords_tools.base.plugins import Plugins
from tfrecords_tools.features.registry import register_feature
from tfsum import models as models
from tfsum.settings.keywords import DecodingKeywords

if TYPE_CHECKING:
    from tfsum.inference.summarizer import Summarizer
    from tfsum.settings.registry import register_model

__all__ = ["InputError", "load", "register_feature", "register_model"]


def __getattr__(name: str) -> Any:
    """Imports tf-models only when needed. The benchmark's rivals run in a Python that lacks it."""
    if name != "register_model":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tfsum.settings.registry import register_model

    return register_model


def load(
    model_dir: str | os.PathLike[str] | None = None,
    *,
    checkpoint: Literal["best", "latest", "average"] | None = None,
    pretrained: str | os.PathLike[str] | None = None,
    prefix: str | None = None,
    suffix: str | None = None,
    judge: str | os.PathLike[str] | None = None,
    min_support: float | None = None,
    device: Literal["auto", "cpu", "gpu"] | None = None,
    quantization: Literal["int8"] | None = None,
    jit_compile: bool | None = None,
    plugin: str | os.PathLike[str] | None = None,
    **decoding: Unpack[DecodingKeywords],
) -> "Summarizer":
    """Opens a trained model: `tfsum.load(model_dir).summarize(["..."])`.

    Args:
        model_dir: The folder that `tfsum.train` wrote.
        checkpoint: Which weights to use: `best`, `latest` or `average`. The default is `average`
            for a model that was trained with `average_checkpoints`, and `best` for any other.
        pretrained: In place of `model_dir`, a T5 or BART to use as it is, by its name or folder.
        prefix: The words before each text that tell a `pretrained` T5 its task. Without `suffix`,
            the default is the model's own, or else `summarize:`.
        suffix: Such words after each text, as in `Write a title for this article:`.
        judge: A Flan-T5 to judge with, or `none`. The default is the model's own.
        min_support: A summary with less support is `unsupported`. The default is the model's own.
        device: Where to compute. The default, `auto`, takes the GPU if there is one.
        quantization: `int8` runs the model and its judge faster, on an x86-64 CPU.
        jit_compile: Whether to compile the search and the judge. That is the default on a GPU.
        plugin: The Python file of a model or a feature of your own, unless you have imported it.
        **decoding: Search settings such as `beam_size`, named as the flags of `tfsum.summarize`,
            in place of the values that the model was trained with.

    Raises:
        InputError: The folder, a setting or the GPU can't be used.
    """
    keywords = dict(locals())
    keywords |= keywords.pop("decoding")
    set_up_tensorflow()

    from tfsum.api.summarizing import open_model
    from tfsum.settings.decoding import Decoding
    from tfsum.settings.device import Computing
    from tfsum.settings.judging import Judging
    from tfsum.settings.pretrained import ModelChoice
    from tfsum.store.model_dir import searches_of

    given = from_keywords(keywords, [ModelChoice, Decoding, Judging, Computing, Plugins])
    with naming_keywords(given.given.values()):
        search = searches_of(given.settings(ModelChoice), given.given_of(Decoding))
        summarizer = open_model(given, search({}))
    summarizer.search_with = search
    return summarizer
