"""BART's configuration and the names of its weights, as Hugging Face's folders have them."""

from collections.abc import Iterator
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.files import reading
from tfrecords_tools.base.hub import CONFIG, Snapshot
from tfsum.models.bart.settings import BartSettings
from tfsum.models.family import Family
from tfsum.models.tensors import Tensors, Twin
from tfsum.settings.pretrained import Prompt

_NAMES = {
    "hidden_size": "d_model",
    "filter_size": "encoder_ffn_dim",
    "num_heads": "encoder_attention_heads",
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "table_rows": "vocab_size",
    "positions": "max_position_embeddings",
}
_TABLES = ("shared.weight", "decoder.embed_tokens.weight", "encoder.embed_tokens.weight")
_OUTPUT_BIAS = "final_logits_bias"
_BOS, _PAD, _EOS, _UNKNOWN = range(4)  # BART's own ids.


def _fixed(filter_size: int, num_heads: int) -> dict[str, Any]:
    """Returns the keys of a configuration that may have only one value, as in all of Meta's."""
    return {
        "activation_function": "gelu",
        "decoder_ffn_dim": filter_size,
        "decoder_attention_heads": num_heads,
        "tie_word_embeddings": True,
        "bos_token_id": _BOS,
        "pad_token_id": _PAD,
        "eos_token_id": _EOS,
        "decoder_start_token_id": _EOS,
    }


class BartFamily(Family):
    """BART, and the models that were distilled or fine-tuned from it."""

    title = "BART, such as facebook/bart-large-cnn"
    model_types = ("bart",)
    source_words = 800
    settings_class = BartSettings
    prompts = (Prompt(),)

    def model_class(self) -> Any:
        from tfsum.models.bart.model import Bart

        return Bart

    def read_config(self, snapshot: Snapshot) -> dict[str, Any]:
        config = {name: value for name, value in snapshot.config.items() if value is not None}
        keys = config | snapshot.generation()
        with reading(snapshot.folder / CONFIG):
            settings = BartSettings(
                pretrained=snapshot.name,
                revision=snapshot.revision,
                scaled=config.get("scale_embedding", False),
                forces_first=keys.get("forced_bos_token_id") == _BOS
                or keys.get("force_bos_token_to_be_generated", False),
                **{ours: config[theirs] for ours, theirs in _NAMES.items()},
            )
        for name, value in _fixed(settings.filter_size, settings.num_heads).items():
            if config.get(name, value) != value:
                raise InputError(
                    f"--pretrained={snapshot.name} has {config[name]} as its {name}, and tfsum "
                    f"runs only a BART with {value}"
                )
        tensors = Tensors(snapshot)
        if _OUTPUT_BIAS in tensors and tensors[_OUTPUT_BIAS].any():
            raise InputError(
                f"--pretrained={snapshot.name} has a {_OUTPUT_BIAS}, and tfsum runs only a BART "
                "in which that is 0"
            )
        return settings.inherited()

    def config_files(self, settings: Any, tokens: tuple[str, ...]) -> dict[str, dict[str, Any]]:
        config = {
            "architectures": ["BartForConditionalGeneration"],
            "model_type": "bart",
            **{theirs: getattr(settings, ours) for ours, theirs in _NAMES.items()},
            **_fixed(settings.filter_size, settings.num_heads),
            "scale_embedding": settings.scaled,
            "dropout": settings.dropout,
            "is_encoder_decoder": True,
            **({"forced_bos_token_id": _BOS} if settings.forces_first else {}),
        }
        return {CONFIG: config, "tokenizer_config.json": {"tokenizer_class": "BartTokenizer"}}

    def twins(self, model: Any, tensors: Tensors | None = None) -> Iterator[Twin]:
        # A model that was saved without its output layer, as bart-base was, has no prefix.
        root = "" if tensors and "encoder.embed_positions.weight" in tensors else "model."
        names = [*(root + name for name in _TABLES), "lm_head.weight"]
        table = next((name for name in names if not tensors or name in tensors), names[0])
        yield Twin(table, model.source_table().table, first_rows=(_PAD, _EOS, _UNKNOWN, _BOS))
        for side, stack in (("encoder", model.encoder_stack), ("decoder", model.decoder_stack)):
            yield Twin(f"{root}{side}.embed_positions.weight", stack.position_table)
            yield from _norm(f"{root}{side}.layernorm_embedding", stack.input_normalization)
            for depth, (*attentions, network) in enumerate(stack.layers):
                name = f"{root}{side}.layers.{depth}"
                for kind, part in zip(("self_attn", "encoder_attn"), attentions, strict=False):
                    yield from _norm(f"{name}.{kind}_layer_norm", part.layer_norm)
                    yield from _linear(f"{name}.{kind}.q_proj", part.layer.to_queries)
                    yield from _linear(f"{name}.{kind}.k_proj", part.layer.to_keys)
                    yield from _linear(f"{name}.{kind}.v_proj", part.layer.to_values)
                    yield from _linear(f"{name}.{kind}.out_proj", part.layer.to_output)
                yield from _norm(f"{name}.final_layer_norm", network.layer_norm)
                yield from _linear(f"{name}.fc1", network.layer.filter_layer.project)
                yield from _linear(f"{name}.fc2", network.layer.output_layer.project)


def _norm(name: str, norm: Any) -> Iterator[Twin]:
    yield Twin(f"{name}.weight", norm.gamma)
    yield Twin(f"{name}.bias", norm.beta)


def _linear(name: str, projection: Any) -> Iterator[Twin]:
    yield Twin(f"{name}.weight", projection.weight, projection.bias.shape[0])
    yield Twin(f"{name}.bias", projection.bias)
