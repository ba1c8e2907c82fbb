"""The keywords of `tfsum.load` and of its methods, for editors and type checkers."""

from typing import TypedDict


class DemandKeywords(TypedDict, total=False):
    """The fields of `Demands`. None keeps the model's own value."""

    max_chars: int | None
    must_include: str | None
    never: str | None
    faithful: bool | None
    diversity: float | None


class DecodingKeywords(DemandKeywords, total=False):
    """The fields of `Decoding`."""

    beam_size: int
    length_penalty: float
    length_offset: int
    block_ngrams: int
    novel_word_penalty: float
    novel_bigram_penalty: float
    stock_phrase_cost: float
    shortlist: int
    stop_early: bool
    min_length: int
    max_length: int
    budget_bytes: int
    budget_words: int
    by_sentence: bool
    n_best: int
