"""Finds where a summary departs from its source: names, numbers, negations and opposites.

In shapes, B is the number of sources, and N is the number of summaries.
"""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.cleaning import HtmlReader, legible, rewrite
from tfrecords_tools.text.lookup import index_table
from tfrecords_tools.text.marks import MARK
from tfsum.checking import english
from tfsum.checking.matching import Matches, find_all

KINDS = ("name", "number", "negation", "reversal")

_MOST_CHARACTERS = 100_000  # Only this much of a source is checked. No model reads further.
# An abbreviation with its dots, a negating clitic, a word, or a mark that a capital follows.
_WORD = r"""(?:\pL\.){2,}|(?i:\b[a-z]+n['’]t\b)|\pL[\pL\pM]*|[.!?:;"“‘(|]|(?:^| )'"""
_NO_WORD = r" ?\PL"
_NEGATION = rf"{english.NEGATIONS}|cannot|.*n['’]t"
_REFUSAL = rf"{_NEGATION}|{english.REFUSALS}"
_ACRONYM_LENGTHS = (2, 3, 4, 5)

_CURRENCY_NAMES = "|".join(names for _, names in english.CURRENCIES)
_SCALE = "|".join(english.SCALES)
_NUMBER_WORD = "|".join(english.NUMBER_WORDS)
AMOUNT = (
    rf"(?i)(?:\p{{Sc}} ?|\b(?:rs\.?|inr) ?)?(?:\p{{Nd}}+(?:[.,]\p{{Nd}}+)*|\b(?:{_NUMBER_WORD})\b)"
    rf"(?:[ -]?(?:{_SCALE})\b)?(?:[ -](?:{_CURRENCY_NAMES})\b)?|\p{{Sc}}"
)
# These rewrites turn a lower-case amount into its currency's sign, its number and its scale.
_SAME_AMOUNT = (
    *((rf"^(.*?)\b(?:{names})(\PL.*|$)", rf"{sign}\1\2") for sign, names in english.CURRENCIES),
    *((rf"([ \-\pN])(?:{names})\b", rf"\1 {names.split('|')[-1][0]}") for names in english.SCALES),
    (r",(\pN\pN)", r"\1"),
    (r"\.0+\b", ""),
    ("-", " "),
)


class Facts(NamedTuple):
    """The names and amounts of B sources, in the normalized spelling in which they are compared."""

    names: Matches
    short_names: Matches
    amounts: Matches


class FactChecker(tf.Module):
    """Compares summaries with their sources as plain text, so it can check any system's output.

    Args:
        lowercase: Whether the summaries would write a name that the source lacks in lower case.
    """

    def __init__(self, lowercase: bool = False) -> None:
        super().__init__()
        self._lowercase = lowercase
        self._html = HtmlReader()
        self._ordinary = index_table(english.ordinary_words(), first=0, default=-1)
        sides = {
            word: 2 * number + side
            for number, pair in enumerate(english.OPPOSITES)
            for side, words in enumerate(pair)
            for word in words.split()
        }
        self._opposed = index_table(list(sides), first=1, default=0)
        self._sides = tf.constant([-1, *sides.values()])

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        """The lookup tables that a SavedModel must track."""
        return [self._html.names, self._ordinary, self._opposed]

    def cleaned(self, text: tf.Tensor) -> tf.Tensor:
        """Cleans texts [B] as a model does, and only then drops what no model would read."""
        text = rewrite(legible(self._html(rewrite(text, [(MARK, " ")]))), [("  +", " ")])
        return tf.strings.substr(text, 0, _MOST_CHARACTERS, unit="UTF8_CHAR")

    def is_ordinary(self, words: tf.Tensor) -> tf.Tensor:
        """Returns true for each word that is a lower-case English word and not a name."""
        return self._ordinary.lookup(words) >= 0

    def __call__(self, summary: tf.Tensor, source: tf.Tensor) -> dict[str, Matches]:
        """Returns, for each of `KINDS`, the words of summaries [N] that depart from sources [N]."""
        summary, source = self.cleaned(summary), self.cleaned(source)
        found = self.new_facts(summary, self.facts(source), tf.range(tf.size(source)))
        words = find_all(summary, _WORD)
        ours, theirs = words.lowered(), find_all(source, _WORD).lowered()
        for kind, flag in (("negation", _changes_negation), ("reversal", self._reverses)):
            found[kind] = words.where(flag(ours, theirs))
        return found

    def facts(self, sources: tf.Tensor) -> Facts:
        """Returns the names and amounts in cleaned source texts [B]."""
        words = find_all(sources, _WORD)
        amounts = _same_amount(find_all(sources, AMOUNT))
        return Facts(_name_stems(words), _short_forms(words), amounts)

    def new_facts(self, summary: tf.Tensor, facts: Facts, source: tf.Tensor) -> dict[str, Matches]:
        """Returns each `name` and `number` in summaries [N] that its source lacks.

        `source` [N] has the index in `facts` of each summary's source.
        """
        words, amounts = find_all(summary, _WORD), find_all(summary, AMOUNT)
        is_known = _name_stems(words).is_among(facts.names, source)
        is_known |= words.lowered().rewritten([(r"\.", "")]).is_among(facts.short_names, source)
        is_stated = _same_amount(amounts).is_among(facts.amounts, source)
        is_stated |= amounts.lowered().match(english.VAGUE_NUMBERS)
        return {
            "name": words.where(self._is_name(words) & ~is_known),
            "number": amounts.where(~is_stated),
        }

    def _is_name(self, words: Matches) -> tf.Tensor:
        """Returns true for each word that is taken to be a name.

        A capitalized word is a name, unless it is an ordinary word that begins a sentence or is in
        a title-case text. With `lowercase`, a word that isn't ordinary needs no capital.
        """
        has_capital = words.match(r".*\p{Lu}.*")
        is_rare = ~self.is_ordinary(words.lowered().values)
        is_title = ~_text_has(words, r"\p{Ll}{5,}", words.rows)
        is_inside = words.follows(~words.match(_NO_WORD)) & ~is_title
        may_be = words.match(r".*[\p{Lu}\p{Ll}].*") if self._lowercase else has_capital
        return ((may_be & is_rare) | (has_capital & is_inside)) & ~words.match(r"\pL|.*['’]t")

    def _reverses(self, ours: Matches, theirs: Matches) -> tf.Tensor:
        """Returns true for each summary word whose source has its opposite, and no word like it."""
        our, their = (
            tf.gather(self._sides, self._opposed.lookup(x.values)) for x in (ours, theirs)
        )
        said = theirs.with_values(tf.strings.as_string(their))
        same, opposite = (
            ours.with_values(tf.strings.as_string(side)).is_among(said)
            for side in (our, tf.bitwise.bitwise_xor(our, 1))
        )
        return opposite & ~same


