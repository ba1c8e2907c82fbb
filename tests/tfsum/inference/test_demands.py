"""What an editor asks for, from the guided search's parts up to a table."""

import csv
import re

import numpy as np
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import lines, odd_texts, run, write
from tfsum import summarize
from tfsum.layers.layout import MASKED
from tfsum.search.editing import begun_tokens, stops_inside_word
from tfsum.search.guided import in_turns


def test_begun_tokens_is_the_longest_start_of_a_phrase_at_the_end():
    rng = np.random.default_rng(0)
    ids, phrases = rng.integers(2, 4, (6, 9, 3)), rng.integers(2, 4, (6, 2, 4))
    phrases[:, 0, 2:] = 0
    expected = [
        [
            [max(n for n in range(4) if [*row[3 - n :]] == [*phrase[:n]]) for phrase in own]
            for row in rows
        ]
        for rows, own in zip(ids, phrases, strict=True)
    ]
    assert begun_tokens(tf.constant(ids), tf.constant(phrases)).numpy().tolist() == expected


def test_a_summary_may_stop_before_a_space_or_a_comma_but_not_inside_a_word():
    cases = {("Bi", "den"): True, ("up 2", "."): True, ("COVID", "-"): True, ("É", "té"): True}
    cases |= {
        ("wins", ","): False,
        ("wins", " it"): False,
        ("wins", ""): False,
        ("北", "京"): False,
    }
    texts, longer = [text for text, _ in cases], ["".join(case) for case in cases]
    assert stops_inside_word(tf.constant(texts), tf.constant(longer)).numpy().tolist() == [
        *cases.values()
    ]


def test_every_bank_gets_a_place_before_any_gets_two():
    log_prob = tf.constant([[-1.0, -2, -3, -9, -8, -20, MASKED]])
    priority = in_turns(log_prob, tf.constant([[0, 0, 0, 1, 1, 4, 9]]))
    assert np.argsort(-priority[0]).tolist() == [0, 5, 4, 3, 1, 2, 6]


@pytest.fixture(params=["headline", "pretrained"])
def model(loaded, request):
    return loaded(request.param)


@pytest.fixture
def texts(demo):
    return lines(demo / "test.src")[:24]


def has(summary, phrase):
    return bool(re.search(rf"(?i)(?<!\w){re.escape(phrase)}(?!\w)", summary))


