"""The scoring protocols, and the flags that choose one."""

import dataclasses

from tfrecords_tools.base.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class RougeProtocol:
    """How ROUGE is scored: the measure to report, any byte limit, and the kind of ROUGE-L."""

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
        "How to score: gigaword is ROUGE F1, duc is ROUGE recall at 75 bytes, cnndm is F1 with "
        "summary-level ROUGE-L, and bleu is sacreBLEU.",
        choices=PROTOCOLS,
    )
    tokenizer: str = setting(
        "auto",
        "How ROUGE finds words: ascii follows the Perl script, and unicode reads any writing "
        "system. auto chooses between them by the references.",
        choices=("auto", "ascii", "unicode"),
    )
    encoding: str = setting("utf-8", "The text encoding of the files that are scored.")
