"""How to train. The defaults are tf-models' base parameter set."""

import dataclasses
from pathlib import Path

from official.legacy.transformer.model_params import BASE_PARAMS

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, setting
from tfsum.settings.device import device_setting
from tfsum.settings.protocols import PROTOCOLS

DEFAULT_EPOCHS = 5
_LIMIT = {"above": 0, "group": "limit"}
_RATE = {"at_least": 0, "below": 1}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Training(Settings):
    """Training; the first limit reached ends it, and later limits replace a flagfile's."""

    train_steps: int | None = setting(None, "stop at this step", **_LIMIT)
    train_epochs: float | None = setting(
        None, f"stop after this many epochs ({DEFAULT_EPOCHS} if there is no limit)", **_LIMIT
    )
    train_minutes: float | None = setting(None, "stop after this much training time", **_LIMIT)
    patience: int | None = setting(
        None, "stop after this many validations in a row without a new best", at_least=1
    )
    init_from: Path | None = setting(None, "a model_dir to fine-tune, with its model flags")
    embeddings: str | None = setting(
        None, "pretrained vectors: a text file, a Hugging Face folder or a keras-nlp preset"
    )
    embeddings_encoding: str = setting("utf-8", "the text encoding of a file of vectors")
    batch_tokens: int = setting(
        BASE_PARAMS["default_batch_size"], "tokens in a batch, on each device", at_least=1
    )
    accumulate_steps: int = setting(1, "batches on each device for one update", at_least=1)
    learning_rate: float = setting(
        BASE_PARAMS["learning_rate"], "the schedule's factor", above=0, group="rate"
    )
    peak_learning_rate: float | None = setting(
        None, "the rate at the end of the warm-up, in place of that factor", above=0, group="rate"
    )
    warmup_steps: int = setting(
        BASE_PARAMS["learning_rate_warmup_steps"], "steps of rising learning rate", at_least=1
    )
    schedule: str = setting(
        "inverse_sqrt",
        "how the rate falls; linear reaches 0 at the run's limit",
        choices=("inverse_sqrt", "linear"),
    )
    embedding_rate: float = setting(
        1.0, "the token tables learn at this share of the rate; 0 freezes them", at_least=0
    )
    label_smoothing: float = setting(
        BASE_PARAMS["label_smoothing"], "the probability spread over other words", **_RATE
    )
    adam_beta1: float = setting(BASE_PARAMS["optimizer_adam_beta1"], "Adam's beta 1", **_RATE)
    adam_beta2: float = setting(BASE_PARAMS["optimizer_adam_beta2"], "Adam's beta 2", **_RATE)
    adam_epsilon: float = setting(BASE_PARAMS["optimizer_adam_epsilon"], "Adam's epsilon", above=0)
    weight_decay: float = setting(0.0, "the decay of weights, as in AdamW", at_least=0)
    clip_norm: float = setting(
        0.0,
        "Scales an update's gradients down to at most this global norm. 0 turns that off.",
        at_least=0,
    )
    precision: str = setting(
        "float32",
        "what to compute in; weights stay float32; auto is 16 bits where the device has them",
        choices=("float32", "mixed_float16", "mixed_bfloat16", "auto"),
    )
    device: str = device_setting()
    checkpoint_steps: int = setting(5000, "steps between validated checkpoints", at_least=1)
    average_checkpoints: int = setting(
        1, "above 1, keep this many checkpoints, and decode with their mean", at_least=1
    )
    valid_examples: int = setting(2000, "validation pairs to decode and score", at_least=1)
    valid_protocol: str = setting("gigaword", "how to score them", choices=PROTOCOLS)
    log_steps: int = setting(100, "steps between points on the training curves", at_least=1)
    seed: int = setting(1, "the seed of all that is random", at_least=0, below=2**31)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init_from and self.embeddings:
            raise InputError("--init_from brings its own embeddings: leave out --embeddings")

    def for_the_record(self) -> dict[str, object]:
        """As JSON can hold it."""
        return {**dataclasses.asdict(self), "init_from": self.init_from and str(self.init_from)}
