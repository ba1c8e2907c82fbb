"""An editor's demands on a summary, as rules that are judged on the text that readers see."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import tensorflow as tf

from tfrecords_tools.features.vocabulary import Vocabulary
from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.sentences import ends_a_sentence, without_list_numbers
from tfsum.checking import english
from tfsum.checking.amounts import AMOUNT
from tfsum.checking.facts import FactChecker
from tfsum.checking.phrases import Phrases
from tfsum.checking.wholeness import BrokenWords, GluedWords, is_closed

_DANGLING = rf"(?:^|.* )(?:{english.DANGLING})|.*\pL \p{{Sc}}|.*[,;:&(\[/–—-]"
# More tokens may yet change a text's last word, and the scale or currency of an amount before it.
_UNSETTLED = rf"(?:(?:(?:{AMOUNT}) )+(?:(?:de|and|et) )?)?[^ ]*$"
# These take `U.S.` to `US`, `McDonald's` to `McDonalds`, and `cover-up` to `coverup` or `cover up`.
_CLOSING_UP = (
    (r"&#?\w+;", "'"),
    (r"\b(\pL)\.", r"\1"),
    (r"(\pL)['’‘ʼ`´]+(s\b|\p{Lu})|(\pL)[-‐‑–](\pL)", r"\1\2\3\4"),
)
_OPENING = ((r"(\pL)[-‐‑–](\pL)", r"\1 \2"),)


class Verdict(NamedTuple):
    """Whether each of N texts obeys a rule as it stands, and whether a continuation still could."""

    holds: tf.Tensor
    may_hold: tf.Tensor


def dangles(text: tf.Tensor) -> tf.Tensor:
    """Marks the texts that break off, at a word such as "of" or at a comma."""
    return tf.strings.regex_full_match(text, _DANGLING)


def _verdict(
    holds: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
    text: tf.Tensor,
    source: tf.Tensor,
    unsettled: str,
) -> Verdict:
    """Tests each text, and then its part before the pattern `unsettled`, which can't change.

    A hypothesis's continuations share that part, so each distinct text is tested only once.
    """
    both, source = tf.concat([text, rewrite(text, [(unsettled, "")])], 0), tf.tile(source, [2])
    distinct, number = tf.unique(tf.strings.join([tf.strings.as_string(source), both], " "))
    first = tf.math.unsorted_segment_min(tf.range(tf.size(both)), number, tf.size(distinct))
    found = holds(tf.gather(both, first), tf.gather(source, first))
    return Verdict(*tf.split(tf.gather(found, number), 2))


class Rule(ABC):
    """One demand on the summaries of B sources. It always holds for a source that lacks the demand.

    Attributes:
        name: The name of the setting that makes this demand.
    """

    name: ClassVar[str]

    @abstractmethod
    def judge(self, text: tf.Tensor, source: tf.Tensor) -> Verdict:
        """Judges N whole or partial summaries. `source` [N] has the index of each one's source."""


class MaxChars(Rule):
    """Requires at most `most` [B] characters, and no dangling end such as "of" or a comma."""

    name = "max_chars"

    def __init__(self, most: tf.Tensor) -> None:
        self._most = most

    def judge(self, text: tf.Tensor, source: tf.Tensor) -> Verdict:
        most = tf.gather(self._most, source)
        fits = tf.strings.length(text, unit="UTF8_CHAR") <= most
        return Verdict((fits & ~dangles(text)) | (most == 0), fits | (most == 0))


class MustInclude(Rule):
    """Requires a summary to contain every phrase in its source's list."""

    name = "must_include"

    def __init__(self, lists: tf.Tensor) -> None:
        self.phrases = Phrases(lists)

    def judge(self, text: tf.Tensor, source: tf.Tensor) -> Verdict:
        is_padding = tf.gather(self.phrases.texts, source) == ""
        holds = tf.reduce_all(self.phrases.found(text, source) | is_padding, axis=1)
        return Verdict(holds, tf.ones_like(holds))


class Never(Rule):
    """Forbids a summary to contain any phrase in its source's list, however it is spelled.

    Case and accents don't count, and nor do the dots, apostrophes and hyphens inside a word.
    """

    name = "never"

    def __init__(self, lists: tf.Tensor) -> None:
        self._phrases = Phrases(_respelled(lists), needs_accents=False)

    def judge(self, text: tf.Tensor, source: tf.Tensor) -> Verdict:
        holds = ~tf.reduce_any(self._phrases.found(_respelled(text), source), axis=1)
        return Verdict(holds, holds)


def _respelled(text: tf.Tensor) -> tf.Tensor:
    """Returns each text in its own spelling, and then with its words closed up and opened."""
    closed, opened = (rewrite(text, rules) for rules in (_CLOSING_UP, _OPENING))
    return tf.strings.join([text, closed, opened], "; ")


class WholeWords(Rule):
    """Keeps a second search from meeting the other rules with half of a word."""

    name = "whole_words"

    def __init__(self, has_broken: BrokenWords) -> None:
        self._has_broken = has_broken

    def judge(self, text: tf.Tensor, source: tf.Tensor) -> Verdict:
        return _verdict(lambda *each: ~self._has_broken(*each), text, source, "[^ ]*$")


class WholeSentences(Rule):
    """Makes a second search stop at a sentence's end, where `is_asked` [B]."""

    name = "whole_sentences"

    def __init__(self, is_asked: tf.Tensor) -> None:
        self._is_asked = is_asked

    def judge(self, text: tf.Tensor, source: tf.Tensor) -> Verdict:
        holds = ends_a_sentence(text) | ~tf.gather(self._is_asked, source)
        return Verdict(holds, tf.ones_like(holds))


class Faithful(Rule):
    """Requires the source's names, numbers and quotations, whole words, and closed brackets.

    Args:
        is_asked: [B]: true for the sources to which the rule applies.
        sources: [B]: the source texts.
        checker: Decides what a name is, and when two numbers are the same.
        corpus_words: The words of the training corpus, which count as whole.
    """

    name = "faithful"

    def __init__(
        self,
        is_asked: tf.Tensor,
        sources: tf.Tensor,
        checker: FactChecker,
        corpus_words: Vocabulary,
    ) -> None:
        self._is_asked, self._checker = is_asked, checker
        sources = checker.cleaned(tf.where(is_asked, sources, ""))
        self._facts = checker.facts(sources)
        self._has_glued = GluedWords(sources, checker, corpus_words)

    def judge(self, text: tf.Tensor, source: tf.Tensor) -> Verdict:
        text = without_list_numbers(tf.where(tf.gather(self._is_asked, source), text, ""))
        whole, settled = _verdict(self._is_sound, text, source, _UNSETTLED)
        return Verdict(whole & is_closed(text), settled)

    def _is_sound(self, text: tf.Tensor, source: tf.Tensor) -> tf.Tensor:
        is_english = tf.gather(self._facts.language.is_english, source)
        is_sound = ~(self._has_glued(text, source) & is_english)
        for words in self._checker.new_facts(text, self._facts, source).values():
            is_sound &= words.count() == 0
        return is_sound
