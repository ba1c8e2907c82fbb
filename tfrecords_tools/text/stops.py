"""The one set of rules for where a sentence ends, for graphs and for Python alike.

They take text with single spaces and no control characters. The patterns are valid in both RE2 and
the `regex` module.
"""

import regex

from tfrecords_tools.text.marks import ABBREVIATIONS

KEPT, END = "\x02", "\x03"  # A space that ends no sentence, and the end of one.
CLOSERS = "[\"'”’»)\\]」]"
# A name always follows these, and an initial.
TITLES = (
    "mrs?|ms|dr|prof|st|mt|sen|rep|gov|gen|col|lt|sgt|capt|rev|"
    "supt|insp|det|cpl|maj|adm|cmdr|pres|hon|fr|messrs|mme|mlle|[a-z]"
)
LIST_NUMBER = r"\(?[0-9]{1,2}[.)]"

_BEFORE_A_NUMBER = "nos?|nr|ca|fig|eq|vol|ch|sec|art|pp|tel|ext|est|mar|apr|jun|jul|sep"
_OPENERS = (
    "The|This|That|These|There|He|She|It|They|We|I|You|His|Her|Its|Their|Our|Your|My|"
    "But|And|In|If|How|What|When|Where|Why|Please|Thanks?"
)
_WORD_START = r"(?:^|[^\pL\pN'’])"
MARKING_ENDS = (
    # These may end a sentence or not, so they do only before a word that often opens one.
    (rf"(?i)((?:{_WORD_START}(?:{ABBREVIATIONS}|approx)|\.\pL) ?\.) ", rf"\1{KEPT}"),
    (r"(\p{Lu}\pL+!) ", rf"\1{KEPT}"),  # As in `Yahoo! Japan`.
    (rf"{KEPT}((?:{_OPENERS})[ ,'’])", r" \1"),
    *[(rf"""(?i)((?:^|[ {KEPT}("“])(?:{TITLES}) ?\.) """, rf"\1{KEPT}")] * 2,
    (rf"(?i)({_WORD_START}(?:{_BEFORE_A_NUMBER})\.) ([0-9])", rf"\1{KEPT}\2"),
    (rf"([.!?]{CLOSERS}|\p{{Lu}}\pL*\.) (\p{{Ll}}\P{{Lu}})", rf"\1{KEPT}\2"),
    (rf"([.!?।؟]{CLOSERS}* |[。！？]」?)", rf"\1{END}"),
    (rf"((?:^|{END}|: ){LIST_NUMBER} ){END}", r"\1"),
    (KEPT, " "),
)


def split_at_stops(text: str) -> list[str]:
    for pattern, replacement in MARKING_ENDS:
        text = regex.sub(pattern, replacement, text)
    return [sentence.strip() for sentence in text.split(END) if sentence.strip()]
