from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from tests.helpers import run
from tfrecords_tools.base.errors import InputError
from tfsum import attention
from tfsum.studies.pictures import draw, read_sentence

TEXT = "The team from Ashfords lost to Kelmar by 3 points on Monday."


def test_a_reading_has_the_words_the_tree_and_three_maps(loaded, tmp_path):
    reading = read_sentence(loaded("umst_rpr"), TEXT, layer=1, head=2)
    assert reading.words[3] == "ashfords"
    assert np.sum(reading.word_ids == 4) > 1
    assert reading.heads[:2].tolist() == [2, 5]
    sizes = len(reading.subwords), len(reading.words), len(reading.subwords)
    for weights, size in zip(reading.maps, sizes, strict=True):
        np.testing.assert_allclose(weights.sum(axis=1), np.ones(size), atol=1e-5)

    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw(reading._replace(words=[r"$\frac<b>$", *reading.words[1:]]), "T", tmp_path / "a.svg")
    texts = [text.strip() for text in ElementTree.parse(tmp_path / "a.svg").getroot().itertext()]
    assert {r"$\frac<b>$", "Subwords", "Words", "Fused"} < set(texts)


def test_the_command_writes_a_picture_or_says_why_not(trained, tmp_path):
    flags = {"model_dir": trained("umst_rpr"), "text": TEXT, "output": tmp_path / "a.png"}
    run(attention, **flags)
    assert flags["output"].read_bytes().startswith(b"\x89PNG")
    for change, message in [
        ({"layer": 2}, "this encoder has 1"),
        ({"model_dir": trained("bpe")}, "only umst"),
        ({"output": tmp_path / "a.txt"}, "name a .png"),
    ]:
        with pytest.raises(InputError, match=message):
            run(attention, **flags | change)
