import numpy as np
import pytest
import tensorflow as tf

import tfsum
from tests.helpers import find, lines, log_softmax, random_batch, small_model
from tfsum.store import shortlist as module
from tfsum.store.shortlist import Shortlist


def random_shortlist(size):
    rng = np.random.default_rng(0)
    ranked = np.concatenate([range(3), 3 + rng.permutation(size - 3)])
    partners = rng.integers(0, size, (size, 4)) * (np.arange(size) >= 3)[:, None]
    return Shortlist(np.int32(ranked), np.int32(partners))


def test_frequent_words_and_partners_equal_a_count_by_hand(monkeypatch):
    monkeypatch.setattr(module, "_COMMON", 6)
    rng = np.random.default_rng(0)
    sources, targets = (
        [[*rng.integers(3, 40, rng.integers(1, 6)), 1] for _ in range(300)] for _ in range(2)
    )
    halves = [
        [tf.ragged.constant(side[at : at + 150]) for side in (sources, targets)] for at in (0, 150)
    ]
    ranked, partners = Shortlist.from_ids(halves, 41)

    def having(side, word):
        return {row for row, ids in enumerate(side) if word in ids}

    assert list(ranked) == [0, 1, 2, *sorted(range(3, 41), key=lambda w: -len(having(targets, w)))]
    for word in range(3, 40):
        own = having(sources, word)
        dice = {
            other: len(own & having(targets, other)) / (len(own) + len(having(targets, other)))
            for other in ranked[6:]
        }
        assert [dice[other] for other in partners[word]] == sorted(dice.values())[::-1][:4]
    assert not partners[[0, 1, 2, 40]].any()


def test_a_source_decodes_as_alone_under_a_softmax_over_its_own_list():
    model = small_model("baseline", seed=1)
    model.embedding_softmax_layer.table.assign(model.embedding_softmax_layer.table * 0.1)
    shortlist, batch = random_shortlist(model.vocab_size), random_batch(model, seed=0, size=8)
    ids, scores = np.zeros((8, 6), np.int32), np.zeros(8)
    allowed = np.zeros((8, model.vocab_size), bool)
    for row, source in enumerate(batch["source"].numpy()):
        source = source[source > 0]
        allowed[row, [*shortlist.ranked[:20], *source, *shortlist.partners[source].flat]] = True
    for t in range(6):
        log_p = log_softmax(np.where(allowed, model(batch | {"target": ids})[:, t], -np.inf))
        ids[:, t] = 3 + np.argmax(log_p[:, 3:], axis=1) if t < 5 else 1
        scores += log_p[range(8), ids[:, t]]
    assert not np.isin(ids, shortlist.ranked[:20]).all()

    def search(size):
        settings = {"beam_size": 1, "min_length": 5, "max_length": 5, "length_penalty": 0}
        return find(model, batch, lambda i: (i == 0) | (i == 2), shortlist, size, **settings)

    found = search(20)
    np.testing.assert_array_equal(found.ids, ids)
    np.testing.assert_allclose(found.score, scores, atol=1e-4)
    assert (search(0).ids.numpy() != ids).any()


@pytest.mark.parametrize("block", [0, 2])
def test_a_beam_search_does_not_depend_on_the_batch(block):
    model = small_model("baseline", seed=1)
    shortlist, batch = random_shortlist(model.vocab_size), random_batch(model, seed=0, size=5)
    settings = {"max_length": 6, "block_ngrams": block, "ban": lambda ids: ids == 0}
    together = find(model, batch, shortlist=shortlist, size=20, **settings)
    source = np.trim_zeros(batch["source"][3].numpy())[None]
    alone = find(model, {"source": tf.constant(source)}, shortlist=shortlist, size=20, **settings)
    assert source.shape[1] < batch["source"].shape[1]
    np.testing.assert_array_equal(
        np.trim_zeros(together.ids[3].numpy()), np.trim_zeros(alone.ids[0].numpy())
    )
    np.testing.assert_allclose(together.score[3], alone.score[0], atol=1e-5)


def test_a_trained_models_fast_search_writes_what_its_plain_one_does(trained, loaded, demo):
    texts, fast = lines(demo / "test.src"), loaded("fre_lvt")
    assert 0 < fast.decoding.shortlist < fast.model.vocab_size
    plain = tfsum.load(trained("fre_lvt"), shortlist=0, stop_early=False)
    pairs = zip(fast.summarize(texts), plain.summarize(texts), strict=True)
    assert sum(a == b for a, b in pairs) >= 97
