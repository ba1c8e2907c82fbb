import json
import math

import pytest
from nltk.translate.bleu_score import corpus_bleu

from tests.helpers import run, write
from tfsum import evaluate
from tfsum.evaluation.bleu import bleu_report

HYPOTHESES = ["Ein Mann im T-Shirt sitzt auf der Bank.", "Zwei Hunde laufen, und ein Kind lacht."]
REFERENCES = [
    "Ein Mann im T-Shirt sitzt auf einer Bank.",
    "Zwei Hunde rennen, und ein Kind lacht laut.",
]


def by_nltk(hyphen):
    def split(text):
        return text.replace(".", " .").replace(",", " ,").replace("-", hyphen).split()

    return 100 * corpus_bleu([[split(text)] for text in REFERENCES], list(map(split, HYPOTHESES)))


def test_a_blank_reference_does_not_lift_the_brevity_penalty():
    row = ("a b c d", "a b c d e f g h i j")
    assert bleu_report([(*row, " ")]).score == pytest.approx(100 * math.exp(1 - 10 / 4))


def test_both_kinds_of_bleu_equal_nltks_on_text_split_by_hand(tmp_path, capsys):
    flags = {
        "hypotheses": write(tmp_path / "h", HYPOTHESES),
        "references": write(tmp_path / "r", REFERENCES),
        "protocol": "bleu",
    }
    run(evaluate, "--json", **flags)
    printed = json.loads(capsys.readouterr().out)
    assert printed["bleu"] == pytest.approx(by_nltk("-"), abs=1e-3)
    assert printed["compound_split_bleu"] == pytest.approx(by_nltk(" - "), abs=1e-3)
    assert printed["compound_split_bleu"] > printed["bleu"] + 1
    assert printed["bleu_margin"] > 0
    assert "tok:13a" in printed["signature"]

    write(tmp_path / "h", [text.replace(".", " .") for text in HYPOTHESES])
    run(evaluate, **flags)
    printed = capsys.readouterr()
    assert "compound-split BLEU" in printed.out
    assert "look tokenized" in printed.err


@pytest.mark.parametrize(
    ("hypothesis", "reference", "tokenizer"),
    [
        ("市议会周一投票决定修建一座桥", "市议会周一投票决定修建一座新桥", "zh"),
        ("市議会は月曜日に橋の建設を決めた", "市議会は月曜日に新しい橋の建設を決めた", "char"),
        ("สภาลงมติสร้างสะพาน", "สภาลงมติสร้างสะพานใหม่", "char"),
    ],
)
def test_a_script_without_spaces_is_scored_by_its_characters(hypothesis, reference, tokenizer):
    found = bleu_report([(hypothesis, reference)])
    assert found.score == pytest.approx(100 * corpus_bleu([[list(reference)]], [list(hypothesis)]))
    assert f"tok:{tokenizer}" in found.signature
    assert "tok:13a" in bleu_report([("a b c d", "The Chinese name of Peking is 北京.")]).signature
