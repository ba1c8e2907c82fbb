"""Each kind of warning, on summaries that deserve it and on ones that only look as if they did."""

import csv
import gzip
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import odd_texts
from tests.name_words import name_words
from tfsum.checking import inspection
from tfsum.checking.english import NAME_WORDS
from tfsum.checking.facts import FactChecker
from tfsum.checking.opening import opening_share
from tfsum.checking.verdicts import Inspector, Verdict, supported_share, warning_shares
from tfsum.store.calibration import Calibration

COUNCIL = "The council voted on Monday not to build a new bridge over the river Tay."
DEBT = "Zorbatek's debt rose by €2.4 billion to €318 billion in May, the company said."
PLANT = "<p>Lee &amp; Sons won&#39;t close its plant in Leeds, the company said on Monday.</p>"
ECONOMY = "LONDON (Reuters) - Britain's economy shrank by 0.3% in March, official figures showed."
COURT = (
    "The Supreme Court fined two Indian banks Rs 1,20,000 and the U.S. firm 2.0 million dollars."
)
DEPUTY = "Deputy Secretary Ortiz has resigned, and thanked President Lee and a former president."
BANKS = "5 banks grew by 3 percent in 2019, and hired 450 people."
MAYOR = '"We can’t wait," the mayor said, "to raise the tax." She called it a fair one.'
CASES = [
    (COUNCIL, "Council votes on two bridges over river Tay", "number: two"),
    (COUNCIL, "Council won't build bridge over the Tay", ""),
    (COUNCIL, "Council rejects building a bridge", ""),
    (COUNCIL, "Council votes on bridge over the Tyne in Perth", "name: Tyne, Perth"),
    (COUNCIL, "Members Vote Against Crossing Over River Tyne", "name: Tyne"),
    (DEBT, "Zorbatek's debt rose 2.4 billion to € in May", "number: 2.4 billion, €"),
    (DEBT, "Zorbatek debt up €2.4bn to €318bn", ""),
    (DEBT, "Zorbatek's debt hits €318 million, $2.4bn more", "number: €318 million, $2.4bn"),
    (DEBT, "Zorbater's debt didn't grow", "name: Zorbater"),
    (PLANT, "Lee & Sons will not close Leeds plant", ""),
    (ECONOMY, "Economy falls 0.3% in March: Data", ""),
    (ECONOMY, "Economy shrinks 3% in April", "name: April; number: 3%"),
    (COURT, "India's SC fines 2 banks ₹120,000 and one US firm $2m", ""),
    (COURT, "Court fines three banks", "number: three"),
    ("Biden visits Pakistan in January.", "Pak awaits Bide in Jan", "name: Bide"),
    ("Biden visited the plant on Monday.", "Trump visits plant", "name: Trump"),
    ("Russia has closed the border.", "China closes border", "name: China"),
    ("Niger has held an election.", "Nigeria holds election", "name: Nigeria"),
    ("India has held an election.", "Vote held in Indie", "name: Indie"),
    ("China and Italy met a Nigerian.", "Chinese, Italians meet in Nigeria", ""),
    ("Floods closed roads in Saint-Étienne.", "Floods close Saint-Etienne", ""),
    (DEPUTY, "Secretary Ortiz quits", "name: Secretary"),
    (DEPUTY, "Deputy secretary quits, thanks President", ""),
    (BANKS, "Growth at 5% of banks", "number: 5%"),
    (BANKS, "Five banks report -3% growth", "number: −3%"),
    (BANKS, "5 banks grow 3%, hire hundreds", ""),
    (BANKS, "Banks hire thousands", "number: thousands"),
    ("The march drew 4,000 people in September.", "Thousands march in Sept", ""),
    ("Growth was -2.5 per cent in the spring.", "Growth of -2.5%, or 2.5% down", ""),
    (MAYOR, "Mayor: 'We can't wait' on tax, “a fair one”", ""),
    (MAYOR, "Mayor: 'We can't wait to raise the tax'", "quotation: We can t wait to raise the tax"),
    (MAYOR, 'Mayor calls the voters\' tax "just"', "quotation: just"),
    ("the mayor has raised the tax .", "mayor 's tax rise", ""),
    (COUNCIL, "Weighing Known Crossings through Empirical Timelines", ""),
    (COUNCIL, "Unbuilt Crossings Worry Zorbatek", "name: Zorbatek"),
    (COUNCIL, "1. The council voted.\n2. It won't build a bridge.", ""),
    (COUNCIL, "Points: 1) it voted. 2) It had 3 options.", "number: 3"),
    ("Agenda:\n1. Bridges\n2. Roads", "The agenda has 2 bridges", "number: 2"),
    ("A ferry for Scar-\nborough costs 9 mil-\nlion.", "Ferry for Scarborough costs 9 million", ""),
    ("", "", ""),
]
NO_NAMES = "not checked: name"
SAINT = "La ville a reçu 500 000 euros, puis 2,5 millions d'euros pour trois écoles à Paris."
FOREIGN_CASES = [
    ("Он купил 5 домов в Москве.", "Он купил 6 домов в Киеве", "name: Киеве; number: 6"),
    (SAINT, "Colère à Paris : 500 000 € et 2,5 M€ pour 3 écoles", ""),
    (SAINT, "Colère à Lyon : 500 écoles", "name: Lyon; number: 500"),
    (SAINT, "Paris reçoit 2,5 milliards d'euros", "number: 2,5 milliards d'euros"),
    (SAINT, "Paris rénove douze écoles", "number: douze"),
    (
        "Der Stadtrat hat den Bau der Brücke beschlossen.",
        "Stadtrat beschließt Brückenbau",
        NO_NAMES,
    ),
    ("Austria is a small country with many mountains.", "Österreich ist ein Bergland.", NO_NAMES),
    (SAINT, "The Town gets money for schools", NO_NAMES),
    ("市政府拨款300万元修桥。", "市政府拨款300万", NO_NAMES),
    ("市政府拨款300万元修桥。", "市政府拨款300亿", f"number: 300亿; {NO_NAMES}"),
]


