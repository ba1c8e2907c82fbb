"""The judge: what it reads, what it answers, and the ways in which users reach it."""

import csv
import json
import shutil

import numpy as np
import pytest
import sentencepiece
import tensorflow as tf

import tfsum
from tests.helpers import lines, odd_texts, run, write
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.text.matching import Matches
from tfrecords_tools.text.sentences import sentences
from tfsum import api, check, summarize, train
from tfsum.checking import judge
from tfsum.checking.facts import FactChecker
from tfsum.checking.passages import passages
from tfsum.settings.configs import CONFIGS
from tfsum.settings.judging import Judging
from tfsum.store.judges import load_judge
from tfsum.training import job
from tfsum.training.validation import Validated

REFUND = "The firm will refund $40 to each customer on Monday."
ROUTINE = "Members approved the minutes of the last meeting. Apologies were noted. " * 400
FRENCH = "La mairie ne fermera pas ses trois écoles cette année."
QUICK = {
    "lvt_size": 50,
    "lvt_negatives": 8,
    "batch_tokens": 256,
    "max_length": 4,
    "faithful": False,
}


def decoded(texts):
    return [text.decode() for text in texts.numpy()]


@pytest.fixture(scope="module")
def tiny(tiny_t5):
    return judge.Judge(*load_judge(str(tiny_t5("flan"))), 0.9)


@pytest.mark.parametrize(
    "expected",
    [
        [
            "Sen. J. Lee left the U.S. on Jan. 5.",
            '"Why?" he asked.',
            '"It rose 2.5%!"',
            "Then rain",
        ],
        ["mr. lee left .", "rain fell ."],
        ["word " * 79 + "word", "word word."],
    ],
)
def test_a_text_is_split_into_its_sentences(expected):
    assert decoded(sentences(tf.constant([" ".join(expected)])).values) == expected


@pytest.mark.parametrize("source", [f"{REFUND} {ROUTINE}", f"{ROUTINE}{REFUND} {ROUTINE}"])
def test_the_matching_passage_is_read_wherever_it_lies(source):
    claims = Matches.of(tf.ragged.constant([["Firm refunds customers"], ["Snow"]]))
    found = passages(claims, sentences(tf.constant([source, "Rain fell. It did."])))
    premise, evidence = decoded(found.premise), decoded(found.evidence)
    assert found.new_words.numpy().tolist() == [0, 1]
    assert evidence == [REFUND, ""]
    assert f"{REFUND} Members approved" in premise[0]
    assert len(premise[0]) < 1100
    assert premise[1] == "Rain fell. It did."


def test_a_summary_is_as_good_as_its_weakest_sentence_in_any_batch(tiny):
    source, claims = f"Rain fell in Leeds. {REFUND}", ["Leeds had rain.", "The firm will refund."]
    each, evidence = tiny(tf.constant(claims), tf.constant([source] * 2))
    assert decoded(evidence) == ["Rain fell in Leeds.", REFUND]
    assert abs(each[0] - each[1]) > 1e-3
    odd = decoded(FactChecker().cleaned(tf.constant(odd_texts(0, 10))))
    summaries = [" ".join(claims), "", "Rain", *(text[:500] for text in odd)]
    support, shown = tiny(tf.constant(summaries), tf.constant([source, source, "", *odd]))
    np.testing.assert_allclose(support[:3], [min(each), -1, 0], atol=1e-5)
    assert decoded(shown[:3]) == [decoded(evidence)[np.argmin(each)], "", ""]
    assert np.isfinite(support).all()


def test_a_sentence_of_the_source_is_supported_but_no_part_of_one_and_no_answer_to_one(tiny):
    source = f"Nobody says that rain fell. {REFUND} Did Leeds win?"
    claims = [REFUND, REFUND.upper()[:-1], "Rain fell.", "Did Leeds win", f"{REFUND} Rain fell."]
    support, evidence = tiny(tf.constant(claims), tf.constant([source] * 5))
    assert (support.numpy() == 1).tolist() == [True, True, False, False, False]
    assert decoded(evidence)[:2] == [REFUND, REFUND]


