"""Finds where a summary departs from its source: names, numbers and quotations.

In shapes, B is the number of sources, and N is the number of summaries.
"""

from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.choosing import MOST_CHARACTERS
from tfrecords_tools.text.cleaning import HtmlReader, legible, rewrite
from tfrecords_tools.text.lines import on_one_line
from tfrecords_tools.text.lookup import index_table
from tfrecords_tools.text.marks import MARK
from tfrecords_tools.text.matching import Matches, find_all
from tfsum.checking import english, numerals
from tfsum.checking.amounts import amounts_in, stated_amounts
from tfsum.checking.language import Language
from tfsum.checking.phrases import unaccented
from tfsum.checking.quotations import new_quotations, quotable_runs

KINDS = ("name", "number", "quotation")

# An abbreviation with its dots, a negating clitic, a word, or a mark that a capital follows.
_WORD = r"""(?:\pL\.){2,}|(?i:\b[a-z]+n['’]t\b)|\pL[\pL\pM]*|[.!?:;"“‘(|]|(?:^| )'"""
_NO_WORD = r" ?\PL"
_ACRONYM_LENGTHS = (2, 3, 4, 5)
_PLURAL = ("(...)s$", r"\1")
_PEOPLE = "(...)(?:ian|an|ese|ish|i)"  # A word for a place's people, such as `Indian`.


class Facts(NamedTuple):
    """What B sources say, in the normalized spelling in which summaries are compared with it.

    Attributes:
        names: All words, the acronyms and clippings of the capitalized ones, and its dates' months.
        places: The stem that each word would share with the word for its people.
        peoples: That stem, for the words that can be a people's.
        lesser_titles: The titles that never stand without a word such as `deputy` or `former`.
        runs: The runs of words that may be quoted.
    """

    language: Language
    names: Matches
    places: Matches
    peoples: Matches
    lesser_titles: Matches
    amounts: Matches
    runs: Matches


