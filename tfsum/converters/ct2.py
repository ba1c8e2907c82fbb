"""Writes the `bpe`, `baseline` and pretrained models in CTranslate2's format."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.files import staged
from tfrecords_tools.base.piece_files import BART_SPECIALS
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.vocabulary import EOS_ID, PAD_ID, RESERVED, UNKNOWN_ID
from tfrecords_tools.tokenizers.catalogue import make_tokenizer
from tfsum.models.families import FAMILIES
from tfsum.models.transformer import Transformer
from tfsum.settings.decoding import EXTRA_LENGTH, SavedWeights
from tfsum.settings.pretrained import PretrainedSettings
from tfsum.store.checkpoints import load_model
from tfsum.store.shortlist import Shortlist

_POSITIONS = 1024  # The longest source that CTranslate2 reads by default.


def convert(
    saved: SavedWeights,
    folder: Path,
    quantization: str | None = None,
    shortlist_size: int | None = None,
) -> None:
    """Writes a trained model for CTranslate2. `shortlist_size` overrides the model's own size."""
    description, model = load_model(saved)
    featurizer, decoding = Featurizer.read(saved.model_dir), description.decoding
    longest = max(featurizer.max_subwords + 1 + EXTRA_LENGTH, decoding.max_length + 1)
    tokens = list(make_tokenizer(featurizer, model.unit).tokens)
    tokens += [f"<unused_{row}>" for row in range(len(tokens), model.vocab_size)]
    shortlist = Shortlist.read(saved.model_dir)
    files = dict([featurizer.pieces.file]) if featurizer.pieces else {}
    size = shortlist_size or decoding.shortlist
    write_model(model, tokens, shortlist, size, folder, longest, quantization, files)
    if isinstance(model.settings, PretrainedSettings):
        say(f"Give CTranslate2 each text as the model read it: {model.settings.prompt}")