def inspected(summaries, sources, checker):
    pair = checker.cleaned(summaries), checker.cleaned(sources)
    return inspection.inspected(*pair, checker, None)["warnings"]


def warnings(summaries, sources, lowercase=False):
    found = inspected(tf.constant(summaries), tf.constant(sources), FactChecker(lowercase))
    return [text.decode() for text in found.numpy()]


def test_a_departure_from_the_source_is_named_with_its_words():
    sources, summaries, _ = zip(*(cases := CASES + FOREIGN_CASES), strict=True)
    assert list(zip(sources, summaries, warnings(summaries, sources), strict=True)) == cases


def test_a_headline_in_the_rare_words_of_an_english_source_is_english():
    source = "An email that was sent by Susan Rice has been declassified."
    assert warnings(["Susan Rice email declassified"], [source]) == [""]
    assert warnings(["메일 공개"], [source]) == [NO_NAMES]


def test_the_checks_are_the_same_in_a_graph():
    sources, summaries, expected = zip(*FOREIGN_CASES, *CASES, strict=True)
    checker, texts = FactChecker(), [tf.TensorSpec([None], tf.string)] * 2
    traced = tf.function(lambda a, b: inspected(a, b, checker), texts, autograph=False)
    assert tuple(x.decode() for x in traced(summaries, sources).numpy()) == expected


def test_in_lower_case_a_name_is_a_word_that_english_lacks():
    assert warnings(["Officials halt crossing in zorbia"], [COUNCIL], True) == ["name: zorbia"]
    assert warnings(["Officials halt crossing in zorbia"], [COUNCIL]) == [""]


def test_few_titles_have_a_warning_of_a_name_even_if_their_source_shares_no_word():
    with (Path(__file__).parents[2] / "data/papers-model-written.tsv").open() as file:
        _, *pairs = csv.reader(file, delimiter="\t")
    assert warning_shares([*Inspector(None)(pairs)])["name"] < 0.1


