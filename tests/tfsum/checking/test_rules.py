"""Each of an editor's rules alone, on texts that are written by hand."""

import random
import re

import pytest
import tensorflow as tf

from tests.helpers import odd_texts
from tfrecords_tools.features.vocabulary import RESERVED, Vocabulary
from tfsum.checking.facts import FactChecker
from tfsum.checking.phrases import Phrases, in_case_of
from tfsum.checking.rules import Faithful, MaxChars, MustInclude, Never, WholeWords
from tfsum.checking.wholeness import BrokenWords, is_closed

KEPT, OPEN, BROKEN = (True, True), (False, True), (False, False)
SOURCE = "Joe Biden and Jill Biden pledged €2.4 billion, or 5% more, for zorbing in Leeds."


def assert_verdicts(rule, expected):
    verdict = rule.judge(tf.constant(list(expected)), tf.zeros(len(expected), tf.int32))
    found = zip(verdict.holds.numpy().tolist(), verdict.may_hold.numpy().tolist(), strict=True)
    assert dict(zip(expected, found, strict=True)) == expected


@pytest.mark.parametrize("corpus", [(), ("Bri", "Jan", "vlog")])
def test_no_demand_is_met_with_half_of_a_word(corpus):
    source = tf.constant(["In January, Bristol found a zorbing ball and a torpedo."])
    words = Vocabulary([*RESERVED, *corpus])
    rule = WholeWords(BrokenWords(source, tf.constant(["torpedo; Bristol"]), FactChecker(), words))
    expected = {
        "Bristol's zorbing ball isn't 5m wide, we're told": KEPT,
        "市議会 finds a ball": KEPT,
        "City finds torped": OPEN,
        "Torped found": BROKEN,
        "Bri": OPEN,
        "Bristol&rsquo;s ball found": BROKEN,
        "Bristol’’s ball found": BROKEN,
        "City finds zorb": OPEN,
        "Ball found in Jan": KEPT if corpus else OPEN,
        "Stadt findet Kugel": BROKEN if corpus else KEPT,
    }
    assert_verdicts(rule, expected)


def test_max_chars_counts_characters_and_allows_no_dangling_end():
    expected = {"São Tomé ₹5": KEPT, "São Tomé ₹50": BROKEN, "Vote to": OPEN, "Vote for IS": KEPT}
    expected |= {"Rain,": OPEN, "Won by Acme": KEPT, "Won Acme's": OPEN, "Toronto": KEPT}
    expected |= {"Acme wins $": OPEN, "Gagne 5 €": KEPT}
    assert_verdicts(MaxChars(tf.constant([11])), expected)
    assert_verdicts(MaxChars(tf.constant([0])), dict.fromkeys(expected, KEPT))


def test_phrases_are_whole_words_in_any_case():
    lists = tf.constant([" new york,₹1,20,000\nO’Hara ,, 北京"])
    assert Phrases(lists).texts.numpy().tolist() == [
        [text.encode() for text in ("new york", "₹1,20,000", "O’Hara", "北京")]
    ]
    has_all = "O'Hara's New York: ₹1,20,000 在北京市"
    assert_verdicts(MustInclude(lists), {has_all: KEPT, has_all.replace("York", "Yorker"): OPEN})
    expected = {"New Yorker in York": KEPT, "NEW  YORK!": BROKEN, "₹1,20,000.5": KEPT, "": KEPT}
    assert_verdicts(Never(lists), expected)


def test_a_ban_holds_in_any_spelling():
    banned = ["McDonalds", "McDonald's", "McDonald&rsquo;s", "McDonald’’s", "The U.S. wins", "UK"]
    banned += ["A coverup", "A cover up", "By e-mail", "OBrien"]
    allowed = ["McDonald wins", "A bus", "Cover it up", "We'll see", "UKIP"]
    rule = Never(tf.constant(["McDonald’s, US, U.K., cover-up, email, O'Brien, well"]))
    assert_verdicts(rule, dict.fromkeys(banned, BROKEN) | dict.fromkeys(allowed, KEPT))


def test_a_list_is_read_however_it_is_typed():
    typed = [
        f"axes{mark}O'Hara quits" for mark in (";", " | ", "，", "、", "；", "، ", "\t", "\r\n")
    ]
    for pair in ('""', "''", "“”", "‘’", "„“", "「」", ("« ", " »"), ("``", "''")):
        quoted = [phrase.join(pair) for phrase in ("axes", "O'Hara quits")]
        typed += [between.join(quoted) for between in ("", " ", ", ", ";")]
    typed += ['"axes, O\'Hara quits"', str(["axes", "O'Hara quits"]), '"", axes;; O\'Hara quits|']
    found = Phrases(tf.constant(typed)).texts.numpy().tolist()
    assert dict(zip(typed, found, strict=True)) == dict.fromkeys(typed, [b"axes", b"O'Hara quits"])


@pytest.mark.parametrize(
    ("typed", "phrases"),
    [
        ("100;200、3,000", ["100", "200", "3,000"]),
        ('the "big" one; "Hamlet" star', ['the "big" one', '"Hamlet" star']),
        ("rock 'n' roll|B&amp;Q|[video]", ["rock 'n' roll", "B&Q", "[video]"]),
    ],
)
def test_marks_that_belong_to_a_phrase_stay_in_it(typed, phrases):
    assert [x.decode() for x in Phrases(tf.constant([typed])).texts.numpy()[0]] == phrases


