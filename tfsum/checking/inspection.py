"""Runs the word checks and the judge on summaries, and words their warnings."""

from collections.abc import Mapping

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.matching import Matches, find_all
from tfsum.checking.facts import FactChecker
from tfsum.checking.judge import Judge
from tfsum.checking.language import Language

LEAST_SUPPORT = 0.9  # docs/results.md says how it was chosen.
NOT_CHECKED, UNSUPPORTED = "not checked", "unsupported"


def judged(
    summary: tf.Tensor, source: tf.Tensor, checker: FactChecker, judge: Judge
) -> dict[str, tf.Tensor]:
    """Returns the `support` and `evidence` of summaries [N] in sources [N], which are cleaned.

    They are -1 and "" for a summary that is blank or not in English.
    """
    theirs = Language.of(source, checker.is_ordinary)
    is_english = theirs.is_english & Language.of(summary, checker.is_ordinary, source).is_english
    support, evidence = judge(tf.where(is_english, summary, ""), source)
    return {"support": support, "evidence": evidence}


def warnings(
    summary: tf.Tensor, source: tf.Tensor, checker: FactChecker, support: tf.Tensor | None = None
) -> tf.Tensor:
    """Returns the warnings about summaries [N] of sources [N], which are cleaned.

    `support` [N] is what `judged` gives, if there is a judge.
    """
    facts = checker.facts(source)
    own = Language.of(summary, checker.is_ordinary, source)
    is_english = facts.language.is_english & own.is_english
    has_capital = tf.strings.regex_full_match(summary, r".*\p{Lu}.*")
    has_names = facts.language.has_names & (is_english | has_capital)
    found, doubts = checker.new_facts(summary, facts, tf.range(tf.size(source))), []
    found["name"] = found["name"].where(tf.gather(has_names, found["name"].rows))
    can_read = {"name": has_names}
    if support is not None:
        can_read["support"] = support >= 0
        doubts = [tf.where(can_read["support"] & (support < LEAST_SUPPORT), UNSUPPORTED, "")]
    unread = [tf.where(flags | (summary == ""), "", kind) for kind, flags in can_read.items()]
    found[NOT_CHECKED] = find_all(tf.strings.join(unread, " "), "[^ ]+")
    return joined([*doubts, *worded(found)])


def worded(found: Mapping[str, Matches]) -> list[tf.Tensor]:
    """Returns each kind's warning for N summaries, such as `name: Leeds, Tay`, or ""."""
    return [
        tf.where(words.count() > 0, f"{kind}: " + words.joined(", "), "")
        for kind, words in found.items()
    ]


def joined(each: list[tf.Tensor]) -> tf.Tensor:
    """Joins each summary's warnings into one string, such as `name: Leeds, Tay; cut`."""
    parts = [tf.where(warning == "", "", warning + "; ") for warning in each]
    return rewrite(tf.strings.join(parts), [("; $", "")])
