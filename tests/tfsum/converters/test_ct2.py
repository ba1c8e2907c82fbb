import sys

import numpy as np
import pytest

import tfsum
from tests.helpers import find, lines, random_batch, run, small_model
from tfrecords_tools.features.vocabulary import RESERVED
from tfsum import convert
from tfsum.converters import ct2
from tfsum.store.shortlist import Shortlist


@pytest.fixture
def translator():
    return pytest.importorskip("ctranslate2", reason="make peers installs CTranslate2").Translator


@pytest.mark.peers
@pytest.mark.parametrize("name", ["bpe", "baseline"])
def test_a_converted_model_writes_the_same_greedy_summaries(
    translator, trained, demo, tmp_path, name
):
    run(convert, model_dir=trained(name), to_ctranslate2=tmp_path / "ct2")
    ours, texts = tfsum.load(trained(name), beam_size=1), lines(demo / "test.src")
    expected = ours.summarize(texts, raw_output=True)
    for use_vmap in (False, True):
        results = translator(str(tmp_path / "ct2")).translate_batch(
            ours.tokenize(texts), beam_size=1, disable_unk=True, use_vmap=use_vmap
        )
        assert [" ".join(r.hypotheses[0]).replace(" ▁", "") for r in results] == expected


@pytest.mark.peers
def test_random_weights_give_the_same_ids_and_scores(translator, tmp_path):
    model = small_model("baseline", encoder_layers=2, decoder_layers=3)
    rng = np.random.default_rng(0)
    model.set_weights([w + rng.normal(0, 0.3, w.shape) for w in model.get_weights()])
    tokens = [*RESERVED, *map(str, range(3, model.vocab_size))]
    shortlist = Shortlist(np.arange(len(tokens)), np.zeros((len(tokens), 8), int))
    ct2.write_model(model, tokens, shortlist, 0, tmp_path / "ct2")
    batch = random_batch(model, seed=0, size=8)
    found = find(model, batch, beam_size=1, min_length=0, length_penalty=0)
    for row, source in enumerate(batch["source"].numpy()):
        (result,) = translator(str(tmp_path / "ct2")).translate_batch(
            [[tokens[i] for i in source if i > 1]],
            beam_size=1,
            min_decoding_length=0,
            max_decoding_length=np.count_nonzero(source) + 50,
            length_penalty=0,
            return_scores=True,
            return_end_token=True,
        )
        assert result.hypotheses[0] == [
            tokens[i] for i in np.trim_zeros(found.ids[row].numpy(), "b")
        ]
        assert result.scores[0] == pytest.approx(float(found.score[row]), abs=1e-2)


@pytest.mark.parametrize(
    ("name", "message"), [("fre_lvt", "but this is fre_lvt"), ("bpe", "ctranslate2 extra")]
)
def test_what_cannot_be_converted_is_refused(trained, tmp_path, monkeypatch, name, message):
    monkeypatch.setitem(sys.modules, "ctranslate2.specs", None)
    with pytest.raises(tfsum.InputError, match=message):
        run(convert, model_dir=trained(name), to_ctranslate2=tmp_path / "ct2")
    assert not list(tmp_path.iterdir())


def test_tokens_are_those_of_the_corpus(loaded):
    assert loaded("fre_lvt").tokenize([]) == []
    assert loaded("fre_lvt").tokenize(["Shares rose 37%.", ""]) == [
        ["shares", "rose", "##", "%", "."],
        [],
    ]
