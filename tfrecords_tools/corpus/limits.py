"""How large an input may be. Past these limits a reader refuses, so its memory stays bounded."""

MOST_CHARACTERS = 2**24  # In a line, a row or a story. A long novel has a fifth of it.
MOST_DOCUMENT_CHARACTERS = 2**28  # In a JSON array, which is read whole.
MOST_NESTING = 100  # Levels of JSON.
MOST_SENTENCE_ROWS = 100_000  # Of CoNLL-U.
_ANY_EXPANSION, _MOST_EXPANSION = 2**26, 100  # Text shrinks to a third, or at best to a tenth.

TOO_LONG = f"over the limit of {MOST_CHARACTERS:,} characters"
EXPANDS = f"expands to over {_MOST_EXPANSION} times its size, which no real text does"


def expands_too_far(packed_bytes: int, unpacked_bytes: int) -> bool:
    return unpacked_bytes > max(_ANY_EXPANSION, _MOST_EXPANSION * packed_bytes)
