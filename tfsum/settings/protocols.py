"""The ways of scoring, by name."""

import dataclasses

from tfrecords_tools.base.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class RougeProtocol:
    """The measure that is reported, the bytes at which texts are cut, and the kind of ROUGE-L."""

    measure: str
    byte_limit: int | None = None
    summary_level: bool = False


ROUGE_PROTOCOLS = {
    "gigaword": RougeProtocol("f1"),
    "duc": RougeProtocol("recall", byte_limit=75),
    "cnndm": RougeProtocol("f1", summary_level=True),
}
PROTOCOLS = (*ROUGE_PROTOCOLS, "bleu")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scoring(Settings):
    """Scoring."""

    protocol: str = setting(
        "gigaword",
        "ROUGE F1; recall at 75 bytes; F1 with summary-level ROUGE-L; or sacreBLEU",
        choices=PROTOCOLS,
    )
    tokenizer: str = setting(
        "auto",
        "ROUGE's words: the Perl script's, or any script's; auto goes by the references",
        choices=("auto", "ascii", "unicode"),
    )
    encoding: str = setting("utf-8", "the files' text encoding")
