"""The settings of training. The defaults are tf-models' base parameter set."""

import dataclasses
import re
from pathlib import Path
from typing import ClassVar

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
    """Training.

    The first limit that is reached ends the run. A limit that is given later replaces all the
    limits of an earlier flagfile.
    """

    adam_epsilon: ClassVar[float] = BASE_PARAMS["optimizer_adam_epsilon"]

    train_steps: int | None = setting(
        None,
        "Stops training at this step, unless another limit comes first. It replaces an earlier "
        "flagfile's limits on steps, epochs and minutes.",
        **_LIMIT,
    )
    train_epochs: float | None = setting(
        None,
        "Stops training after this many epochs, unless another limit comes first, and replaces an "
        "earlier flagfile's limits on steps, epochs and minutes. Without any of those limits, "
        f"training takes {DEFAULT_EPOCHS} epochs.",
        **_LIMIT,
    )
    train_minutes: float | None = setting(
        None,
        "Ends the whole run, but for any download, within this many minutes. It replaces an "
        "earlier flagfile's limits on steps, epochs and minutes.",
        **_LIMIT,
    )
    patience: int | None = setting(
        None, "Stops training after this many validations in a row without a new best.", at_least=1
    )
    init_from: Path | None = setting(
        None, "Fine-tunes the trained model in this folder, whose model flags become the defaults."
    )
    embeddings: str | None = setting(
        None,
        "Initializes the token embeddings from pretrained vectors: a text file, a Hugging Face "
        "folder or a keras-nlp preset.",
    )
    batch_tokens: int = setting(
        BASE_PARAMS["default_batch_size"],
        "Puts about this many tokens in each device's batch.",
        at_least=1,
    )
    accumulate_steps: int = setting(
        1, "Sums the gradients of this many batches on each device for one update.", at_least=1
    )
    learning_rate: float = setting(
        BASE_PARAMS["learning_rate"],
        "Scales the learning-rate schedule, whose peak is this factor divided by the square root "
        "of hidden_size * warmup_steps.",
        above=0,
        group="rate",
    )
    peak_learning_rate: float | None = setting(
        None,
        "Sets the learning rate at the end of the warm-up directly, in place of --learning_rate.",
        above=0,
        group="rate",
    )
    warmup_steps: int = setting(
        BASE_PARAMS["learning_rate_warmup_steps"],
        "Raises the learning rate linearly over this many steps at the start.",
        at_least=1,
    )
    schedule: str = setting(
        "inverse_sqrt",
        "Chooses how the learning rate falls. inverse_sqrt follows the inverse square root of the "
        "step, and linear reaches 0 at the run's limit.",
        choices=("inverse_sqrt", "linear"),
    )
    embedding_rate: float = setting(
        1.0,
        "Multiplies the learning rate of the token embedding tables by this. 0 freezes them.",
        at_least=0,
    )
    label_smoothing: float = setting(
        BASE_PARAMS["label_smoothing"],
        "Spreads this much of each target's probability over the other words.",
        **_RATE,
    )
    adam_beta1: float = setting(
        BASE_PARAMS["optimizer_adam_beta1"], "The decay rate of Adam's first moment.", **_RATE
    )
    adam_beta2: float = setting(
        BASE_PARAMS["optimizer_adam_beta2"], "The decay rate of Adam's second moment.", **_RATE
    )
    weight_decay: float = setting(
        0.0,
        "Decays the weights by this factor times the learning rate at each update, as in AdamW.",
        at_least=0,
    )
    clip_norm: float = setting(
        0.0,
        "Scales an update's gradients down to at most this global norm. 0 turns that off.",
        at_least=0,
    )
    precision: str | None = setting(
        None,
        "Computes in this precision, while the weights stay float32. auto uses 16 bits if the "
        "devices have hardware for them. The default is auto on a GPU, and float32 on the CPU.",
        choices=("float32", "mixed_float16", "mixed_bfloat16", "auto"),
    )
    device: str = device_setting()
    jit_compile: bool | None = setting(
        None,
        "Compiles each update with XLA, for batches of a few fixed shapes. By default, this is on "
        "for a GPU and off for the CPU.",
    )
    checkpoint_steps: int = setting(
        5000, "Validates the model and saves a checkpoint once in this many steps.", at_least=1
    )
    average_checkpoints: int = setting(
        1,
        "Keeps this many of the latest checkpoints, and decodes with the mean of their weights. 1 "
        "turns averaging off.",
        at_least=1,
    )
    valid_examples: int = setting(
        2000,
        "Decodes and scores at most this many pairs at each validation, and fewer if "
        "--train_minutes leaves no time for them.",
        at_least=1,
    )
    valid_protocol: str = setting(
        "gigaword",
        "Scores validation by this protocol, which means the same as evaluate's --protocol.",
        choices=PROTOCOLS,
    )
    log_steps: int = setting(
        100, "Adds a point to the training curves once in this many steps.", at_least=1
    )
    profile_steps: str | None = setting(
        None, "Records the steps from a first to a last, as in 20,30, for TensorBoard's profiler."
    )
    seed: int = setting(1, "Seeds everything that is random in training.", at_least=0, below=2**31)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.init_from and self.embeddings:
            raise InputError("--init_from brings its own embeddings: leave out --embeddings")
        if self.profile_steps and not self.profiled:
            raise InputError(
                f"--profile_steps={self.profile_steps}: give a first and a last step, as in 20,30"
            )

    @property
    def profiled(self) -> range:
        """The steps of `profile_steps`, which count from 1."""
        found = re.fullmatch(r"\s*([1-9][0-9]*)\s*,\s*([0-9]+)\s*", self.profile_steps or "")
        return range(int(found[1]), int(found[2]) + 1) if found else range(0)

    def for_the_record(self) -> dict[str, object]:
        """Returns the settings as a dictionary that JSON can hold."""
        return {**dataclasses.asdict(self), "init_from": self.init_from and str(self.init_from)}
