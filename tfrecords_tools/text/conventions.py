"""Detects how a corpus spells its text (case, digits, quotes and so on) from a sample."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence

from tfrecords_tools.text.lexicon import is_name, tags
from tfrecords_tools.text.markup import without_tags

UNKNOWN = "<unk>"
# Marks a subword that continues a word. WordPiece's usual ## would read as two masked digits.
JOINER = "▁"
GLUE, GAP = "‿", "␣"  # `GLUE` marks words that touch, and `GAP` a space. See spacing.py.
OPEN_QUOTE, CLOSE_QUOTE = "``", "''"
BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
ESCAPES = {"&": "&amp;", "/": "\\/", "*": "\\*"}
# The contents of a regex class: white space and other characters that belong to no word.
INVISIBLE = r"\s\x00-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2060\ufeff▁"

_MOSES_ESCAPES = {"'": "&apos;", '"': "&quot;"}
_QUOTES = (('"', '"'), (OPEN_QUOTE, CLOSE_QUOTE), ("“", "”"), ("„", "“"), ("«", "»"))
_NOT_PROSE = re.compile(r"(?i:-[lr][rsc]b-|<unk>)|\bUNK\b")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conventions:
    """What the featurizer must do to raw text to make it look like the corpus.

    Attributes:
        lowercase: Whether the corpus is lower-cased.
        digits: How digits are written: `kept` as they are; `masked`, where each digit is `#`; or
            `collapsed`, where a word with any digit is `##`.
        tokenized: Whether the corpus has spaces between words and punctuation.
        unknown: The corpus's placeholder for rare words, if it has one.
        quotes: The corpus's opening and closing double quotes.
        spellings: How the corpus spells brackets and escaped characters, such as `-lrb-` for `(`.
        whole_words: Words with punctuation that a tokenized corpus leaves whole, such as `corp.`.
        common_words: A lower-cased corpus's words that take a capital only to start a sentence.
        reads_html: Whether HTML tags are dropped and character references decoded.
        keeps_spacing: Whether words carry spacing marks. If not, rules guess their spacing.
        keeps_lines: Whether a source's line gets a full stop if it ends without punctuation.
    """

    lowercase: bool = False
    digits: str = "kept"
    tokenized: bool = False
    unknown: str | None = None
    quotes: Sequence[str] = _QUOTES[0]
    spellings: dict[str, str] = dataclasses.field(default_factory=dict)
    whole_words: Sequence[str] = ()
    common_words: Sequence[str] = ()
    reads_html: bool = False
    keeps_spacing: bool = False
    keeps_lines: bool = False

    @property
    def is_natural(self) -> bool:
        """Returns whether the corpus is ordinary text: cased, untokenized and with real digits."""
        return not (self.lowercase or self.tokenized or self.digits != "kept")

    def describe(self) -> str:
        facts = [
            "lower-cased" if self.lowercase else "cased",
            "tokenized" if self.tokenized else "not tokenized",
            f"digits {self.digits}",
            *(f"{spelled} for {plain}" for plain, spelled in self.spellings.items()),
        ]
        if self.unknown:
            facts.append(f"{self.unknown} for unknown words")
        return ", ".join(facts)


def detect_conventions(texts: Sequence[str], reads_html: bool = True) -> Conventions:
    text = "\n".join(without_tags(text).strip() for text in texts)
    chunks = Counter(text.split())
    with_capitals = sum(line != line.lower() for line in _NOT_PROSE.sub("", text).split("\n"))
    apart = len(re.findall(r" (?:,(?= )|\.$)", text, re.MULTILINE))
    attached = len(re.findall(r"\w(?:,(?= )|\.$)", text, re.MULTILINE))
    tokenized = apart > attached
    unknown = max((UNKNOWN, "UNK"), key=chunks.__getitem__)
    spellings = {}
    for plain, name in BRACKETS.items():
        spelled = max((plain, name, name.upper()), key=chunks.__getitem__)
        if spelled != plain:
            spellings[plain] = spelled
    for plain, escaped in {**ESCAPES, **_MOSES_ESCAPES}.items():
        if tokenized and 2 * text.count(escaped) > text.count(plain):
            spellings[plain] = escaped
    return Conventions(
        lowercase=with_capitals <= len(texts) / 100,
        digits=_digits(chunks),
        tokenized=tokenized,
        unknown=unknown if chunks[unknown] else None,
        quotes=max(_QUOTES, key=lambda pair: min(map(text.count, pair)) / (1 + (pair[0] == '"'))),
        spellings=spellings,
        whole_words=_whole_words(chunks) if tokenized else (),
        reads_html=reads_html,
        keeps_spacing=not tokenized,
        keeps_lines=True,
    )


def common_words(words: Sequence[str]) -> list[str]:
    """Returns the words that the English lexicon lists in lower case and not as names."""
    return [w for w in words if w in tags() and not is_name(w) and not is_name(w.capitalize())]


def _digits(chunks: Counter[str]) -> str:
    real = sum(count for chunk, count in chunks.items() if re.search(r"[0-9]", chunk))
    masked = sum(count for chunk, count in chunks.items() if "#" in chunk)
    # Hashtags also contain "#", so a corpus counts as masked only if some chunk is a bare masked
    # number.
    if masked <= 20 * real or not any(re.fullmatch(r"#[#.,]*", chunk) for chunk in chunks):
        return "kept"
    return "collapsed" if chunks["##"] >= max(100, 0.99 * masked) else "masked"


def _whole_words(chunks: Counter[str]) -> list[str]:
    """Returns the recurring tokens with punctuation, such as `corp.`, that must not be split.

    A token that is rare compared with its unpunctuated form is left out: a stray `said.` is not an
    abbreviation.
    """
    return sorted(
        chunk
        for chunk, count in chunks.items()
        if count >= 2
        and len(chunk) > 1
        and not re.fullmatch(r"\w+(-\w+)*", chunk)
        and 20 * count >= chunks[chunk.rstrip(".,;:!?")]
    )
