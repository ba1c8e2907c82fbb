"""Which model, and how large. The defaults are tf-models' base parameter set."""

import dataclasses
from typing import ClassVar

from official.legacy.transformer.model_params import BASE_PARAMS

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, setting
from tfrecords_tools.corpus.parses import ENTITIES, WORD_FEATURES, label_names

MODELS = ("bpe", "baseline", "fre_f2h", "fre_lm2h", "fre_lvt", "fre_lvt_paper", "umst", "umst_rpr")
_ABLATIONS = ("class_embedding", "intra_group", "inter_group", "graph_layer", "normalized_lift")
_RATE = {"at_least": 0, "below": 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """The model."""

    fits_float16: ClassVar[bool] = True

    model: str = setting("bpe", "the kind of model", choices=MODELS)
    hidden_size: int = setting(BASE_PARAMS["hidden_size"], "the width", at_least=4)
    filter_size: int = setting(BASE_PARAMS["filter_size"], "the feed-forward width", at_least=1)
    num_heads: int = setting(BASE_PARAMS["num_heads"], "attention heads", at_least=1)
    encoder_layers: int = setting(BASE_PARAMS["num_hidden_layers"], "encoder depth", at_least=1)
    decoder_layers: int = setting(BASE_PARAMS["num_hidden_layers"], "decoder depth", at_least=1)
    dropout: float = setting(
        BASE_PARAMS["layer_postprocess_dropout"], "dropout on inputs and residuals", **_RATE
    )
    attention_dropout: float = setting(
        BASE_PARAMS["attention_dropout"], "dropout on attention weights", **_RATE
    )
    relu_dropout: float = setting(
        BASE_PARAMS["relu_dropout"], "dropout inside the feed-forward layers", **_RATE
    )
    word_dropout: float = setting(0.0, "the share of input tokens read as unknown", **_RATE)
    fre: bool | None = setting(
        None, "each source word comes with its tag, TF and IDF (default: in the fre_ models)"
    )
    entities: bool = setting(False, "and with its kind of named entity")
    token_features: str | None = setting(
        None, "keys of CoNLL-U's FEATS or MISC column, with commas, to use as further features"
    )
    tie_embeddings: bool = setting(False, "a word model has one table for both sides, as bpe has")
    copy: bool = setting(False, "the decoder can copy from the source, unknown words too")
    length_control: bool = setting(False, "the decoder learns to plan for a length budget")
    lvt_size: int = setting(2000, "LVT tops a batch's vocabulary up to this size", at_least=1)
    lvt_negatives: int = setting(256, "fre_lvt adds this many words at random", at_least=0)
    rpr: bool = setting(False, "relative positions in the encoder, which umst_rpr always has")
    rpr_distance: int = setting(8, "the farthest distance that they tell apart", at_least=1)
    class_embedding: bool = setting(True, "UMST marks each subword as a whole word or a piece")
    intra_group: bool = setting(True, "UMST has its W-GCN, over each word's subwords")
    inter_group: bool = setting(True, "UMST has its P-GCN, over the dependency tree")
    graph_layer: str = setting("gcn", "the kind of both", choices=("gcn", "pooling", "gat"))
    normalized_lift: bool = setting(
        True, "UMST shares a word's attention among its subwords, so that rows sum to 1"
    )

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
        """What comes with each source word, by its name in a record."""
        has_fre = self.model.startswith("fre") if self.fre is None else self.fre
        labels = (ENTITIES,) * self.entities + label_names(self.token_features)
        return WORD_FEATURES * has_fre + labels

    @property
    def reads_annotations(self) -> bool:
        return bool(self.word_features) or self.needs_heads

    @property
    def relative_distance(self) -> int:
        """0 without relative positions."""
        return self.rpr_distance if self.rpr or self.model == "umst_rpr" else 0

    def additions(self) -> list[str]:
        """The flags that add to the Transformer what other libraries' lack."""
        names = ("fre", "entities", "token_features", "copy", "length_control")
        return ["--rpr"] * bool(self.relative_distance) + [
            f"--{n}" for n in names if getattr(self, n)
        ]

    def architecture(self) -> dict[str, object]:
        """The settings that can't change once there are weights."""
        fields = dataclasses.asdict(self)
        if "lvt" not in self.model:
            del fields["lvt_size"]
        if self.model != "fre_lvt":
            del fields["lvt_negatives"]
        fields["fre"] = WORD_FEATURES[0] in self.word_features
        fields["rpr"] = bool(self.relative_distance)
        if not self.relative_distance:
            del fields["rpr_distance"]
        return {name: value for name, value in fields.items() if not name.endswith("dropout")}