class FactChecker(tf.Module):
    """Compares summaries with their sources as plain text, so it can check any system's output.

    Args:
        lowercase: Whether the summaries would write a name that the source lacks in lower case.
            None assumes so of each summary that has no capital.
    """

    def __init__(self, lowercase: bool | None = False) -> None:
        super().__init__()
        self._lowercase = lowercase
        self._html = HtmlReader()
        self._ordinary = index_table(english.ordinary_words(), first=0, default=-1)

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        """The lookup tables that a SavedModel must track."""
        return [self._html.names, self._ordinary]

    def cleaned(self, text: tf.Tensor) -> tf.Tensor:
        """Cleans texts [B] as a model does, and only then drops what no model would read."""
        text = on_one_line(rewrite(text, [(MARK, " ")]), self._html)
        text = rewrite(legible(text), [("  +", " ")])
        return tf.strings.substr(text, 0, MOST_CHARACTERS, unit="UTF8_CHAR")

    def is_ordinary(self, words: tf.Tensor) -> tf.Tensor:
        """Returns true for each word that is a lower-case English word and not a name."""
        return self._ordinary.lookup(words) >= 0

    def facts(self, sources: tf.Tensor) -> Facts:
        """Returns the facts in cleaned source texts [B]."""
        words, language = find_all(sources, _WORD), Language.of(sources, self.is_ordinary)
        names = _plain_names(words)
        distinct = names.distinct()
        stems = _place_stems(distinct)
        is_title = names.match(english.TITLES)
        unqualified = names.where(is_title & ~names.follows(names.match(english.QUALIFIERS)))
        return Facts(
            language,
            Matches.together([distinct, _short_forms(words).distinct(), _months(sources)]),
            stems,
            stems.where(distinct.match(f".*{_PEOPLE}")),
            names.where(is_title & ~names.is_among(unqualified)),
            stated_amounts(sources, language.is_english),
            quotable_runs(sources),
        )

    def new_facts(self, summary: tf.Tensor, facts: Facts, source: tf.Tensor) -> dict[str, Matches]:
        """Returns each `name`, `number` and `quotation` in summaries [N] that its source lacks.

        `source` [N] has the index in `facts` of each summary's source.
        """
        language = Language(*(tf.gather(flags, source) for flags in facts.language))
        words, (amounts, keys, _) = (
            find_all(summary, _WORD),
            amounts_in(summary, language.is_english),
        )
        names = _plain_names(words)
        stems = _place_stems(names)
        is_known = names.is_among(facts.names, source) | stems.is_among(facts.peoples, source)
        is_known |= names.match(f".*{_PEOPLE}") & stems.is_among(facts.places, source)
        is_promoted = names.is_among(facts.lesser_titles, source)
        is_promoted &= ~_text_has(names, english.QUALIFIERS, names.rows)
        is_stated = keys.is_among(facts.amounts, source)
        is_stated |= amounts.lowered().match(numerals.VAGUE)
        return {
            "name": words.where((self._is_name(words, language) & ~is_known) | is_promoted),
            "number": amounts.where(~is_stated),
            "quotation": new_quotations(summary, facts.runs, source),
        }

    def _is_name(self, words: Matches, language: Language) -> tf.Tensor:
        """Returns true for each word that is taken to be a name.

        A capitalized word inside a sentence is a name, unless an English text is in title case.
        Elsewhere in English, a name is a word that isn't ordinary. With `lowercase`, it needs no
        capital.
        """
        is_english, has_names = (tf.gather(flags, words.rows) for flags in language)
        has_capital, lower = words.match(r".*\p{Lu}.*"), words.lowered()
        is_title = is_english & ~_text_has(words, r"\p{Ll}{5,}", words.rows)
        is_inside = words.follows(~words.match(_NO_WORD)) & ~is_title
        may_be = has_capital
        if self._lowercase is not False:
            is_lowered = self._lowercase or ~_text_has(words, r".*\p{Lu}.*", words.rows)
            may_be |= words.match(r".*\p{Ll}.*") & is_lowered
        is_rare = ~self.is_ordinary(lower.values) | (has_capital & lower.match(english.NAMES_TOO))
        is_name = (is_english & may_be & is_rare) | (has_capital & is_inside)
        return is_name & has_names & ~words.match(r"\pL|.*['’]t")


def _text_has(words: Matches, pattern: str, rows: tf.Tensor) -> tf.Tensor:
    """Returns true for each index in `rows` whose text has a word that matches the pattern."""
    return tf.gather(words.count(words.match(pattern)) > 0, rows)


def _short_forms(words: Matches) -> Matches:
    """Returns the lower-case acronyms and clippings of capitalized words: `sc`, `jan` or `sept`."""
    names = words.where(words.match(r"\p{Lu}.*")).lowered()
    initials = names.rewritten([("^(.).*", r"\1")]).ragged()
    acronyms = Matches.of(tf.strings.ngrams(initials, _ACRONYM_LENGTHS, separator=""))
    clipped = (names.rewritten([(rf"^(.{{{size}}}).{{3,}}", r"\1")]) for size in (3, 4))
    return Matches.together([acronyms, *clipped]).rewritten([_PLURAL])


def _months(sources: tf.Tensor) -> Matches:
    """Returns the names of the months in dates such as `2024-03-04`."""
    dates = find_all(sources, r"\b[0-9]{4}-(?:0[1-9]|1[0-2])-[0-9]{2}\b")
    numbers = tf.strings.to_number(tf.strings.substr(dates.values, 5, 2), tf.int32)
    return dates.with_values(tf.gather(english.MONTHS.split(), numbers - 1))


def _plain_names(words: Matches) -> Matches:
    """Spells names so that `US` and `U.S.` are equal, as are `Pelé` and `Pele`, or plurals."""
    return unaccented(words.lowered()).rewritten([(r"\.", ""), _PLURAL])


def _place_stems(names: Matches) -> Matches:
    """Stems plain names so that `india` and `indian` are equal, as are `china` and `chinese`."""
    return names.rewritten([("(...)(?:ian|an|ese|ish|ia|[aeiy])$", r"\1")] * 2)