def listed(found: Mapping[str, Matches], flags: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Returns each summary's warnings as one string, such as `name: Leeds, Tay; cut`."""
    parts = [
        tf.where(words.count() > 0, f"{kind}: " + words.joined(", ") + "; ", "")
        for kind, words in found.items()
    ]
    parts += [tf.where(flag, f"{kind}; ", "") for kind, flag in flags.items()]
    return rewrite(tf.strings.join(parts), [("; $", "")])


def _text_has(words: Matches, pattern: str, rows: tf.Tensor) -> tf.Tensor:
    """Returns true for each index in `rows` whose text has a word that matches the pattern."""
    return tf.gather(words.count(words.match(pattern)) > 0, rows)


def _short_forms(words: Matches) -> Matches:
    """Returns the lower-case acronyms and clippings of capitalized words: `sc`, `jan` or `sept`."""
    names = words.where(words.match(r"\p{Lu}.*")).lowered()
    initials = names.rewritten([("^(.).*", r"\1")]).ragged()
    acronyms = Matches.of(tf.strings.ngrams(initials, _ACRONYM_LENGTHS, separator=""))
    clipped = (names.rewritten([(rf"^(.{{{size}}}).{{3,}}", r"\1")]) for size in (3, 4))
    return Matches.together([acronyms, *clipped])


def _name_stems(words: Matches) -> Matches:
    """Stems names so that `India`, `Indian` and `Indians` are equal, as are `US` and `U.S.`."""
    endings = [(r"\.", ""), ("(...)s$", r"\1"), ("(...)(?:ians?|an|ese|ish|ia|[aeiy])$", r"\1")]
    return words.lowered().rewritten([*endings, endings[-1]])


def _changes_negation(ours: Matches, theirs: Matches) -> tf.Tensor:
    """Returns true for each summary word that adds a negation to its source, or drops one.

    A negation is added if the source denies nothing. One is dropped if the source has the word only
    negated, and the summary denies nothing. `ours` is the summaries' words, and `theirs` the
    sources'.
    """
    we_refuse, they_refuse = (_text_has(words, _REFUSAL, ours.rows) for words in (ours, theirs))
    is_filler, is_negated = theirs.match(english.FILLERS), theirs.follows(theirs.match(_NEGATION))
    for _ in range(2):
        is_negated |= theirs.follows(is_negated & is_filler)
    is_negated &= ~is_filler & ~theirs.match(_NO_WORD)
    our_stems, stems = (x.rewritten([("(...)(?:ing|ed|es|s|e)$", r"\1")]) for x in (ours, theirs))
    as_negated, as_stated = (
        our_stems.is_among(stems.where(kept)) for kept in (is_negated, ~is_negated)
    )
    return (ours.match(_NEGATION) & ~they_refuse) | (as_negated & ~as_stated & ~we_refuse)


def _same_amount(amounts: Matches) -> Matches:
    """Normalizes amounts so that `$2m`, `$2.0 million` and `two million dollars` are equal."""
    text = rewrite(amounts.lowered().values, _SAME_AMOUNT)
    around = rf"^(.*?)\b({_NUMBER_WORD})\b(.*)$"
    before, word, after = (rewrite(text, [(around, rf"\{part}")]) for part in (1, 2, 3))
    is_word = word[:, None] == list(english.NUMBER_WORDS)
    digits = tf.gather(list(map(str, english.NUMBER_WORDS.values())), tf.argmax(is_word, axis=1))
    has_word = tf.strings.regex_full_match(text, around)
    return amounts.with_values(
        rewrite(tf.where(has_word, before + digits + after, text), [(" ", "")])
    )
