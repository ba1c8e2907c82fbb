"""Runs the word checks and the judge on summaries, and words their warnings."""

from collections.abc import Mapping

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfsum.checking.facts import FactChecker
from tfsum.checking.judge import Judge
from tfsum.checking.language import Language
from tfsum.checking.matching import Matches, find_all

LEAST_SUPPORT = 0.9  # docs/results.md says how it was chosen.
NOT_CHECKED, UNSUPPORTED = "not checked", "unsupported"


def inspected(
    summary: tf.Tensor, source: tf.Tensor, checker: FactChecker, judge: Judge | None
) -> dict[str, tf.Tensor]:
    """Returns the `warnings` of summaries [N] of raw sources [N], and a judge's verdict.

    The verdict is `support` and `evidence`, which are -1 and "" where nothing was judged.
    """
    summary, source = checker.cleaned(summary), checker.cleaned(source)
    facts = checker.facts(source)
    own = Language.of(summary, checker.is_ordinary, is_short=True)
    is_english = facts.language.is_english & own.is_english
    has_capital = tf.strings.regex_full_match(summary, r".*\p{Lu}.*")
    has_names = facts.language.has_names & (is_english | has_capital)
    can_read = {"name": has_names, "negation": is_english, "reversal": is_english}
    found = checker.departures(summary, source, facts)
    for kind, flags in can_read.items():
        found[kind] = found[kind].where(tf.gather(flags, found[kind].rows))
    verdict, doubts = {}, []
    if judge:
        can_read["support"] = is_english
        support, evidence = judge(tf.where(is_english, summary, ""), source)
        verdict = {"support": support, "evidence": evidence}
        doubts = [tf.where((support >= 0) & (support < LEAST_SUPPORT), UNSUPPORTED, "")]
    unread = [tf.where(flags | (summary == ""), "", kind) for kind, flags in can_read.items()]
    found[NOT_CHECKED] = find_all(tf.strings.join(unread, " "), "[^ ]+")
    return {"warnings": joined([*doubts, *worded(found)]), **verdict}


def worded(found: Mapping[str, Matches]) -> list[tf.Tensor]:
    """Returns each kind's warning for N summaries, such as `name: Leeds, Tay`, or ""."""
    return [
        tf.where(words.count() > 0, f"{kind}: " + words.joined(", "), "")
        for kind, words in found.items()
    ]


def joined(warnings: list[tf.Tensor]) -> tf.Tensor:
    """Joins each summary's warnings into one string, such as `name: Leeds, Tay; cut`."""
    parts = [tf.where(warning == "", "", warning + "; ") for warning in warnings]
    return rewrite(tf.strings.join(parts), [("; $", "")])
