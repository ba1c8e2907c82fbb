"""The keywords of `tfsum.load` and of its methods, for editors and type checkers."""

from typing import TypedDict


class DecodingKeywords(TypedDict, total=False):
    """The fields of `Decoding`. None keeps the model's own value."""

    beam_size: int | None
    length_penalty: float | None
    length_offset: int | None
    block_ngrams: int | None
    novel_word_penalty: float | None
    novel_bigram_penalty: float | None
    stock_phrase_cost: float | None
    shortlist: int | None
    stop_early: bool | None
    min_length: int | None
    max_length: int | None
    budget_bytes: int | None
    budget_words: int | None
    by_sentence: bool | None
    n_best: int | None
    diversity: float | None
    max_chars: int | None
    must_include: str | None
    never: str | None
    faithful: bool | None
