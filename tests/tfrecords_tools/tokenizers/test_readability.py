import gzip
import json

import pytest

from tests.helpers import lines, run, write
from tests.tiny_t5 import pieces_of
from tfrecords_tools import prepare
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.tokenizers.readability import check_readable, unknown_share
from tfsum import train


@pytest.fixture
def pieces(tiny_t5):
    """They know ASCII only."""
    return pieces_of((tiny_t5("t5") / "spiece.model").read_bytes())


def test_the_share_counts_the_characters_of_each_text(pieces):
    assert unknown_share(pieces, ["港が再開した", "The port has reopened at last"]) == 0.5
    assert unknown_share(pieces, ["<p>Fee: ₹1250&#46;</p> <s> "]) == pytest.approx(0.1)


def test_a_few_unknown_characters_pass_and_either_side_can_fail(pieces):
    check_readable(pieces, [("Le musée rouvre ses portes", "Entry costs ₹50 from Monday")], "it")
    with pytest.raises(InputError, match="0% of the sources' .* 100% of the targets'"):
        check_readable(pieces, [("The port reopens", "港が再開")], "it")


def test_a_corpus_in_an_unknown_script_is_refused_before_any_training(tiny_t5, tmp_path):
    rows = [{"source": f"{port}の港が再開した。", "target": f"{port}で再開"} for port in "東西南北"]
    flags = {"train_file": write(tmp_path / "a.jsonl", map(json.dumps, rows))}
    with pytest.raises(InputError, match="can't read this corpus: 100% .* mT5"):
        run(train, pretrained=tiny_t5("t5"), model_dir=tmp_path / "model", **flags)
    assert not (tmp_path / "model").exists()


@pytest.mark.slow
def test_such_a_corpus_is_refused_when_it_is_prepared_already(tiny_t5, pieces_dir, tmp_path):
    rows = [{"source": f"{port}の港が再開した。", "target": f"{port}で再開"} for port in "東西南北"]
    flags = {"train_file": write(tmp_path / "a.jsonl", map(json.dumps, rows))}
    run(prepare, featurizer_from=pieces_dir, data_dir=tmp_path / "data", **flags)
    with pytest.raises(InputError, match="can't read this corpus"):
        run(train, pretrained=tiny_t5("t5"), data_dir=tmp_path / "data", model_dir=tmp_path / "m")
    assert not (tmp_path / "m").exists()


@pytest.mark.slow
def test_t5_small_reads_french_and_rupees(hub, real_data):
    pieces = pieces_of((hub("google-t5/t5-small") / "spiece.model").read_bytes())
    with gzip.open(real_data / "orangesum/train.jsonl.gz") as file:
        french = [row["text"] for row in map(json.loads, file)]
    for texts in (french, lines(real_data / "inshorts/valid.tgt")):
        assert 0 < unknown_share(pieces, texts) < 0.01
