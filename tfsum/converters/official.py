"""Exchanges weights with tf-models' `official.legacy.transformer`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from official.legacy.transformer.model_params import BASE_PARAMS

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.files import staged
from tfrecords_tools.records.reader import DataDir
from tfsum.models.catalogue import build_model
from tfsum.models.transformer import Transformer
from tfsum.models.weights import named_weights
from tfsum.settings.decoding import OFFICIAL_SEARCH
from tfsum.settings.model import ModelSettings
from tfsum.store.checkpoints import Checkpoints
from tfsum.store.model_dir import Description
from tfsum.store.shortlist import Shortlist

_TABLE = "embedding_softmax_layer/shared_weights"
_KEY = re.compile(r".*?\b((?:embedding_softmax_layer|(?:en|de)coder_stack)/[\w/]+)/\.ATTRIBUTES/.*")
_RENAMED = (
    (r"/table$", "/shared_weights"),
    (r"/(query|key|value)$", r"/\1_dense_layer/kernel"),
    (r"/output_transform$", "/output_dense_layer/kernel"),
    (r"/(filter|output)_layer/", r"/\1_dense_layer/"),
)


def _by_official_name(model: Transformer) -> dict[str, Any]:
    """Returns the model's weights, each keyed by its attribute path in tf-models' Transformer."""
    renamed = {}
    for name, weight in named_weights(model).items():
        for pattern, replacement in _RENAMED:
            name = re.sub(pattern, replacement, name)
        renamed[name] = weight
    return renamed


def official_params(settings: ModelSettings, vocab_size: int) -> dict[str, Any]:
    """Returns the parameters with which tf-models builds the same model."""
    if settings.model != "bpe" or settings.encoder_layers != settings.decoder_layers:
        raise InputError(
            "tf-models has only the bpe model with two stacks of one depth, but this is "
            f"{settings.model} with {settings.encoder_layers}+{settings.decoder_layers} layers"
        )
    if settings.additions():
        raise InputError(f"tf-models' Transformer has no {' or '.join(settings.additions())}")
    params = BASE_PARAMS.copy()
    params.update(
        vocab_size=vocab_size,
        hidden_size=settings.hidden_size,
        filter_size=settings.filter_size,
        num_heads=settings.num_heads,
        num_hidden_layers=settings.encoder_layers,
        layer_postprocess_dropout=settings.dropout,
        attention_dropout=settings.attention_dropout,
        relu_dropout=settings.relu_dropout,
        dtype=tf.float32,
    )
    return params


def export_checkpoint(model: Transformer, folder: Path) -> None:
    """Writes a folder that tf-models reads with `load_weights`, or as `Checkpoint(model=...)`."""
    from official.legacy.transformer.transformer import create_model

    official = create_model(official_params(model.settings, model.vocab_size), is_train=True)
    inner = official.get_layer("transformer_v2")
    for name, weight in _by_official_name(model).items():
        twin = inner
        for part in name.split("/"):
            twin = twin[int(part)] if part.isdigit() else getattr(twin, part)
        twin.assign(weight.numpy())
    with staged(folder) as new:
        # `load_weights` looks for the layer at the checkpoint's root, under Keras 2's name for it.
        checkpoint = tf.train.Checkpoint(model=official, **{"layer_with_weights-0": inner})
        tf.train.CheckpointManager(checkpoint, str(new), max_to_keep=1).save()


def read_checkpoint(path: Path) -> tuple[ModelSettings, dict[str, np.ndarray]]:
    """Returns the settings and weights of a tf-models checkpoint, or of a folder's latest.

    The model's size is inferred from the shapes of the weights.
    """
    try:
        reader = tf.train.load_checkpoint(str(path))
        matches = filter(None, map(_KEY.fullmatch, reader.get_variable_to_shape_map()))
        arrays = {
            _TABLE if match[1].startswith("embedding") else match[1]: reader.get_tensor(match[0])
            for match in matches
        }
        first = "encoder_stack/layers/0"
        width, heads, _ = arrays[f"{first}/0/layer/query_dense_layer/kernel"].shape
        (filter_size,) = arrays[f"{first}/1/layer/filter_dense_layer/bias"].shape
    except (tf.errors.OpError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole TensorFlow checkpoint: {error}") from error
    except KeyError as error:
        raise InputError(f"{path} is not of tf-models' Transformer: it lacks {error}") from error
    depth = sum(
        bool(re.fullmatch(r"encoder_stack/layers/\d+/0/layer_norm/beta", n)) for n in arrays
    )
    settings = ModelSettings(
        hidden_size=width,
        num_heads=heads,
        filter_size=filter_size,
        encoder_layers=depth,
        decoder_layers=depth,
    )
    return settings, arrays


def assign_weights(model: Transformer, arrays: dict[str, np.ndarray]) -> None:
    """Copies tf-models' weights into the model.

    An embedding table for a different number of subwords is left out, with a warning.
    """
    for name, weight in _by_official_name(model).items():
        if name not in arrays:
            raise InputError(f"the checkpoint is not of tf-models' Transformer: it lacks {name}")
        if name == _TABLE and len(arrays[name]) != model.vocab_size:
            warn(
                f"the checkpoint has {len(arrays[name]):,} subwords and the data has "
                f"{model.vocab_size:,}, so the embedding table starts anew: train before using it"
            )
        else:
            weight.assign(arrays[name])


def import_checkpoint(path: Path, data_dir: Path, model_dir: Path) -> None:
    """Makes a model_dir for `data_dir`'s subwords, to summarize with or to train from step 0."""
    data = DataDir(data_dir)
    manifest = data.manifest
    settings, arrays = read_checkpoint(path)
    model = build_model(settings, manifest.sizes)
    assign_weights(model, arrays)
    description = Description(
        model=settings,
        decoding=OFFICIAL_SEARCH,
        sizes=manifest.sizes,
        data_fingerprint=manifest.fingerprint,
        training={},
    )
    with staged(model_dir) as new:
        description.write(new, data_dir)
        Shortlist.learn(data, model).write(new)
        Checkpoints(new, model).save(0)
