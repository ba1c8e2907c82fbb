"""Long texts, lines and endings, from raw text to summary."""

import json
import re

import pytest
import tensorflow as tf

import tfsum
from tests.haystacks import haystack
from tests.helpers import lines, run
from tfrecords_tools import prepare
from tfrecords_tools.features.featurizer import Featurizer
from tfrecords_tools.records.reader import DataDir
from tfrecords_tools.text.choosing import MOST_CHARACTERS
from tfsum import export
from tfsum.serving.predictor import Predictor

DECISION = "Finally, the council voted to close the town library for good on 1 March."
MINUTES = haystack(DECISION, 1, 0, words=600)
CHAT = "Ada: who has the key\nBo: not me\nCy: I do"
FERRY = (
    "The county said on Friday that it will spend 9 million pounds on a new ferry after the old "
    "boat broke down forty times last winter. Building starts in May and should take two years. "
    "Islanders fear that fares will rise. The county has promised to freeze them."
)
JAPANESE = "県は金曜日、新しい船の建造を決めた。"


@pytest.fixture(scope="module")
def as_it_is(tiny_t5):
    return tfsum.load(pretrained=tiny_t5("flan"), max_length=6, beam_size=2, n_best=2)


def kinds(checked):
    return {warning.partition(":")[0] for warning in checked.warnings}


