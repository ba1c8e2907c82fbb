"""Runs the word checks and the judge on summaries, and words their warnings."""

from collections.abc import Mapping

import tensorflow as tf

from tfrecords_tools.text.cleaning import rewrite
from tfrecords_tools.text.matching import Matches, find_all
from tfsum.checking.facts import FactChecker
from tfsum.checking.judge import Judge
from tfsum.checking.language import Language

NOT_CHECKED, UNSUPPORTED = "not checked", "unsupported"


def inspected(
    summary: tf.Tensor, source: tf.Tensor, checker: FactChecker, judge: Judge | None
) -> dict[str, tf.Tensor]:
    """Returns the `warnings` of summaries [N] in cleaned sources [N], and what a judge finds.

    That is `support` and `evidence`: -1 and "" for a summary that is blank or not in English.
    """
    facts = checker.facts(source)
    theirs, own = (
        facts.language,
        Language.of(summary, checker.is_ordinary, (source, facts.language)),
    )
    is_english = theirs.is_english & own.is_english
    has_capital = tf.strings.regex_full_match(summary, r".*\p{Lu}.*")
    # Another language spells its names in another way.
    has_names = theirs.has_names & own.has_names & (theirs.is_english == own.is_english)
    can_read = {"name": has_names & (is_english | has_capital)}
    found, doubts, verdict = checker.new_facts(summary, facts, tf.range(tf.size(source))), [], {}
    found["name"] = found["name"].where(tf.gather(can_read["name"], found["name"].rows))
    if judge:
        support, evidence = judge(tf.where(is_english, summary, ""), source)
        verdict, can_read["support"] = {"support": support, "evidence": evidence}, support >= 0
        doubts = [tf.where(can_read["support"] & (support < judge.min_support), UNSUPPORTED, "")]
    unread = [tf.where(flags | (summary == ""), "", kind) for kind, flags in can_read.items()]
    found[NOT_CHECKED] = find_all(tf.strings.join(unread, " "), "[^ ]+")
    return {"warnings": joined([*doubts, *worded(found)]), **verdict}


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