def write_model(
    model: Transformer,
    tokens: Sequence[str],
    shortlist: Shortlist,
    shortlist_size: int,
    folder: Path,
    positions: int = 0,
    quantization: str | None = None,
    files: Mapping[str, bytes] | None = None,
) -> None:
    """Writes a folder for `ctranslate2.Translator`, which adds EOS to a source by itself.

    Args:
        model: A `bpe`, `baseline` or pretrained model.
        tokens: The spelling of each id.
        shortlist: Becomes the vocabulary map that `use_vmap=True` reads.
        shortlist_size: How many frequent ids that map always allows; 0 is all.
        folder: The folder to write.
        positions: The length of the longest source or summary, if that is above 1,024 ids.
        quantization: `int8`, or None to keep float32.
        files: The contents of further files to put into the folder, by name.
    """
    spec = _spec(model, max(positions, _POSITIONS))
    spec.register_source_vocabulary(list(tokens))
    spec.register_target_vocabulary(list(tokens))
    with staged(folder) as new:
        new.mkdir()
        spec.validate()
        spec.optimize(quantization)
        spec.save(str(new))
        for name, content in (files or {}).items():
            (new / name).write_bytes(content)
        frequent = list(shortlist.ranked[: shortlist_size or None])
        if getattr(model.settings, "forces_first", False):
            frequent += model.prompt_ids[0]
        lines = ["\t" + " ".join(tokens[i] for i in frequent)]
        for source, partners in list(enumerate(shortlist.partners))[len(RESERVED) :]:
            own = (tokens[i] for i in (source, *partners) if i != PAD_ID)
            lines.append(f"{tokens[source]}\t{' '.join(own)}")
        (new / "vmap.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _spec(model: Transformer, positions: int) -> Any:
    settings = model.settings
    if settings.model not in ("bpe", "baseline", *FAMILIES) or settings.additions():
        raise InputError(
            "CTranslate2 can run bpe, baseline and pretrained models without additions, but this "
            f"is {' '.join([settings.model, *settings.additions()])}"
        )
    try:
        from ctranslate2.specs import Activation, TransformerSpec
    except ImportError as error:
        raise InputError(
            f"this needs tfsum's ctranslate2 extra, pip install -e '.[ctranslate2]' ({error})"
        ) from error

    depths = settings.encoder_layers, settings.decoder_layers
    # The options follow from the layers that the model has, whatever its family.
    stack, norm = model.decoder_stack, model.decoder_stack.layers[0][0].layer_norm
    is_post_norm = hasattr(stack, "input_normalization")
    first_network = stack.layers[0][-1].layer
    is_gated = hasattr(first_network, "gate_layer")
    activation = "GELUTanh" if is_gated else getattr(first_network, "activation", "relu").upper()
    is_relative = hasattr(stack, "relative_bias")
    spec = TransformerSpec.from_config(
        depths,
        settings.num_heads,
        pre_norm=not is_post_norm,
        layernorm_embedding=is_post_norm,
        activation=getattr(Activation, activation),
        ffn_glu=is_gated,
        relative_attention_bias=is_relative,
        rms_norm=not hasattr(norm, "beta"),
    )
    config = spec.config
    config.bos_token = config.decoder_start_token = RESERVED[model.start_id]
    if is_post_norm:
        config.bos_token, config.add_source_bos = BART_SPECIALS[0], True
    config.eos_token, config.unk_token = RESERVED[EOS_ID], RESERVED[UNKNOWN_ID]
    config.add_source_eos, config.layer_norm_epsilon = True, norm.epsilon

    spec.encoder.embeddings[0].weight = model.source_table().table.numpy()
    spec.decoder.embeddings.weight = model.target_table().table.numpy()
    spec.decoder.projection.weight = model.embedding_softmax_layer.table.numpy()
    for theirs, ours in ((spec.encoder, model.encoder_stack), (spec.decoder, model.decoder_stack)):
        if is_post_norm:
            theirs.scale_embeddings = getattr(settings, "scaled", True)
            theirs.position_encodings.encodings = ours.learned_positions().numpy()
            _set_norm(theirs.layernorm_embedding, ours.input_normalization)
        else:
            _set_norm(theirs.layer_norm, ours.output_normalization)
            if not is_relative:
                theirs.position_encodings.encodings = model.positions(tf.range(positions)).numpy()
        for layer, (own, *other, network) in zip(theirs.layer, ours.layers, strict=True):
            _set_attention(layer.self_attention, own, ["query", "key", "value"])
            if is_relative:
                layer.self_attention.relative_attention_bias = ours.relative_bias.table.numpy()
                distance = np.int32(ours.relative_bias.max_distance)
                layer.self_attention.relative_attention_max_distance = distance
            if other:
                _set_attention(layer.attention, other[0], ["query"], ["key", "value"])
            _set_norm(layer.ffn.layer_norm, network.layer_norm)
            if is_gated:
                _set_dense(layer.ffn.linear_0, network.layer.gate_layer)
                _set_dense(layer.ffn.linear_0_noact, network.layer.filter_layer)
            else:
                _set_dense(layer.ffn.linear_0, network.layer.filter_layer)
            _set_dense(layer.ffn.linear_1, network.layer.output_layer)
    return spec


def _set_attention(spec: Any, wrapper: Any, *fused: list[str]) -> None:
    """Copies an attention layer's weights into a CTranslate2 spec.

    Each list in `fused` names kernels that CTranslate2 holds as one matrix.
    """
    attention, width = wrapper.layer, wrapper.layer.hidden_size
    _set_norm(spec.layer_norm, wrapper.layer_norm)
    spec.queries_scale = attention.head_size**-0.5
    for linear, names in zip(spec.linear, [*fused, ["output_transform"]], strict=True):
        shape = (-1, width) if names == ["output_transform"] else (width, -1)
        kernels = [getattr(attention, name).numpy().reshape(shape) for name in names]
        linear.weight = np.ascontiguousarray(np.concatenate(kernels, axis=1).T)
        if attention.use_bias:
            biases = (getattr(attention, f"{name.partition('_')[0]}_bias") for name in names)
            linear.bias = np.concatenate([bias.numpy() for bias in biases])


def _set_dense(spec: Any, dense: Any) -> None:
    spec.weight = np.ascontiguousarray(dense.kernel.numpy().T)
    if dense.use_bias:
        spec.bias = dense.bias.numpy()


def _set_norm(spec: Any, norm: Any) -> None:
    spec.gamma = norm.gamma.numpy()
    if hasattr(norm, "beta"):
        spec.beta = norm.beta.numpy()
