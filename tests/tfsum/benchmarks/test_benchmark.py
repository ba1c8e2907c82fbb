import json

import numpy as np

from tests.helpers import run
from tfrecords_tools.corpus.parses import depth
from tfsum import benchmark
from tfsum.benchmarks.multiscale import synthetic_batch


def test_the_synthetic_batch_has_words_and_trees():
    batch = {name: ids.numpy() for name, ids in synthetic_batch(400, 56, 2048, 99).items()}
    assert batch["source"].shape == batch["word_ids"].shape == (5, 400)
    assert set(np.diff(batch["word_ids"]).flat) == {0, 1}
    assert set(batch["word_ids"][:, -1]) == {batch["heads"].shape[1]}
    assert np.mean(batch["heads"] > 0) > 0.9
    assert all(depth(row, i) is not None for row in batch["heads"] for i in range(len(row)))


def test_it_reports_a_ratio_for_each_length(capsys):
    run(benchmark, "--json", "--flagfile=configs/tiny.flags", subword_vocab_size=64, rounds=1)
    report = json.loads(capsys.readouterr().out)
    assert set(report["ratios"]) == {"umst_vs_plain_30", "umst_vs_plain_400"}
    sides = report["seconds"]["umst_vs_plain_400"]
    assert (
        report["ratios"]["umst_vs_plain_400"] == sides["umst"]["median"] / sides["plain"]["median"]
    )