def test_only_a_text_past_the_limit_is_cut_and_python_says_so(as_it_is, demo, capsys):
    whole = " ".join((" ".join(lines(demo / "train.src")).split() * 9)[:30_000])
    texts = [whole, (whole + " ") * (MOST_CHARACTERS // len(whole) + 1)]
    assert ["cut" in kinds(found[0]) for found in as_it_is.checked(texts)] == [False, True]
    as_it_is.summarize(texts)
    assert "1 of 2 texts were cut at this model's limit of 400,000" in capsys.readouterr().err


def test_a_text_to_translate_is_cut_and_never_picked_from(translator):
    found = translator.checked([MINUTES, FERRY])
    assert ["cut" in kinds(ranked[0]) for ranked in found] == [True, False]


@pytest.fixture(scope="module")
def translator(tiny_t5):
    return tfsum.load(pretrained=tiny_t5("flan"), prefix="translate:", max_length=3, n_best=2)


def test_a_paragraph_is_translated_as_its_sentences_are(translator):
    parts = re.split(r"(?<=\.) ", FERRY)
    first, *alone, last, blank = translator.n_best([FERRY, *parts, "\n".join(parts[:2]), "..."])
    assert [text for text, _ in first] == [" ".join(x[rank][0] for x in alone) for rank in (0, 1)]
    assert first[0][1] == pytest.approx(sum(x[0][1] for x in alone) / 4, abs=1e-4)
    assert last[0][0] == f"{alone[0][0][0]} {alone[1][0][0]}" and len(blank[0][0]) < len(last[0][0])


def test_an_output_that_a_limit_broke_off_has_a_warning(translator, capsys):
    assert "unfinished" in kinds(translator.checked([FERRY])[0][0])
    translator.summarize(["", FERRY])
    assert "a limit of length broke the output off: 1" in capsys.readouterr().err


def test_a_list_of_lines_is_one_text(as_it_is):
    turns = CHAT.split("\n")
    assert len(set(as_it_is.summarize([CHAT, turns, {"text": tuple(turns)}]))) == 1
    with pytest.raises(tfsum.InputError, match="text 1 must be a string"):
        as_it_is.summarize([CHAT, [CHAT, 5]])


def test_a_text_that_the_model_cannot_read_comes_back_once_with_a_warning(as_it_is, capsys):
    (found,), readable = as_it_is.checked([JAPANESE * 3, "The mayor opened a school."], never="x")
    assert found.summary == JAPANESE and "unreadable" in kinds(found)
    assert "unreadable" not in kinds(readable[0])
    assert as_it_is.summarize([JAPANESE]) == [JAPANESE]
    assert "the model can't read many of the characters: 0" in capsys.readouterr().err


def test_training_reads_a_source_as_summarizing_does(demo, tiny_t5, tmp_path, capsys):
    sources = [*lines(demo / "train.src")[:60], CHAT, MINUTES]
    for name, texts in (("train", sources), ("valid", lines(demo / "valid.src")[:5])):
        rows = (json.dumps({"source": text, "target": "A title"}) for text in texts)
        (tmp_path / f"{name}.jsonl").write_text("\n".join(rows))
    flags = {f"{name}_file": tmp_path / f"{name}.jsonl" for name in ("train", "valid")}
    flags |= {"data_dir": tmp_path / "data", "pretrained": tiny_t5("flan")}
    run(prepare, max_source_length=80, **flags)
    featurizer, data = Featurizer.read(tmp_path / "data"), DataDir(tmp_path / "data")
    words = featurizer.split_source(tf.constant([CHAT, MINUTES]))
    chat, minutes = (b" ".join(row).decode().replace(" ‿", "") for row in words.words.to_list())
    assert chat == "Ada: who has the key. Bo: not me. Cy: I do"
    assert minutes.startswith(MINUTES[:40]) and not MINUTES.startswith(minutes)
    stored = [x["source_words"].numpy().tolist() for x in data.examples("train", ["source_words"])]
    assert all(ids in stored for ids in featurizer.ids(words.words, "words").to_list())
    assert data.manifest.splits["train"].cut == 0
    with pytest.raises(tfsum.InputError, match="other flags"):
        run(prepare, max_source_length=80, reading="top", **flags)


@pytest.mark.slow
def test_an_export_reads_the_whole_text_and_a_long_one_counts_as_costly(tiny_t5, tmp_path):
    flags = {"pretrained": tiny_t5("flan"), "max_length": 6, "beam_size": 1}
    run(export, export_dir=tmp_path, **flags)
    predictor, texts = Predictor(tmp_path), [MINUTES, CHAT, JAPANESE]
    found = predictor([text.encode() for text in texts], {})
    expected = [best[0] for best in tfsum.load(**flags).n_best(texts)]
    assert [(row["summary"], pytest.approx(row["score"], abs=1e-4)) for row in found] == expected
    shares = [row["share_read"] for row in predictor([x.encode() for x in texts[:2]], None)]
    assert 0.5 < shares[0] < 400 / 600 and shares[1] == 1
    costs = [predictor.cost([b"word " * words], {}, [{}]) for words in (500, 30_000)]
    assert costs[0] == 1 and costs[1] >= 8


@pytest.mark.slow
def test_t5_ends_its_sentences(hub):
    model = tfsum.load(pretrained=hub("google-t5/t5-small"), max_length=17, n_best=4)
    minutes, ferry = model.n_best([MINUTES, FERRY])
    assert re.fullmatch(r"[A-Z].*\w\.", ferry[0][0])
    assert not any(re.search(r" \.|\. [^.]*$", summary) for summary, _ in [*minutes, *ferry])
    assert len({summary for summary, _ in ferry}) == len(ferry)
    (fitted,) = tfsum.load(pretrained=hub("google-t5/t5-small"), budget_words=17).summarize([FERRY])
    assert len(fitted.split()) <= 17 and re.fullmatch(r"[A-Z].*\w\.", fitted)
    model = tfsum.load(pretrained=hub("google-t5/t5-small"))
    (whole,), (short,) = model.summarize([FERRY]), model.summarize([FERRY], max_chars=80)
    assert len(short) <= 80 < len(whole) and re.fullmatch(r"\w.*\w\.", short)


@pytest.mark.slow
def test_an_export_of_t5_translates_every_sentence(hub, tmp_path):
    flags = {"pretrained": hub("google-t5/t5-small"), "prefix": "translate English to German:"}
    run(export, export_dir=tmp_path, **flags)
    text = b"Open the door. The water is cold. Thank you for the book. We leave on Friday."
    (row,) = Predictor(tmp_path)([text], None, [{"max_chars": 30}])
    assert re.fullmatch(r".*Tür.*\..*Wasser.*\..*Buch\..*Freitag.*\.", row["summary"])
    assert row["warnings"] == ["unmet: max_chars; not checked: name"]