@pytest.mark.peers
def test_support_has_the_odds_that_transformers_gives_halved_for_each_new_word(hub, transformers):
    import torch

    folder, claim = hub("google/flan-t5-small"), "Customers get a refund"
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
    ids = torch.tensor([[*pieces.encode(f"{REFUND} {judge._QUESTION.format(claim)}"), 1]])
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    logits = model(ids, decoder_input_ids=torch.tensor([[0]])).logits[0, 0]
    yes = logits[[pieces.encode(answer)[0] for answer in judge._ANSWERS]].softmax(0)[0]
    odds = yes / (1 - yes) / 4  # The source lacks "get" and "a".
    expected = odds / (1 + odds)
    (found,) = api.check([claim], [REFUND], judge=folder)
    assert found.support == pytest.approx(expected.item(), abs=1e-4)


@pytest.mark.slow
def test_a_real_judge_doubts_the_wrong_party_and_reads_no_french(hub, tmp_path, capsys):
    rows = [("Firm to refund $40", ROUTINE + REFUND), ("Customers must pay the firm $40", REFUND)]
    rows += [("La mairie garde ses écoles", FRENCH), ("", REFUND)]
    table = [json.dumps({"text": text, "title": title}) for title, text in rows]
    flags = {"source_column": "text", "summary_column": "title", "output": tmp_path / "out.jsonl"}
    run(check, judge=hub("google/flan-t5-base"), input=write(tmp_path / "in.jsonl", table), **flags)
    true, false, french, blank = map(json.loads, lines(flags["output"]))
    assert [*true] == ["text", "title", "support", "warnings", "evidence"]
    assert (true["warnings"], false["warnings"], blank["warnings"]) == ("", "unsupported", "blank")
    assert true["evidence"] == false["evidence"] == REFUND
    assert french["warnings"] == "not checked: support"
    assert french["support"] is blank["support"] is None
    assert "doubts 1 of 4 summaries, in row(s) 2. 1 are not in English" in capsys.readouterr().err


def test_the_threshold_of_support_can_be_set(tiny, tiny_t5):
    pair = ["The firm will refund."], [REFUND]
    support = float(tiny(*map(tf.constant, pair))[0][0])
    for threshold, warnings in ((0.9 * support, []), (min(1.1 * support, 1), ["unsupported"])):
        assert (
            api.check(*pair, judge=tiny_t5("flan"), min_support=threshold)[0].warnings == warnings
        )


def test_a_checked_table_keeps_its_own_columns(tmp_path):
    table = write(tmp_path / "0.csv", ["Source,Summary,Warnings", f"{REFUND},Firm owes $50,mine"])
    for number in (1, 2):
        run(check, judge="None", input=table, output=(table := tmp_path / f"{number}.csv"))
    (row,) = csv.DictReader(lines(table))
    added = dict.fromkeys(["checked_warnings", "checked_2_warnings"], "number: $50")
    assert row == {"Source": REFUND, "Summary": "Firm owes $50", "Warnings": "mine", **added}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"output": "in.csv"}, "would overwrite the input"),
        ({"summary_column": "SOURCE"}, "against itself"),
        ({"summary_column": "title"}, "no column 'title'"),
        ({"judge": "./nothing"}, "^--judge=./nothing: name a model's folder"),
    ],
)
def test_check_refuses_what_it_cannot_do(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "in.csv", ["source,summary", "a,b"])
    with pytest.raises(tfsum.InputError, match=message):
        run(check, **{"input": "in.csv", "output": "out.csv", "judge": "none", **flags})
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_model_that_is_no_flan_is_refused_before_any_work(tiny_t5, demo, tmp_path):
    corpus = {"train_source": demo / "train.src", "train_target": demo / "train.tgt"}
    with pytest.raises(tfsum.InputError, match="is no Flan-T5"):
        run(train, judge=tiny_t5("t5"), model_dir=tmp_path / "model", **corpus)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--flagfile=configs/pretrained.flags", "google/flan-t5-large"),
        ("--flagfile=configs/documents.flags", "google/flan-t5-base"),
        ("--pretrained=any", None),
        ("--flagfile=configs/quick.flags --valid_protocol=bleu", None),
        ("--flagfile=configs/quick.flags --valid_protocol=bleu --judge=mine", "mine"),
    ],
)
def test_a_recipe_has_a_judge_but_a_bare_model_and_a_translation_have_none(arguments, expected):
    flags = Flags(arguments.split(), "train", "", job.CLASSES, CONFIGS)
    assert job._over_quick_recipe(flags).settings(Judging).name() == expected