def test_accents_count_only_where_a_required_phrase_has_them():
    expected = {"Chloé wins": BROKEN, "In ŁÓDŹ": BROKEN, "To Sao Tome": BROKEN, "Chloés": KEPT}
    expected |= {"мой": BROKEN, "мои": KEPT, "ガス": BROKEN, "カス": KEPT}
    assert_verdicts(Never(tf.constant(["chloe, Lodz, São Tomé, мой, ガス"])), expected)
    expected = {"Éric: Chloé in São Tomé": KEPT, "Chloe in São Tomé": KEPT, "Chloé, Sao Tome": OPEN}
    assert_verdicts(MustInclude(tf.constant(["chloe, São Tomé"])), expected)


def test_a_phrase_takes_the_accents_that_the_source_always_gives_it():
    source = tf.constant(["Chloé and Zoë resume a résumé."])
    found = in_case_of(tf.constant([["chloe", "Zoe", "resume", "ánd"]]), source)
    assert [x.decode() for x in found.numpy()[0]] == ["Chloé", "Zoë", "resume", "ánd"]


def test_phrases_are_found_where_a_regular_expression_finds_them():
    rng = random.Random(0)

    def words(most):
        return " ".join(rng.choices(["a", "ab", "b", "é"], k=rng.randint(1, most)))

    lists = [[words(3) for _ in range(3)] for _ in range(5)]
    texts, source = [words(8) for _ in range(200)], rng.choices(range(5), k=200)
    found = Phrases(tf.constant([", ".join(each) for each in lists])).found(
        tf.constant(texts), tf.constant(source)
    )
    assert found.numpy().tolist() == [
        [bool(re.search(rf"\b{phrase}\b", text)) for phrase in lists[number]]
        for text, number in zip(texts, source, strict=True)
    ]


def test_a_phrase_takes_the_capitals_that_the_source_always_gives_it():
    found = in_case_of(tf.constant([["jill biden's", "for", "PLEDGED", ""]]), tf.constant([SOURCE]))
    assert found.numpy().tolist() == [[b"Jill Biden's", b"for", b"PLEDGED", b""]]


@pytest.fixture(scope="module")
def faithful():
    checker, words = FactChecker(), Vocabulary([*RESERVED, "vlogger"])
    return lambda sources, is_asked=True: Faithful(
        tf.fill([len(sources)], is_asked), tf.constant(sources), checker, words
    )


def test_faithful_judges_a_last_word_only_once_it_is_finished(faithful):
    expected = {
        "Bidens pledge €2.4bn for Leeds": KEPT,
        "A pledge by Biden, Jill Bi": OPEN,
        "Pledge by Biden, Jill Bider": OPEN,
        "Pledge by Biden, Jill Bider for": BROKEN,
        "Biden pledges €2.4": OPEN,
        "Biden pledges €2.4 bil": OPEN,
        "Biden pledges €2.4 million for zorbing": BROKEN,
        "Biden pledges 2.4 billion to help": BROKEN,
        "Biden didn't pledge 5% to vlogger, zorbing": KEPT,
        "Biden withoutn't a pledge": BROKEN,
        "Biden pledges greenhouse% more": BROKEN,
        "Biden pledgement is near": BROKEN,
        "Biden (the pledger": OPEN,
        "Biden: 'more, for zorb": OPEN,
        "Biden: 'more, for zorbing in Leeds'": KEPT,
        "Biden: 'more for Leeds and": BROKEN,
        "Biden pledges more' money": OPEN,
        'Biden: "pledged': OPEN,
        "Biden [a (big) man]: It's the voters' money, “more 'for' zorbing”": KEPT,
        "Biden (a [big) man]": OPEN,
    }
    assert_verdicts(faithful([SOURCE]), expected)
    assert_verdicts(faithful([SOURCE], is_asked=False), dict.fromkeys(expected, KEPT))


def test_faithful_leaves_other_languages_their_words_and_their_amounts(faithful):
    expected = {"Colère : la ville débloque 500 000 €": KEPT, "La ville débloque 500 00": OPEN}
    expected |= {"La ville débloque 500 écoles à": BROKEN, "Aide de 2 millions de dol": OPEN}
    source = "La ville verse 500 000 euros et 2 millions de dollars aux écoles."
    assert_verdicts(faithful([source]), expected)
    source = "Der Stadtrat hat den Bau der Brücke beschlossen."
    assert_verdicts(faithful([source]), {"Stadtrat beschließt Brückenbau": KEPT})


def test_no_text_or_list_breaks_a_rule_s_graph(faithful):
    texts = [text[:300] for text in odd_texts(3, 100)]
    cleaned, source = FactChecker().cleaned(tf.constant(texts)), tf.range(len(texts))
    assert all(faithful(texts).judge(cleaned, source).may_hold.numpy()[16:])
    lists = tf.constant([text.replace(",", "") for text in texts])
    assert all(MustInclude(lists).judge(Phrases(lists).texts[:, 0], source).holds.numpy()[:15])


def test_a_possessive_after_a_sign_opens_no_quote():
    texts = ["#Person1#'s bill is Yahoo!'s", "He said 'sorry"]
    assert is_closed(tf.constant(texts)).numpy().tolist() == [True, False]
