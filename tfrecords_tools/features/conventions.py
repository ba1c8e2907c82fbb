"""How a corpus spells its text, judged from a sample of it."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence

from tfrecords_tools.corpus.markup import without_tags

UNKNOWN = "<unk>"
JOINER = "▁"  # Marks a subword that continues a word, since ## would be two masked digits.
GLUE, GAP = "‿", "␣"  # Mark where words touch, and where they don't. See spacing.py.
OPEN_QUOTE, CLOSE_QUOTE = "``", "''"
BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
ESCAPES = {"&": "&amp;", "/": "\\/", "*": "\\*"}
INVISIBLE = r"\s\x00-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u2060\ufeff▁"  # What is part of no word.

_MOSES_ESCAPES = {"'": "&apos;", '"': "&quot;"}
_QUOTES = (('"', '"'), (OPEN_QUOTE, CLOSE_QUOTE), ("“", "”"), ("„", "“"), ("«", "»"))
_NOT_PROSE = re.compile(r"(?i:-[lr][rsc]b-|<unk>)|\bUNK\b")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Conventions:
    """What the featurizer must do to raw text to make it look like the corpus.

    Attributes:
        lowercase: The corpus has no capitals.
        digits: `kept`; `masked`, where each digit is `#`; or `collapsed`, where a word with any
            digit is `##`.
        tokenized: Punctuation stands apart from words.
        unknown: The corpus's own word for a rare one, if it has one.
        quotes: Its opening and closing double quotes.
        spellings: Its spellings of brackets and escaped characters, such as `-lrb-` for `(`.
        whole_words: Words with punctuation that a tokenized corpus leaves whole, such as `corp.`.
        common_words: A lower-cased corpus's words that take a capital only to start a sentence.
        reads_html: Tags are dropped and character references are read. It is true from format 3 on.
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

    @property
    def keeps_spacing(self) -> bool:
        """Whether words carry their spacing. Before format 3, rules guessed it back."""
        return self.reads_html and not self.tokenized

    def as_json(self) -> dict[str, object]:
        """Conventions of an earlier format are written as they were, so that copies are equal."""
        fields = dataclasses.asdict(self)
        if not self.reads_html:
            del fields["reads_html"]
        return fields

    @property
    def is_natural(self) -> bool:
        """Whether the corpus is text as people write it."""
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


def detect_conventions(texts: Sequence[str]) -> Conventions:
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
        reads_html=True,
    )


def common_words(words: Sequence[str]) -> list[str]:
    """Those of `words` that TextBlob's English lexicon knows in lower case, and not as names."""
    from textblob.en import lexicon

    def is_name(word: str) -> bool:
        return lexicon.get(word, "").startswith("NNP")

    return [w for w in words if w in lexicon and not is_name(w) and not is_name(w.capitalize())]


def _digits(chunks: Counter[str]) -> str:
    real = sum(count for chunk, count in chunks.items() if re.search(r"[0-9]", chunk))
    masked = sum(count for chunk, count in chunks.items() if "#" in chunk)
    # Hashtags are no masks: some masks must be numbers and nothing else.
    if masked <= 20 * real or not any(re.fullmatch(r"#[#.,]*", chunk) for chunk in chunks):
        return "kept"
    return "collapsed" if chunks["##"] >= max(100, 0.99 * masked) else "masked"


def _whole_words(chunks: Counter[str]) -> list[str]:
    """Leaves out what is rare beside its bare form: a stray `said.` is no abbreviation."""
    return sorted(
        chunk
        for chunk, count in chunks.items()
        if count >= 2
        and len(chunk) > 1
        and not re.fullmatch(r"\w+(-\w+)*", chunk)
        and 20 * count >= chunks[chunk.rstrip(".,;:!?")]
    )
