"""Writes the plain models in CTranslate2's format."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import staged
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import EOS_ID, PAD_ID, RESERVED, UNKNOWN_ID
from tfsum.layers.embedding import sinusoids
from tfsum.layers.normalization import EPSILON
from tfsum.models.transformer import Transformer
from tfsum.settings.decoding import EXTRA_LENGTH, SavedWeights
from tfsum.store.checkpoints import load_model
from tfsum.store.shortlist import Shortlist

_POSITIONS = 1024  # The longest source that CTranslate2 reads by default.


def convert(saved: SavedWeights, folder: Path) -> None:
    description, model = load_model(saved)
    featurizer, decoding = Featurizer.read(saved.model_dir), description.decoding
    longest = max(featurizer.max_subwords + 1 + EXTRA_LENGTH, decoding.max_length + 1)
    tokens, shortlist = featurizer.vocabularies[model.unit].tokens, Shortlist.read(saved.model_dir)
    write_model(model, tokens, shortlist, decoding.shortlist, folder, longest)


def write_model(
    model: Transformer,
    tokens: Sequence[str],
    shortlist: Shortlist,
    shortlist_size: int,
    folder: Path,
    positions: int = 0,
) -> None:
    """Writes a folder for `ctranslate2.Translator`, which adds EOS to a source by itself.

    Args:
        model: A `bpe` or `baseline` model.
        tokens: The spelling of each id.
        shortlist: Becomes the vocabulary map that `use_vmap=True` reads.
        shortlist_size: How many frequent ids that map always allows; 0 is all.
        folder: The folder to write.
        positions: The longest source or summary, if that is above 1,024 ids.
    """
    spec = _spec(model, max(positions, _POSITIONS))
    spec.register_source_vocabulary(list(tokens))
    spec.register_target_vocabulary(list(tokens))
    with staged(folder) as new:
        new.mkdir()
        spec.validate()
        spec.optimize()
        spec.save(str(new))
        frequent = shortlist.ranked[: shortlist_size or None]
        lines = ["\t" + " ".join(tokens[i] for i in frequent)]
        for source, partners in list(enumerate(shortlist.partners))[len(RESERVED) :]:
            own = (tokens[i] for i in (source, *partners) if i != PAD_ID)
            lines.append(f"{tokens[source]}\t{' '.join(own)}")
        (new / "vmap.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _spec(model: Transformer, positions: int) -> Any:
    settings = model.settings
    if settings.model not in ("bpe", "baseline") or settings.additions():
        raise InputError(
            "CTranslate2 can run bpe and baseline without additions, but this is "
            + " ".join([settings.model, *settings.additions()])
        )
    try:
        from ctranslate2.specs import TransformerSpec
    except ImportError as error:
        raise InputError(
            f"this needs tfsum's ctranslate2 extra, pip install -e '.[ctranslate2]' ({error})"
        ) from error

    depths = settings.encoder_layers, settings.decoder_layers
    spec = TransformerSpec.from_config(depths, settings.num_heads)
    config = spec.config
    config.bos_token = config.decoder_start_token = RESERVED[PAD_ID]
    config.eos_token, config.unk_token = RESERVED[EOS_ID], RESERVED[UNKNOWN_ID]
    config.add_source_eos, config.layer_norm_epsilon = True, EPSILON

    source, target = model.source_table(), model.embedding_softmax_layer
    spec.encoder.embeddings[0].weight = source.table.numpy()
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = target.table.numpy()
    for theirs, ours in ((spec.encoder, model.encoder_stack), (spec.decoder, model.decoder_stack)):
        table = sinusoids(tf.range(positions), settings.hidden_size)
        theirs.position_encodings.encodings = table.numpy()
        _set_norm(theirs.layer_norm, ours.output_normalization)
        for layer, (own, *other, network) in zip(theirs.layer, ours.layers, strict=True):
            _set_attention(layer.self_attention, own, ["query", "key", "value"])
            if other:
                _set_attention(layer.attention, other[0], ["query"], ["key", "value"])
            _set_norm(layer.ffn.layer_norm, network.layer_norm)
            _set_dense(layer.ffn.linear_0, network.layer.filter_layer)
            _set_dense(layer.ffn.linear_1, network.layer.output_layer)
    return spec


def _set_attention(spec: Any, wrapper: Any, *fused: list[str]) -> None:
    """Each of `fused` names the kernels that CTranslate2 holds as one matrix."""
    attention, width = wrapper.layer, wrapper.layer.hidden_size
    _set_norm(spec.layer_norm, wrapper.layer_norm)
    for linear, names in zip(spec.linear, [*fused, ["output_transform"]], strict=True):
        kernels = [getattr(attention, name).numpy().reshape(width, width) for name in names]
        linear.weight = np.ascontiguousarray(np.concatenate(kernels, axis=1).T)


def _set_dense(spec: Any, dense: Any) -> None:
    spec.weight, spec.bias = np.ascontiguousarray(dense.kernel.numpy().T), dense.bias.numpy()


def _set_norm(spec: Any, norm: Any) -> None:
    spec.gamma, spec.beta = norm.gamma.numpy(), norm.beta.numpy()
