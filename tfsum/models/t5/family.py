"""T5's configuration and the names of its weights, as Hugging Face's folders have them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import reading
from tfrecords_tools.base.hub import CONFIG, Snapshot
from tfsum.models.family import Family
from tfsum.models.t5.settings import T5Settings
from tfsum.models.tensors import Tensors, Twin
from tfsum.settings.pretrained import Prompt

_INPUT_TABLE, _OUTPUT_TABLE = "shared.weight", "lm_head.weight"
_ALIASES = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", _OUTPUT_TABLE)
_NAMES = {
    "hidden_size": "d_model",
    "filter_size": "d_ff",
    "num_heads": "num_heads",
    "encoder_layers": "num_layers",
    "decoder_layers": "num_decoder_layers",
    "table_rows": "vocab_size",
    "key_size": "d_kv",
    "buckets": "relative_attention_num_buckets",
    "max_distance": "relative_attention_max_distance",
    "epsilon": "layer_norm_epsilon",
}
_ACTIVATIONS = ("relu", "gated-gelu")
_SENTINELS = 100


class T5Family(Family):
    """T5 and its descendants, all of which the T5 class of `transformers` runs."""

    title = "T5, T5 v1.1, Flan-T5 or mT5, such as google/flan-t5-small"
    model_types = ("t5", "mt5")
    source_words = 400
    settings_class = T5Settings
    # T5's own prompt for summaries, and then some of those that Flan was tuned on.
    prompts = (
        Prompt(prefix="summarize:"),
        Prompt(suffix="Write a title for this article:"),
        Prompt(prefix="Write a title for this article:"),
        Prompt(suffix="Write a short summary for this text:"),
    )

    def model_class(self) -> Any:
        from tfsum.models.t5.model import T5

        return T5

    def may_judge(self, config: dict[str, Any]) -> bool:
        """Tells Flan-T5 from T5 and mT5. Nothing in the file tells it from T5 v1.1."""
        return config.get("model_type") == "t5" and config.get("feed_forward_proj") == "gated-gelu"

    def read_config(self, snapshot: Snapshot) -> dict[str, Any]:
        config = {name: value for name, value in snapshot.config.items() if value is not None}
        activation = config.get("feed_forward_proj", _ACTIVATIONS[config["model_type"] == "mt5"])
        if activation not in _ACTIVATIONS:
            raise InputError(
                f"--pretrained={snapshot.name} has the activation {activation}: name a T5 with "
                f"{' or '.join(_ACTIVATIONS)}"
            )
        tensors = Tensors(snapshot)
        is_tied = _scales_outputs(config) and (
            _OUTPUT_TABLE not in tensors
            or np.array_equal(tensors[_OUTPUT_TABLE], tensors[_input_table(tensors)])
        )
        with reading(snapshot.folder / CONFIG):
            config.setdefault("num_decoder_layers", config["num_layers"])
            fields = {ours: config[theirs] for ours, theirs in _NAMES.items() if theirs in config}
            fields.update(gated=activation != "relu", tied=is_tied)
            return T5Settings(
                pretrained=snapshot.name, revision=snapshot.revision, **fields
            ).inherited()

    def config_files(self, settings: Any, tokens: tuple[str, ...]) -> dict[str, dict[str, Any]]:
        prompt = {
            "prefix": f"{settings.prefix} ".lstrip(),
            "suffix": f" {settings.suffix}".rstrip(),
        }
        config = {
            "architectures": ["T5ForConditionalGeneration"],
            "model_type": "t5",
            **{theirs: getattr(settings, ours) for ours, theirs in _NAMES.items()},
            "feed_forward_proj": _ACTIVATIONS[settings.gated],
            "tie_word_embeddings": settings.tied,
            "dropout_rate": settings.dropout,
            "is_encoder_decoder": True,
            "pad_token_id": 0,
            "decoder_start_token_id": 0,
            "eos_token_id": 1,
            "task_specific_params": {"summarization": prompt},
        }
        has_sentinels = any("<extra_id_" in token for token in tokens)
        spare = 0 if has_sentinels else settings.table_rows - len(tokens)
        tokenizer = {"tokenizer_class": "T5Tokenizer", "extra_ids": min(spare, _SENTINELS)}
        return {CONFIG: config, "tokenizer_config.json": tokenizer}

    def twins(self, model: Any, tensors: Tensors | None = None) -> Iterator[Twin]:
        settings, width = model.settings, model.settings.hidden_size
        inputs = _input_table(tensors) if tensors else _INPUT_TABLE
        yield Twin(inputs, model.source_table().table, factor=width**-0.5)
        if not settings.tied:
            factor = width**-0.5 if tensors and _scales_outputs(tensors.snapshot.config) else 1.0
            outputs = inputs if tensors and _OUTPUT_TABLE not in tensors else _OUTPUT_TABLE
            yield Twin(outputs, model.embedding_softmax_layer.table, factor=factor)
        heads = settings.num_heads * settings.head_size
        for side, stack in (("encoder", model.encoder_stack), ("decoder", model.decoder_stack)):
            yield Twin(f"{side}.final_layer_norm.weight", stack.output_normalization.gamma)
            bias = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
            yield Twin(bias, stack.relative_bias.table)
            for depth, parts in enumerate(stack.layers):
                names = [f"{side}.block.{depth}.layer.{number}" for number in range(len(parts))]
                for name, part in zip(names, parts, strict=True):
                    yield Twin(f"{name}.layer_norm.weight", part.layer_norm.gamma)
                for number, kind in enumerate(
                    ["SelfAttention", "EncDecAttention"][: len(parts) - 1]
                ):
                    name, layer = f"{names[number]}.{kind}", parts[number].layer
                    yield Twin(f"{name}.q.weight", layer.query, heads, settings.head_size**0.5)
                    yield Twin(f"{name}.k.weight", layer.key, heads)
                    yield Twin(f"{name}.v.weight", layer.value, heads)
                    yield Twin(f"{name}.o.weight", layer.output_transform, width)
                network = parts[-1].layer
                dense = {"wo": network.output_layer, "wi": network.filter_layer}
                if settings.gated:
                    dense.update(wi_0=network.gate_layer, wi_1=dense.pop("wi"))
                for kind, layer in dense.items():
                    yield Twin(
                        f"{names[-1]}.DenseReluDense.{kind}.weight", layer.kernel, layer.units
                    )


def _input_table(tensors: Tensors) -> str:
    """Returns the table's name. A file that stores tied tables once may use any of their names."""
    return next(filter(tensors.__contains__, (_INPUT_TABLE, *_ALIASES)), _INPUT_TABLE)


def _scales_outputs(config: dict[str, Any]) -> bool:
    """Returns whether the decoder's output is divided by √d_model, as in the original T5."""
    default = config["model_type"] == "t5" and config.get("tie_word_embeddings", True)
    return bool(config.get("scale_decoder_outputs", default))