def test_a_name_that_was_swapped_into_a_real_title_is_caught(real_data):
    def names(row):
        """The title's words that the story has inside a sentence, and always with a capital."""
        return [
            word
            for word in re.findall(r"\b[A-Z][a-z]{2,}\b", row["title"])
            if re.search(rf"[a-z,] {word}\b", row["text"])
            and not re.search(rf"\b{word.lower()}\b", row["text"])
        ]

    with gzip.open(real_data / "allsides/valid.jsonl.gz") as file:
        rows = [row for row in map(json.loads, file) if names(row)]
    rng, pool, pairs, swapped = random.Random(0), [x for row in rows for x in names(row)], [], []
    for row in rows:
        swapped.append(rng.choice([x for x in pool if x.lower()[:4] not in row["text"].lower()]))
        pairs.append(
            (re.sub(rf"\b{rng.choice(names(row))}\b", swapped[-1], row["title"]), row["text"])
        )
    found = zip(swapped, Inspector(None)(pairs), strict=True)
    assert np.mean([name in "".join(verdict.warnings) for name, verdict in found]) >= 0.9


@pytest.mark.slow
def test_the_words_that_are_usually_names_are_those_that_the_web_gives(hub):
    assert NAME_WORDS.read_text(encoding="utf-8") == name_words(hub("google-t5/t5-small"))


def test_a_copy_of_any_text_has_no_warning():
    texts = odd_texts(0, 300) + [source for source, *_ in CASES]
    assert set(warnings(texts, texts)) <= {"", NO_NAMES}


@pytest.mark.parametrize("before", ['<img src="data:{}">', "<style>{}</style>"])
def test_the_checks_see_a_story_after_any_amount_of_html(before):
    sources, summaries, expected = zip(*CASES[:4], strict=True)
    before = before.format("QUJD" * 30_000) + "<br>" * 110_000
    assert warnings(summaries, [before + source for source in sources]) == list(expected)


def test_shares_count_summaries_and_not_words():
    sources, summaries, _ = zip(*CASES[:4], strict=True)
    expected = {"name": 0.25, "number": 0.25, "any": 0.5}
    found = [*Inspector(None)(zip(summaries, sources, strict=True))]
    assert warning_shares(found) == {**expected, "quotation": 0}


def test_a_pair_with_nothing_to_check_is_no_pass():
    pairs = [(text, COUNCIL) for text in ("", " ", "...", "None", "<p></p>")]
    pairs += [("Council votes", text) for text in ("", "…", "nan")] + [
        ("None hurt", "None was hurt")
    ]
    found = [*Inspector(None)(pairs)]
    assert [each.warnings for each in found] == [["blank"]] * 8 + [[]]
    assert warning_shares(found)["any"] == 8 / 9
    assert supported_share([*found[:2], *[Verdict(0.95, [], "")] * 3]) == 0.6


def test_a_source_whose_end_the_checks_do_not_see_is_said_to_be_cut():
    pairs = [("Council votes", f"{COUNCIL} " * count) for count in (5000, 6000)]
    assert [each.warnings for each in Inspector(None)(pairs)] == [[], ["cut"]]


def test_confidence_is_the_least_squares_fit_and_never_falls():
    rng, words = np.random.default_rng(0), [60] * 50
    signs = rng.random((2, 50))
    scores = 0.1 + [0.4, 0.2] @ signs + rng.normal(0, 0.05, 50)
    fitted, design = Calibration.fit(*signs, scores, words), np.c_[np.ones(50), signs.T]
    expected = design @ np.linalg.lstsq(design, scores, rcond=None)[0]
    np.testing.assert_allclose(fitted.confidence(*signs), expected)
    assert fitted.least_words == 30
    assert Calibration.fit(*signs, 1 - scores, words)[1:3] == (0, 0)
    assert Calibration.fit(*signs[:, :5], scores[:5], words[:5]) is None


def test_the_opening_is_the_first_25_words_of_a_source():
    summaries = ["W0, w24 and w25", "北京", "Rain", ""]
    sources = [" ".join(f"w{number}" for number in range(40)), "在北京市", "", "Rain fell"]
    shares = opening_share(tf.constant(summaries), tf.constant(sources))
    np.testing.assert_allclose(shares, [2 / 25, 1 / 2, 0, 0])
