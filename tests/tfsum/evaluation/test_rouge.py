import json

import pytest

from tests.helpers import run, write
from tfrecords_tools.base.errors import InputError
from tfsum import evaluate
from tfsum.evaluation.rouge import Rouge, sentences


def test_references_are_pooled_and_words_stemmed():
    scores = Rouge("gigaword").score("Cats chased mice", ["the cat chases", "mice fled from a cat"])
    assert scores["rouge1"] == pytest.approx((100 * 4 / 6, 100 * 4 / 8, 100 * 4 / 7))
    assert scores["rouge2"].recall == pytest.approx(100 * 1 / 6)
    assert scores["rougeL"].recall == pytest.approx(100 * 3 / 8)


def test_duc_cuts_both_sides_at_75_bytes():
    filler = "é" * 35 + " "
    assert Rouge("duc").score(filler + "one two", ["one two"])["rouge1"].recall == 50
    assert Rouge("duc").score("one", [filler + "one two"])["rouge1"].recall == 100


@pytest.mark.parametrize(
    "summary",
    [
        "<s> w1 w2 w6 w7 w8 </s> <s> w1 w3 w8 w9 w5 </s>",
        "<t>w1 w2 w6 w7 w8</t><t>w1 w3 w8 w9 w5</t>",
        "w1 w2 w6 w7 w8 <s> w1 w3 w8 w9 w5",
        "w1 w2 w6 w7 w8 . w1 w3 w8 w9 w5 .",
        'W1 w2 w6 w7 "w8." W1 w3 w8 w9 w5.',
    ],
)
def test_summary_level_rouge_l_on_the_example_of_lin_2004(summary):
    scores = Rouge("cnndm").score(summary, ["<s> w1 w2 w3 w4 w5 </s>"])["rougeL"]
    assert (scores.recall, scores.precision) == pytest.approx((80, 40))


def test_only_cnndm_forgives_sentences_in_another_order():
    summary, reference = "c d <s> a b", "<t> a b </t> <t> c d </t>"
    assert Rouge("cnndm").score(summary, [reference])["rougeL"].f1 == 100
    assert Rouge("gigaword").score(summary, [reference])["rougeL"].f1 == 50


def test_an_abbreviation_ends_no_sentence():
    assert sentences("Mr. J. Doe left the U.S. today. Why?") == [
        "Mr. J. Doe left the U.S. today.",
        "Why?",
    ]


def test_the_command_prints_scores_and_a_signature(tmp_path, capsys):
    flags = {
        "hypotheses": write(tmp_path / "h", ["a b", ""]),
        "references": write(tmp_path / "r", ["a b c d", "e"]),
    }
    run(evaluate, "--json", protocol="duc", **flags)
    printed = json.loads(capsys.readouterr().out)
    assert (printed["rouge1"], printed["rougeL"]) == (25, 25)
    assert "measure:recall|bytes:75|refs:1" in printed["signature"]
    run(evaluate, **flags)
    assert "ROUGE-1  33.33" in capsys.readouterr().out


def evaluated(capsys, **flags):
    run(evaluate, "--json", **flags)
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("summary", "reference", "rouge1"),
    [
        ("Привет, МИР", "привет всем", 50),
        ("北京下雨", "北京下雪", 75),
        ("हिन्दी समाचार", "हिन्दी खबर", 50),
        ("ฝนตก", "ฝนมา", 50),
        ("Ｃats στην Αθήνα", "cat στην Αθη\u0301να", 100),
    ],
)
def test_other_scripts_get_the_unicode_tokenizer(tmp_path, capsys, summary, reference, rouge1):
    files = write(tmp_path / "h", [summary]), write(tmp_path / "r", [reference])
    printed = evaluated(capsys, hypotheses=files[0], references=files[1])
    assert printed["rouge1"] == rouge1
    assert "tok:unicode" in printed["signature"]


def test_references_that_cannot_be_scored_are_reported(tmp_path, capsys):
    path = write(tmp_path / "h", ["привет мир"])
    run(evaluate, hypotheses=path, references=path, tokenizer="ascii")
    assert "1 of 1 lines score 0" in capsys.readouterr().err
    with pytest.raises(InputError, match="no reference"):
        run(evaluate, hypotheses=path, references=write(tmp_path / "r", [""]))


def test_unknown_words_are_counted_and_a_baseline_is_tested(tmp_path, capsys):
    flags = {
        "hypotheses": write(tmp_path / "h", ["<unk> wins", "UNK sunk"] * 20),
        "references": write(tmp_path / "r", ["UNK wins", "ship sunk"] * 20),
    }
    printed = evaluated(capsys, baseline=write(tmp_path / "b", ["x wins", "x"] * 20), **flags)
    assert (printed["rouge1"], printed["unknown_words"]) == (75, 40)
    assert 60 < printed["rouge1_interval"][0] < 75 < printed["rouge1_interval"][1] < 90
    paired = {"difference": 50, "interval": [50, 50], "p": 0.001}
    assert printed["against_baseline"]["rouge1"] == paired
    same = evaluated(capsys, baseline=flags["hypotheses"], **flags)
    assert same["against_baseline"]["rougeL"]["p"] == 1
