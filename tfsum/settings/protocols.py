"""The ways of scoring, by name."""

import dataclasses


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
