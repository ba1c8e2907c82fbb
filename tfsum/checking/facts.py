"""Finds where a summary departs from its source: names, numbers and quotations.

In shapes, B is the number of sources, and N is the number of summaries.
"""

from typing import NamedTuple

import tensorflow as tf

from tfrecords_tools.text.choosing import MOST_CHARACTERS
from tfrecords_tools.text.cleaning import HtmlReader, legible, rewrite
from tfrecords_tools.text.lines import LineJoiner
from tfrecords_tools.text.lookup import word_set
from tfrecords_tools.text.marks import MARK
from tfrecords_tools.text.matching import Matches, find_all
from tfrecords_tools.text.sentences import without_list_numbers
from tfrecords_tools.text.tracing import TracedOnce
from tfsum.checking import english, numerals
from tfsum.checking.amounts import amounts_in, stated_amounts
from tfsum.checking.language import Language
from tfsum.checking.phrases import unaccented
from tfsum.checking.quotations import new_quotations, quotable_runs

KINDS = ("name", "number", "quotation")
ENDINGS = [(r"(...)(?:ing|ed|es|ly|ers?|s|e)$", r"\1")]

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
        self._lines = LineJoiner(self._html)
        self._ordinary = word_set(english.ordinary_words)
        self._names = word_set(english.names)
        self.cleaned, self.facts = TracedOnce(self._cleaned), TracedOnce(self._facts)
        self.new_facts = TracedOnce(self._new_facts)

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        """The lookup tables that a SavedModel must track."""
        return [self._html.names, self._lines.words, self._ordinary, self._names]

    def _cleaned(self, text: tf.Tensor) -> tf.Tensor:
        """Cleans texts [B] as a model does, and only then drops what no model would read."""
        text = self._lines(rewrite(text, [(MARK, " ")]))
        text = without_list_numbers(rewrite(legible(text), [("  +", " ")]))
        return tf.strings.substr(text, 0, MOST_CHARACTERS, unit="UTF8_CHAR")

    def is_ordinary(self, words: tf.Tensor) -> tf.Tensor:
        """Returns true for each word that is a lower-case English word and not a name."""
        return self._ordinary.lookup(words) >= 0

    def is_inflected(self, words: Matches) -> tf.Tensor:
        """Returns true for each lower-case word that is an ordinary one with an ending like -ed."""
        stems = words.rewritten(ENDINGS).values
        has_stem = self.is_ordinary(stems) | self.is_ordinary(stems + "e")
        return has_stem & (stems != words.values) & ~words.match(".*e")

    def _facts(self, sources: tf.Tensor) -> Facts:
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

    def _new_facts(self, summary: tf.Tensor, facts: Facts, source: tf.Tensor) -> dict[str, Matches]:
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
            "name": words.where(
                (self._is_name(summary, words, language) & ~is_known) | is_promoted
            ),
            "number": amounts.where(~is_stated),
            "quotation": new_quotations(summary, facts.runs, source),
        }

    def _is_name(self, summary: tf.Tensor, words: Matches, language: Language) -> tf.Tensor:
        """Returns true for each word that is taken to be a name.

        A capitalized word inside a sentence is a name, unless an English text is in Title Case.
        Elsewhere in English, a name is a word that is known as one, or that isn't made of an
        ordinary word. With `lowercase`, the latter needs no capital.
        """
        is_english, has_names = (tf.gather(flags, words.rows) for flags in language)
        has_capital, lower = words.match(r".*\p{Lu}.*"), words.lowered()
        telling = rewrite(summary, [(rf" (?:{english.PREPOSITIONS})\b", "")])
        is_prose = tf.strings.regex_full_match(telling, r"(?:.* )?\p{Ll}{5}.*")
        is_title = is_english & ~tf.gather(is_prose, words.rows)
        is_inside = words.follows(~words.match(_NO_WORD)) & ~is_title
        may_be = has_capital
        if self._lowercase is not False:
            is_lowered = self._lowercase or ~_text_has(words, r".*\p{Lu}.*", words.rows)
            may_be |= words.match(r".*\p{Ll}.*") & is_lowered
        is_plain = self.is_ordinary(lower.values)
        is_listed = (self._names.lookup(lower.values) >= 0) & (has_capital | ~is_plain)
        is_rare = is_listed | ~(is_plain | self._is_derived(lower))
        is_name = (is_english & may_be & is_rare) | (has_capital & is_inside)
        return is_name & has_names & ~words.match(r"\pL|.*['’]t")

    def _is_derived(self, words: Matches) -> tf.Tensor:
        """Marks the lower-case words that English could have made from its ordinary ones."""
        stems = words.rewritten([_PLURAL]).values
        halves = tf.stack([rewrite(stems, [(f"^(.{{{size}}})", r"\1 ")]) for size in range(2, 8)])
        first, second = (rewrite(halves, [(rest, "")]) for rest in (" .*", "^[^ ]* ?"))
        is_first, is_second = (
            self.is_ordinary(half) & (tf.strings.length(half) > 3) for half in (first, second)
        )
        is_first |= tf.strings.regex_full_match(first, english.PREFIXES)
        is_second |= self.is_ordinary(second + "s") & (tf.strings.length(second) > 2)
        is_compound = tf.reduce_any(is_first & is_second, axis=0)
        is_made = is_compound | self.is_inflected(words) | words.match(english.DERIVED)
        return is_made & words.match(".{6,}|.*s")  # A short name, like `Bider`, often looks made.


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
