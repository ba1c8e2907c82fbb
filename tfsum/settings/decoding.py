"""Which weights to decode with, and how to search."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from official.legacy.transformer.model_params import BASE_PARAMS

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.settings import Settings, required, setting

EXTRA_LENGTH = BASE_PARAMS["extra_decode_length"]
BATCH_SIZE, COMPILED_BATCH_SIZE = 128, 256
LEAST_SHORTLIST = 16
MOST_DIVERSITY, MOST_LENGTH = 100, 4096
BUDGETS = ("budget_bytes", "budget_words")
PHRASE_SETTINGS = ("must_include", "never")
_MOST_PHRASE_CHARACTERS = 10_000
_BUDGET = {"at_least": 0, "at_most": 16_384, "group": "budget"}


def checkpoint_setting() -> Any:
    return setting(
        None,
        "Chooses which saved weights to use. The default is average for a model that was trained "
        "with --average_checkpoints, and best for any other.",
        choices=("best", "latest", "average"),
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class SavedWeights(Settings):
    """The trained model."""

    model_dir: Path = required("The folder of the trained model, as train wrote it.")
    checkpoint: str | None = checkpoint_setting()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decoding(Settings):
    """Decoding; a model_dir keeps the values given to train as its defaults."""

    beam_size: int = setting(
        BASE_PARAMS["beam_size"],
        "Keeps this many hypotheses in the beam search. 1 is greedy search.",
        at_least=1,
        at_most=256,
    )
    length_penalty: float = setting(
        BASE_PARAMS["alpha"],
        "The exponent of the length normalization in a hypothesis's score. A higher value favours "
        "longer summaries.",
        at_least=0,
        at_most=10,
    )
    length_offset: int = setting(
        5,
        "The offset of the length normalization, which divides a hypothesis's log-probability by "
        "((offset + length) / (offset + 1)) ^ length_penalty.",
        at_least=0,
    )
    block_ngrams: int = setting(
        0,
        "Stops any n-gram of this many tokens from occurring twice in a summary. 0 turns this off.",
        at_least=0,
        at_most=64,
    )
    novel_word_penalty: float = setting(
        0.0,
        "Takes this much log-probability from a word or subword that is not in the source.",
        at_least=0,
        at_most=100,
    )
    novel_bigram_penalty: float = setting(
        0.0,
        "Takes this much log-probability from a pair of consecutive words or subwords that is not "
        "in the source.",
        at_least=0,
        at_most=100,
    )
    stock_phrase_cost: float = setting(
        0.0,
        "Makes each word or subword cost at least this much log-probability, unless it goes on "
        "with a phrase of the source. That keeps stock labels from winning the search.",
        at_least=0,
        at_most=100,
    )
    shortlist: int = setting(
        1000,
        "Limits the search to this many frequent words, the source's words, and the target words "
        "that occurred with those in training. 0 allows the whole vocabulary.",
        at_least=0,
    )
    stop_early: bool = setting(
        True, "Stops a search once no open hypothesis could win by ending at the next step."
    )
    min_length: int = setting(
        1,
        "Gives each summary at least this many words or subwords.",
        at_least=0,
        at_most=MOST_LENGTH,
    )
    max_length: int = setting(
        0,
        "Gives each summary at most this many words or subwords, where 0 means the source's "
        f"length + {EXTRA_LENGTH}. Without this flag, a model keeps to the length of its training "
        "targets.",
        at_least=0,
        at_most=MOST_LENGTH,
    )
    budget_bytes: int = setting(
        0,
        "Makes summaries come close to this many bytes, and never exceed it. 0 turns this off.",
        **_BUDGET,
    )
    budget_words: int = setting(
        0,
        "Makes summaries come close to this many words, and never exceed it. 0 turns this off.",
        **_BUDGET,
    )
    by_sentence: bool = setting(
        False,
        "Gives the model one sentence of a text at a time, and joins what it writes. That is the "
        "default for a translation: with --valid_protocol=bleu, or a prompt that asks for one.",
    )
    n_best: int = setting(
        1, "Gives this many summaries of each text, with their scores.", at_least=1
    )
    diversity: float = setting(
        0.0,
        "Makes the alternatives of --n_best differ, by taking this much log-probability from a "
        "word that follows the same word as in an earlier summary. Try 2.",
        at_least=0,
        at_most=MOST_DIVERSITY,
    )
    max_chars: int = setting(
        0,
        "Limits each summary to this many characters, without lengthening shorter ones. 0 turns "
        "this off.",
        at_least=0,
        at_most=10**6,
    )
    must_include: str = setting(
        "", "Words or phrases that every summary must contain, separated by commas or semicolons."
    )
    never: str = setting(
        "", "Words or phrases that no summary may contain, separated by commas or semicolons."
    )
    faithful: bool = setting(
        False,
        "Allows a name or a number only as the source has it, and requires brackets and quotes to "
        "be closed.",
    )

    def replaced(self, changes: Mapping[str, Any]) -> "Decoding":
        """Returns a copy with the changes. Setting a budget in bytes or words clears the other."""
        names = [field.name for field in dataclasses.fields(self)]
        for name, value in changes.items():
            if name not in names:
                raise InputError(f"{name} is no search setting: they are {', '.join(names)}")
            if name in PHRASE_SETTINGS:
                if not isinstance(value, str):
                    raise InputError(f"{name} must be one string, with commas between its phrases")
            elif value is None or isinstance(value, str | list | tuple | dict):
                raise InputError(f"{name}={value!r:.40}: must be a number")
        budgets = dict.fromkeys(BUDGETS, 0)
        return dataclasses.replace(
            self, **{**(budgets if budgets.keys() & changes else {}), **changes}
        )

    @property
    def budget(self) -> int:
        return self.budget_bytes or self.budget_words

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.budget_bytes and self.budget_words:
            raise InputError("give --budget_bytes or --budget_words, not both")
        if self.faithful not in (True, False):
            raise InputError(f"--faithful={self.faithful}: must be true or false")
        if self.max_chars != int(self.max_chars):
            raise InputError(f"--max_chars={self.max_chars}: must be a whole number")
        for name in PHRASE_SETTINGS:
            if len(getattr(self, name)) > _MOST_PHRASE_CHARACTERS:
                raise InputError(f"{name} has over {_MOST_PHRASE_CHARACTERS:,} characters")
        if self.n_best > self.beam_size:
            raise InputError(
                f"--n_best={self.n_best} needs a beam as wide, but --beam_size={self.beam_size}"
            )
        if 0 < self.shortlist < LEAST_SHORTLIST:
            raise InputError(
                f"--shortlist={self.shortlist}: must be 0, or at least {LEAST_SHORTLIST}"
            )
        if 0 < self.max_length < self.min_length:
            raise InputError(
                f"--min_length={self.min_length} is above --max_length={self.max_length}"
            )


OFFICIAL_SEARCH = Decoding(shortlist=0, stop_early=False)