def test_python_checks_lists_of_equal_length():
    assert api.check(["Firm owes $50"], [REFUND], judge="none") == [(None, ["number: $50"], "")]
    with pytest.raises(tfsum.InputError, match="summaries has 2 texts, but sources has 1"):
        api.check(["a", "b"], [REFUND])
    with pytest.raises(tfsum.InputError, match="must be lists"):
        api.check("a", REFUND)
    with pytest.raises(tfsum.InputError, match="needs sources"):
        api.evaluate(["a"], ["a"], judge="any")


@pytest.mark.slow
def test_evaluate_gives_the_supported_share(hub):
    summaries = ["Firm to refund $40", "Customers must pay the firm $40"]
    folder = hub("google/flan-t5-base")
    assert (
        api.evaluate(summaries, summaries, sources=[REFUND] * 2, judge=folder)["supported"] == 0.5
    )


def pretrained_verdicts(tiny, summaries, sources):
    support, evidence = tiny(tf.constant(summaries), tf.constant(sources))
    assert min(support) > 0
    return support.numpy(), decoded(evidence)


@pytest.mark.slow
def test_adapters_share_their_weights_with_the_judge(
    tiny, tiny_t5, pieces_dir, demo, tmp_path, monkeypatch
):
    monkeypatch.setattr(Validated, "beats_start", lambda *_: True)
    start, texts = shutil.copytree(tiny_t5("flan"), tmp_path / "t5"), lines(demo / "test.src")[:3]
    flags = {"data_dir": pieces_dir, "train_steps": 20, "peak_learning_rate": 0.02, **QUICK}
    first, second = tmp_path / "first", tmp_path / "second"
    own = {"pretrained": start, "judge": start, "min_support": 0.25, "lora_rank": 2}
    run(train, prefix="x", model_dir=first, **own, **flags)
    shutil.rmtree(start)
    run(train, init_from=first, model_dir=second, **flags | {"train_steps": 1})
    assert [path.name for path in (second / "judge").iterdir()] == ["judge.json"]

    model = tfsum.load(second)
    assert model.pipeline.judge.min_support == 0.25
    assert min(np.abs(x.numpy()).max() for x in model.pipeline.judge.resources()[-3:-1]) > 0.01
    found = [best for best, *_ in model.checked(texts)]
    support, evidence = pretrained_verdicts(tiny, [each.summary for each in found], texts)
    np.testing.assert_allclose([each.support for each in found], support, atol=1e-4)
    assert tfsum.load(second, judge="none").pipeline.judge is None


@pytest.mark.slow
def test_a_stored_judge_fills_a_table_unasked(tiny, tiny_t5, pieces_dir, demo, tmp_path, capsys):
    start, texts = shutil.copytree(tiny_t5("flan"), tmp_path / "t5"), lines(demo / "test.src")[:3]
    flags = {"data_dir": pieces_dir, "train_steps": 20, "peak_learning_rate": 0.02, **QUICK}
    run(train, pretrained=start, judge=start, prefix="x", model_dir=tmp_path / "model", **flags)
    shutil.rmtree(start)
    table = write(tmp_path / "in.jsonl", [json.dumps({"source": x, "Support": 1}) for x in texts])
    run(summarize, model_dir=tmp_path / "model", input=table, output=tmp_path / "out.jsonl")
    rows = list(map(json.loads, lines(tmp_path / "out.jsonl")))
    checks = [f"summary_{name}" for name in ("confidence", "warnings", "support", "evidence")]
    assert [*rows[0]] == ["source", "Support", "summary", *checks]
    summaries = [row["summary"] for row in rows]
    support, _ = pretrained_verdicts(tiny, summaries, texts)
    np.testing.assert_allclose([row["summary_support"] for row in rows], support, atol=1e-3)

    capsys.readouterr()
    run(summarize, model_dir=tmp_path / "model", input=table, output=tmp_path / "out.txt")
    assert lines(tmp_path / "out.txt") == summaries
    doubted = sum("unsupported" in row["summary_warnings"] for row in rows)
    assert f"The judge doubts {doubted} of 3 summaries" in capsys.readouterr().err
    next((tmp_path / "model/judge").glob("weights.data*")).write_bytes(b"")
    with pytest.raises(tfsum.InputError, match="judge is damaged"):
        tfsum.load(tmp_path / "model")
