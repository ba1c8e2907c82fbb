"""Scoring summaries, searching with a call's own settings, and Keras callbacks."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import lines
from tfsum import api
from tfsum.studies.reports.systems import read_systems

TEXTS = ["Police in Oslo found 12 cars on Friday.", "Rain."]


@pytest.mark.parametrize("family", ["flan", "bart"])
def test_a_score_is_that_of_transformers(family, tiny_t5, tiny_bart, transformers):
    import torch

    folder = tiny_bart if family == "bart" else tiny_t5(family)
    prompt = {"prefix": ""} if family == "flan" else {}
    model, summaries = tfsum.load(pretrained=folder, **prompt), ["Police find cars", "Oslo"]
    ours = model.score(TEXTS, summaries, tokens=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    theirs = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    for text, summary, (total, tokens) in zip(TEXTS, summaries, ours, strict=True):
        pair = tokenizer(text, text_target=summary, return_tensors="pt")
        with torch.no_grad():
            each = theirs(**pair).logits.log_softmax(-1).gather(2, pair["labels"][..., None])
        each = each.flatten()[family == "bart" :].tolist()  # BART's first token is forced.
        assert [value for _, value in tokens] == pytest.approx(each, abs=1e-3)
        assert (total, tokens[-1][0]) == (pytest.approx(sum(each), abs=1e-2), "</s>")
    assert model.score(TEXTS, summaries) == [each.log_probability for each in ours]
    with pytest.raises(tfsum.InputError, match="must be 2 strings, one for each text"):
        model.score(TEXTS, summaries[:1])


def test_a_call_searches_as_a_model_loaded_so_and_its_scores_are_log_probabilities(
    trained, loaded, demo
):
    texts = [*lines(demo / "test.src")[:2], "Police in Zqx arrested a farmer on Monday."]
    search = {"beam_size": 3, "n_best": 3, "length_penalty": 0, "shortlist": 0, "min_length": 3}
    search.update(novel_word_penalty=0, novel_bigram_penalty=0, block_ngrams=0)
    model = loaded("headline")
    found = model.n_best(texts, raw_output=True, **search)
    assert found == tfsum.load(trained("headline"), **search).n_best(texts, raw_output=True)
    assert list(map(len, found)) == [3] * 3 and len(model.n_best(texts)[0]) == 2
    summaries, scores = zip(*(ranked[0] for ranked in found), strict=True)
    assert model.score(texts, summaries) == pytest.approx(scores, abs=1e-3)
    with pytest.raises(tfsum.InputError, match="did you mean beam_size"):
        model.summarize(texts, beam_sise=2)


@pytest.mark.slow
def test_callbacks_log_and_stop_a_run_whose_gradient_norm_is_plotted(data_dir, tmp_path):
    flags = {"flagfile": "configs/tiny.flags", "data_dir": data_dir, "train_steps": 50}
    flags.update(checkpoint_steps=4, log_steps=2, valid_examples=2, max_length=3)
    seen = []
    callbacks = [
        keras.callbacks.EarlyStopping("val_loss", min_delta=100, patience=1),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda step, logs: seen.append((step, logs))
        ),
    ]
    folder = api.train(tmp_path / "model", callbacks=callbacks, **flags)
    assert [step for step, _ in seen] == [2, 4, 6, 8]
    assert tf.train.latest_checkpoint(folder / "checkpoints").endswith("ckpt-8")
    (run,) = read_systems([folder])[0].runs
    logged = np.genfromtxt(tmp_path / "log.csv", delimiter=",", names=True)
    assert logged["val_loss"] == pytest.approx([*run.validation["cross_entropy"].values()])
    norms = [logs["gradient_norm"] for _, logs in seen]
    assert [*run.train["gradient_norm"].values()] == pytest.approx(norms) and min(norms) > 0
