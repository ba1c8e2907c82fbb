"""The flags that choose a model and its size. The defaults are tf-models' base parameter set."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

from official.legacy.transformer.model_params import BASE_PARAMS

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, recorded, setting
from tfrecords_tools.corpus.parses import ENTITIES, WORD_FEATURES, label_names
from tfrecords_tools.features.registry import FEATURES

MODELS = ("bpe", "baseline", "fre_f2h", "fre_lm2h", "fre_lvt", "fre_lvt_paper", "umst", "umst_rpr")
OWN_SETTINGS: dict[str, type[Settings]] = {}  # The flags of each registered model.
_ABLATIONS = ("class_embedding", "intra_group", "inter_group", "graph_layer", "normalized_lift")
_RATE = {"at_least": 0, "below": 1}


def plain_layers(encoder_layers: int) -> int:
    """Returns how many of an encoder's lowest layers get no adapters.

    No gradient has to pass through them, so a run sees more pairs in the same time.
    """
    return 2 * encoder_layers // 3


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """The model."""

    fits_float16: ClassVar[bool] = True

    model: str = setting("bpe", "The kind of model, or the name of your own.", choices=MODELS)
    # A model of the user's is built as the kind that it is derived from, but from its own class.
    registered: str | None = recorded(lambda: None)
    own: dict[str, Any] = recorded(dict)
    hidden_size: int = setting(
        BASE_PARAMS["hidden_size"], "The width of the model's hidden states.", at_least=4
    )
    filter_size: int = setting(
        BASE_PARAMS["filter_size"], "The inner width of the feed-forward layers.", at_least=1
    )
    num_heads: int = setting(
        BASE_PARAMS["num_heads"], "The number of heads in each attention layer.", at_least=1
    )
    encoder_layers: int = setting(
        BASE_PARAMS["num_hidden_layers"], "The number of layers in the encoder.", at_least=1
    )
    decoder_layers: int = setting(
        BASE_PARAMS["num_hidden_layers"], "The number of layers in the decoder.", at_least=1
    )
    dropout: float = setting(
        BASE_PARAMS["layer_postprocess_dropout"],
        "The dropout rate on the inputs and the residual branches.",
        **_RATE,
    )
    attention_dropout: float = setting(
        BASE_PARAMS["attention_dropout"], "The dropout rate on the attention weights.", **_RATE
    )
    relu_dropout: float = setting(
        BASE_PARAMS["relu_dropout"], "The dropout rate inside the feed-forward layers.", **_RATE
    )
    word_dropout: float = setting(
        0.0, "Replaces this share of the input tokens with the unknown token in training.", **_RATE
    )
    fre: bool | None = setting(
        None,
        "Gives the encoder each source word's part-of-speech tag, TF and IDF. By default, this is "
        "on only in the fre_ models.",
    )
    entities: bool = setting(False, "Gives the encoder each source word's kind of named entity.")
    token_features: str | None = setting(
        None,
        "Gives the encoder further features of each source word. Name registered functions, or "
        "keys in CoNLL-U's FEATS or MISC column, separated by commas.",
    )
    tie_embeddings: bool = setting(
        False,
        "Makes a word model share one embedding table between source and target, as bpe does.",
    )
    copy: bool = setting(
        False, "Lets the decoder copy words from the source, including unknown words."
    )
    length_control: bool = setting(False, "Trains the decoder to plan for a length budget.")
    lvt_size: int = setting(
        2000,
        "Tops up each batch's vocabulary to this many words, in training with the large "
        "vocabulary trick (LVT).",
        at_least=1,
    )
    lvt_negatives: int = setting(
        256,
        "Adds this many random words to each batch's vocabulary, in fre_lvt and in a pretrained "
        "model with --lvt.",
        at_least=0,
    )
    rpr: bool = setting(
        False, "Adds relative positions to the encoder's attention. umst_rpr always has them."
    )
    rpr_distance: int = setting(
        8,
        "The greatest distance between two tokens that relative positions tell apart.",
        at_least=1,
    )
    class_embedding: bool = setting(
        True, "Gives UMST an embedding that marks each subword as a whole word or a piece of one."
    )
    intra_group: bool = setting(
        True, "Gives UMST its graph convolution over each word's subwords, the W-GCN."
    )
    inter_group: bool = setting(
        True, "Gives UMST its graph convolution over the dependency tree, the P-GCN."
    )
    graph_layer: str = setting(
        "gcn",
        "The kind of layer that UMST uses for both its W-GCN and its P-GCN.",
        choices=("gcn", "pooling", "gat"),
    )
    normalized_lift: bool = setting(
        True,
        "Makes UMST divide the attention to a word among its subwords, so that each row of "
        "attention weights sums to 1.",
    )

    @classmethod
    def extensions(cls) -> Sequence[type[Settings]]:
        return list(OWN_SETTINGS.values())

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_heads()
        for name in () if self.is_multiscale else _ABLATIONS:
            if getattr(self, name) != getattr(ModelSettings, name):
                raise InputError(
                    f"--{name} changes umst and umst_rpr, but the model is {self.model}"
                )

    def _check_heads(self) -> None:
        if self.hidden_size % self.num_heads or self.hidden_size % 2:
            raise InputError(
                f"--hidden_size={self.hidden_size} must be even and a multiple of "
                f"--num_heads={self.num_heads}"
            )

    @property
    def name(self) -> str:
        return self.registered or self.model

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_heads

    @property
    def is_multiscale(self) -> bool:
        return self.model.startswith("umst")

    @property
    def needs_heads(self) -> bool:
        return self.is_multiscale and self.inter_group

    @property
    def word_features(self) -> tuple[str, ...]:
        """The features that come with each source word, by their names in a record."""
        has_fre = self.model.startswith("fre") if self.fre is None else self.fre
        labels = (ENTITIES,) * self.entities + label_names(self.token_features)
        return WORD_FEATURES * has_fre + labels

    @property
    def reads_annotations(self) -> bool:
        return any(name not in FEATURES for name in self.word_features) or self.needs_heads

    @property
    def relative_distance(self) -> int:
        """The greatest relative position that the encoder tells apart, or 0 if it uses none."""
        return self.rpr_distance if self.rpr or self.model == "umst_rpr" else 0

    def additions(self) -> list[str]:
        """Returns the flags in use that add something that other libraries' Transformers lack."""
        names = ("fre", "entities", "token_features", "copy", "length_control")
        own = [f"--model={self.name}"] * bool(self.registered)
        switches = [f"--{name}" for name in names if getattr(self, name)]
        return own + ["--rpr"] * bool(self.relative_distance) + switches

    def architecture(self) -> dict[str, object]:
        """Returns the settings that can't change once the model has weights."""
        fields = {**dataclasses.asdict(self), **self.own, "model": self.name}
        del fields["registered"], fields["own"]
        if "lvt" not in self.model:
            del fields["lvt_size"]
        if self.model != "fre_lvt":
            del fields["lvt_negatives"]
        fields["fre"] = WORD_FEATURES[0] in self.word_features
        fields["rpr"] = bool(self.relative_distance)
        if not self.relative_distance:
            del fields["rpr_distance"]
        return {name: value for name, value in fields.items() if not name.endswith("dropout")}
