"""Exchanges a T5's weights with Hugging Face's folders, without PyTorch or `transformers`."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import safetensors.numpy

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.files import staged, write_json
from tfrecords_tools.base.hub import CONFIG, SENTENCEPIECE, Snapshot
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.features.pieces import PieceVocabulary
from tfsum.models.t5.config import (
    INPUT_TABLE,
    OUTPUT_TABLE,
    Tensors,
    as_config,
    read_config,
    scales_outputs,
)
from tfsum.models.t5.model import T5
from tfsum.models.transformer import Transformer
from tfsum.settings.decoding import EXTRA_LENGTH, SavedWeights
from tfsum.settings.pretrained import DEFAULT_PREFIX, T5Settings
from tfsum.store.checkpoints import load_model

_SOURCE_WORDS = 400  # About the 512 pieces that T5 was pretrained on.
_SENTINELS = 100


class _Twin(NamedTuple):
    """One of tfsum's weights, paired with the Hugging Face tensor that corresponds to it.

    Attributes:
        outputs: For a kernel, which Hugging Face stores transposed, its number of outputs.
        factor: The Hugging Face tensor times this factor equals the weight.
    """

    name: str
    weight: keras.Variable
    outputs: int | None = None
    factor: float = 1.0

    def take(self, theirs: np.ndarray) -> None:
        values = theirs.T if self.outputs else theirs
        self.weight.assign((values * np.float32(self.factor)).reshape(self.weight.shape))

    def give(self) -> np.ndarray:
        values = self.weight.numpy() / np.float32(self.factor)
        return np.ascontiguousarray(values.reshape(-1, self.outputs).T if self.outputs else values)


def _twins(model: Any, scaled: bool = False) -> Iterator[_Twin]:
    """Yields each weight of a T5, paired with its Hugging Face tensor.

    `scaled` says whether the Hugging Face model divides its states by √d_model before an untied
    output table.
    """
    settings, width = model.settings, model.settings.hidden_size
    yield _Twin(INPUT_TABLE, model.source_table().table, factor=width**-0.5)
    if not settings.tied:
        factor = width**-0.5 if scaled else 1.0
        yield _Twin(OUTPUT_TABLE, model.embedding_softmax_layer.table, factor=factor)
    heads = settings.num_heads * settings.head_size
    for side, stack in (("encoder", model.encoder_stack), ("decoder", model.decoder_stack)):
        yield _Twin(f"{side}.final_layer_norm.weight", stack.output_normalization.gamma)
        bias = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
        yield _Twin(bias, stack.relative_bias.table)
        for depth, parts in enumerate(stack.layers):
            names = [f"{side}.block.{depth}.layer.{number}" for number in range(len(parts))]
            for name, part in zip(names, parts, strict=True):
                yield _Twin(f"{name}.layer_norm.weight", part.layer_norm.gamma)
            for number, kind in enumerate(["SelfAttention", "EncDecAttention"][: len(parts) - 1]):
                name, layer = f"{names[number]}.{kind}", parts[number].layer
                yield _Twin(f"{name}.q.weight", layer.query, heads, settings.head_size**0.5)
                yield _Twin(f"{name}.k.weight", layer.key, heads)
                yield _Twin(f"{name}.v.weight", layer.value, heads)
                yield _Twin(f"{name}.o.weight", layer.output_transform, width)
            network = parts[-1].layer
            dense = {"wo": network.output_layer, "wi": network.filter_layer}
            if settings.gated:
                dense.update(wi_0=network.gate_layer, wi_1=dense.pop("wi"))
            for kind, layer in dense.items():
                yield _Twin(f"{names[-1]}.DenseReluDense.{kind}.weight", layer.kernel, layer.units)


def take_weights(model: Transformer, snapshot: Snapshot) -> None:
    """Gives a T5 that was built from this snapshot's configuration its pretrained weights."""
    tensors = Tensors(snapshot)
    for twin in _twins(model, scales_outputs(snapshot.config)):
        is_shared = twin.name == OUTPUT_TABLE and twin.name not in tensors
        values = tensors[INPUT_TABLE if is_shared else twin.name]
        if values.size != np.prod(twin.weight.shape):
            raise InputError(
                f"--pretrained={snapshot.name}: {twin.name} has the shape {values.shape}, which "
                f"doesn't fit its {CONFIG}"
            )
        twin.take(values)


def with_prefix_ids(settings: T5Settings, pieces: PieceVocabulary) -> T5Settings:
    """Tokenizes the prefix, after checking that the tokenizer fits the model."""
    if len(pieces.tokens) > settings.table_rows:
        raise InputError(
            f"--pretrained={settings.pretrained} has {len(pieces.tokens):,} pieces in its "
            f"{SENTENCEPIECE}, and rows for only {settings.table_rows:,}"
        )
    ids = pieces.tokenizer.tokenize(settings.prefix).numpy().tolist()
    return dataclasses.replace(settings, prefix_ids=ids)


def load_pretrained(name: str, prefix: str | None = None) -> tuple[T5, Featurizer]:
    """Loads a pretrained T5 and its featurizer, for use without fine-tuning."""
    snapshot, prefix = Snapshot.find(name), DEFAULT_PREFIX if prefix is None else prefix
    pieces = PieceVocabulary(snapshot.sentencepiece())
    settings = T5Settings(**read_config(snapshot), prefix=prefix, lvt=False)
    model = T5(with_prefix_ids(settings, pieces), {})
    take_weights(model, snapshot)
    return model, Featurizer.without_corpus(pieces, _SOURCE_WORDS)


def convert(saved: SavedWeights, folder: Path) -> None:
    """Writes a fine-tuned T5 as a folder that `transformers` loads."""
    description, model = load_model(saved)
    settings, decoding = description.model, description.search()
    featurizer = Featurizer.read(saved.model_dir)
    if not (isinstance(settings, T5Settings) and featurizer.pieces) or settings.additions():
        raise InputError(
            "transformers can run a model that started from --pretrained, without additions, but "
            f"this is {' '.join([settings.model, *settings.additions()])}"
        )
    if not featurizer.conventions.is_natural:
        warn(
            f"this model's corpus is {featurizer.conventions.describe()}. Only tfsum brings a text "
            "to that spelling and back"
        )
    generation = {
        "num_beams": decoding.beam_size,
        "min_new_tokens": decoding.min_length,
        "max_new_tokens": decoding.max_length or featurizer.max_subwords + EXTRA_LENGTH,
        "no_repeat_ngram_size": decoding.block_ngrams,
    }
    config = as_config(settings)
    generation.update({name: value for name, value in config.items() if name.endswith("token_id")})
    has_sentinels = any("<extra_id_" in token for token in featurizer.pieces.tokens)
    spare = 0 if has_sentinels else settings.table_rows - len(featurizer.pieces.tokens)
    with staged(folder) as new:
        new.mkdir()
        write_json(new / CONFIG, config)
        write_json(new / "generation_config.json", generation)
        tokenizer = {"tokenizer_class": "T5Tokenizer", "extra_ids": min(spare, _SENTINELS)}
        write_json(new / "tokenizer_config.json", tokenizer)
        (new / SENTENCEPIECE).write_bytes(featurizer.pieces.model)
        tensors = {twin.name: twin.give() for twin in _twins(model)}
        safetensors.numpy.save_file(tensors, new / "model.safetensors", {"format": "pt"})