def test_max_chars_shortens_only_what_is_too_long(model, texts, demo):
    plain = model.summarize(texts)
    most = sorted(map(len, plain))[len(plain) // 2]
    assert max(map(len, plain)) > most
    words = set(re.findall(r"\w+", " ".join([*texts, *plain])))
    halves = {word[:size] for word in words for size in range(1, len(word))} - words
    for text, before, ranked in zip(
        texts, plain, model.checked(texts, max_chars=most), strict=True
    ):
        assert all(0 < len(each.summary) <= most for each in ranked)
        assert (ranked[0].summary == before) == (len(before) <= most)
        last = ranked[0].summary.split()[-1]
        assert last not in {"to", "of", *halves}
        assert has(" ".join([text, *plain, *lines(demo / "train.tgt")]), last)


def test_each_text_has_its_own_phrases_whatever_else_is_in_its_batch(model, texts):
    plain = model.summarize(texts)
    asked = [
        {"text": text, "must_include": re.search(r"\w+day", f"{text} Monday")[0].lower()}
        | {"never": summary.split()[1]}
        for text, summary in zip(texts, plain, strict=True)
    ]
    found = model.n_best(asked)
    for each, ranked in zip(asked, found, strict=True):
        assert all(has(x, each["must_include"]) and not has(x, each["never"]) for x, _ in ranked)
    mixed = model.summarize([asked[3], texts[4], asked[5]], batch_size=2)
    assert mixed == [found[3][0][0], plain[4], found[5][0][0]]


def test_a_word_that_the_corpus_lacks_can_be_required_from_the_source(loaded, texts):
    text = texts[0].replace(" ", " and Zyxcorp ", 1)
    assert "Zyxcorp" in loaded("headline").summarize([text], must_include="zyxcorp")[0]


def test_what_cannot_be_met_is_flagged_and_the_rest_still_holds(model, texts, capsys):
    asked = [{"text": texts[0], "must_include": "a phrase that is far too long"}, texts[1], ""]
    impossible, possible, blank = (ranked[0] for ranked in model.checked(asked, max_chars=20))
    assert impossible.warnings[0] == "unmet: must_include" and 0 < len(impossible.summary) <= 20
    assert not possible.warnings and not blank.warnings
    model.summarize(asked, max_chars=20)
    assert (
        "for 1 text(s), no summary was found that meets all constraints: 0"
        in capsys.readouterr().err
    )


def test_one_impossible_phrase_does_not_cost_the_others(model, texts):
    text, too_long = next(x for x in texts if "Monday" in x), "far too long " * 4
    plain = model.summarize([text, texts[1]], max_chars=40)
    assert not has(plain[0], "Monday") and not has(plain[0], "on")
    lists = [f"{too_long}; Monday; on", f"Monday | {too_long} | on", f'"on" "Monday" "{too_long}"']
    asked = [*({"text": text, "must_include": each} for each in lists), texts[1]]
    *found, other = model.checked(asked, max_chars=40)
    for each in (each for ranked in found for each in ranked):
        assert has(each.summary, "Monday") and has(each.summary, "on") and len(each.summary) <= 40
        assert each.warnings[0] == "unmet: must_include"
    assert other[0].summary == plain[1]


def test_every_phrase_of_a_list_with_semicolons_is_forbidden(model, texts):
    words = model.summarize(texts[:1])[0].split()[:2]
    (summary,) = model.summarize(texts[:1], never="; ".join(words))
    assert summary and not any(has(summary, word) for word in words)


def test_faithful_takes_no_number_from_elsewhere(loaded, texts):
    model = loaded("pretrained")
    strange = [re.sub(r"\d+", "7,777.07", text) for text in texts if re.search(r"\d", text)]

    def with_new_numbers(**demands):
        found = model.summarize(strange, **demands)
        return [x for x in found if set(re.findall(r"\d(?:[\d,.]*\d)?", x)) - {"7,777.07"}]

    assert with_new_numbers(faithful=False)
    assert not with_new_numbers(faithful=True)
    faithful = model.summarize(strange)
    assert not any(summary.endswith((" for", " to", " by", " of")) for summary in faithful)
    already_met = [
        {"text": text, "must_include": summary.split()[-1], "max_chars": len(summary)}
        for text, summary in zip(strange, faithful, strict=True)
    ]
    assert model.summarize(already_met) == faithful


def test_a_large_image_before_the_story_changes_nothing(model, texts):
    image = f'<img src="data:image/png;base64,{"QUJD" * 30_000}">'

    def checked(before):
        found = model.checked([before + text for text in texts[:4]], faithful=True)
        return [[(each.summary, each.warnings) for each in ranked] for ranked in found]

    assert checked(image) == checked("")


def test_diversity_changes_how_the_alternatives_begin_but_not_the_best(loaded, texts):
    plain, varied = (loaded("headline").n_best(texts, diversity=value) for value in (0, 20))
    assert [ranked[0] for ranked in plain] == [ranked[0] for ranked in varied]

    def alike(found):
        return sum(len({tuple(x.split()[:2]) for x, _ in ranked}) == 1 for ranked in found)

    assert alike(varied) == 0 < alike(plain)


def test_any_text_may_be_a_source_or_a_phrase(model):
    odd = [text[:200] for text in odd_texts(seed=4, count=8)]
    asked = [{"text": a, "must_include": b, "never": a} for a in odd[::3] for b in odd[1::4]]
    assert len(model.checked(asked, faithful=True, max_chars=30)) == len(asked)


@pytest.mark.parametrize(
    ("demands", "message"),
    [
        ({"never": ["a", "b"]}, "one string, with commas"),
        ({"max_chars": -1}, "at least 0"),
        ({"beams": 2}, "did you mean beam_size"),
    ],
)
def test_a_bad_demand_is_told_its_cause(loaded, demands, message):
    with pytest.raises(tfsum.InputError, match=message):
        loaded("headline").summarize(["text"], **demands)


def test_a_table_gives_phrases_in_columns_and_gets_its_flags(trained, texts, tmp_path, capsys):
    rows = ["source\tWanted", f"{texts[0]}\tMonday", f"{texts[1]}\t", f"{texts[2]}\tto"]
    flags = {"input": write(tmp_path / "in.tsv", rows), "output": tmp_path / "out.csv"}
    flags.update(must_include_column="wanted", never="to", n_best=1)
    run(summarize, model_dir=trained("headline"), **flags)
    found = list(csv.DictReader(lines(tmp_path / "out.csv")))
    assert has(found[0]["summary"], "Monday")
    assert not any(has(row["summary"], "to") for row in found)
    assert ["unmet: must_include" in row["warnings"] for row in found] == [False, False, True]
    assert (
        "for 1 row(s), no summary was found that meets all constraints: 3"
        in capsys.readouterr().err
    )
