"""Size limits on input. Readers refuse anything larger, so that their memory stays bounded."""

# The most characters in one line, table row or story. A long novel has a fifth as many.
MOST_CHARACTERS = 2**24
MOST_DOCUMENT_CHARACTERS = 2**28  # The limit for a JSON array, which is read whole.
MOST_NESTING = 100  # The most levels of nesting in JSON.
MOST_SENTENCE_ROWS = 100_000  # The most rows in one CoNLL-U sentence.
# Any compressed file may unpack to 64 MiB. Beyond that, it may grow at most 100 times. Real text
# compresses to a third of its size, or at best to a tenth.
_ANY_EXPANSION, _MOST_EXPANSION = 2**26, 100

TOO_LONG = f"over the limit of {MOST_CHARACTERS:,} characters"
EXPANDS = f"expands to over {_MOST_EXPANSION} times its size, which no real text does"


def expands_too_far(packed_bytes: int, unpacked_bytes: int) -> bool:
    return unpacked_bytes > max(_ANY_EXPANSION, _MOST_EXPANSION * packed_bytes)
