import pytest

from tests.helpers import conllu, write
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.corpus.parses import Parsed, label_names
from tfrecords_tools.corpus.treebank import read_treebank


def row(number, form, upos="_", xpos="_", head="_"):
    return "\t".join([number, form, "_", upos, xpos, "_", head, *"___"])


def test_comments_multiword_tokens_and_empty_nodes_are_skipped(tmp_path):
    text = [
        "# text = don't",
        row("1-2", "don't"),
        row("1", "do", "AUX", "VBP"),
        row("2", "n't", "PART", "RB"),
        row("2.1", "go", "VERB", "VB"),
        "",
        "",
        row("1", "#", "SYM", "NN"),
    ]
    assert read_treebank(write(tmp_path / "a", text)) == [
        Parsed(["do", "n't"], ["VBP", "RB"]),
        Parsed(["#"], ["NN"]),
    ]


def test_upos_serves_where_there_is_no_xpos(tmp_path):
    path = write(tmp_path / "a", [row("1", "Haus", "NOUN")])
    assert read_treebank(path) == [Parsed(["Haus"], ["NOUN"])]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 b _ X", "line 2: CoNLL-U has 10"),
        (row("x", "b"), "line 2: not CoNLL-U"),
        ("", "no tagged"),
    ],
)
def test_a_bad_treebank(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        read_treebank(write(tmp_path / "a", [row("1", "a"), line]))


def test_a_token_that_its_parts_do_not_spell_is_one_word(tmp_path):
    text = [
        row("1", "Geh", "VERB", head="0"),
        row("2-3", "zum"),
        row("2", "zu", "ADP", head="4"),
        row("3", "dem", "DET", head="4"),
        row("3.1", "alten"),
        row("4", "Haus", "NOUN", head="1"),
    ]
    assert read_treebank(write(tmp_path / "a", text)) == [
        Parsed(["Geh", "zum", "Haus"], ["VERB", "ADP", "NOUN"], [0, 3, 1])
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (conllu("a/X/0 b/X/3"), "line 2: the head must be 0 or one of the sentence's 2 words"),
        (conllu("a/X/0 b/X/1 c/X/_"), "line 3: the head must be"),
        (conllu("a/X/0 b/X/3 c/X/2"), "line 2: the heads from here run in a circle"),
        (conllu("a/X/0")[:1] * 2, "line 2: word 1 where 2 was expected"),
    ],
)
def test_a_bad_tree(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_treebank(write(tmp_path / "a", text))


def test_entities_and_named_features_come_from_feats_and_misc(tmp_path):
    cells = [("Number=Sing", "ner=b-per|Topic=a=b"), ("_", "NER=I-PER"), ("Number = Plur", "NER=O")]
    text = [
        f"{n}\tw\t_\tX\t_\t{feats}\t0\t_\t_\t{misc}" for n, (feats, misc) in enumerate(cells, 1)
    ]
    (parsed,) = read_treebank(write(tmp_path / "a", text), labels=label_names("NUMBER, topic"))
    assert parsed.labels == {
        "entities": ["PER", "PER", "_"],
        "label_number": ["Sing", "_", "Plur"],
        "label_topic": ["a=b", "_", "_"],
    }
    with pytest.raises(InputError, match="has tense= in .* are: ner, number, topic"):
        read_treebank(tmp_path / "a", labels=label_names("Tense"))


@pytest.mark.parametrize("separator", ["\t", "  ", ";", ","])
def test_a_treebank_as_a_spreadsheet_saves_it(tmp_path, separator):
    clean = conllu("Dogs/NNS/2 bark/VBP/0", "Yes/UH/0")
    header = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC".replace(" ", "\t")
    saved = [
        (line or "\t" * 9).replace("\t", separator) for line in ["My trees", "", header, *clean]
    ]
    assert read_treebank(write(tmp_path / "a", saved)) == read_treebank(
        write(tmp_path / "b", clean)
    )
