import numpy as np
import pytest
from scipy import stats

from tfsum.evaluation.bleu import bleu_estimates, bleu_report, paired_bleu
from tfsum.evaluation.bootstrap import Estimate, estimate, stated_p


def mean_of(*runs):
    return estimate(np.array(runs)[:, :, None], lambda means: {"mean": means[0]})["mean"]


@pytest.mark.parametrize("gain", [0.0, 0.1, 0.25])
def test_intervals_and_p_agree_with_students_t(gain):
    rng = np.random.default_rng(0)
    first = rng.normal(30, 10, 400)
    second = first + rng.normal(gain, 1, 400)
    interval = stats.ttest_1samp(first, 0).confidence_interval()
    assert mean_of(first).interval == pytest.approx(interval, abs=0.12)
    difference, paired = mean_of(second).minus(mean_of(first)), stats.ttest_rel(second, first)
    assert difference.interval == pytest.approx(paired.confidence_interval(), abs=0.012)
    assert difference.p == pytest.approx(paired.pvalue, abs=0.04)


def test_p_is_below_5_percent_exactly_when_the_interval_leaves_out_0():
    skewed = np.random.default_rng(0).exponential(size=1000)
    verdicts = set()
    for resampled in (skewed, -skewed, skewed.round(1)):
        ordered = np.sort(resampled)
        for zero in [
            *ordered[:60],
            *ordered[-60:],
            *(ordered[:60] + 1e-9),
            *(ordered[-60:] - 1e-9),
        ]:
            gain = Estimate(resampled.mean() - zero, resampled - zero)
            low, high = gain.interval
            verdicts.add((gain.p < 0.05, stated_p(gain.p)[2:] < "0.050", not low <= 0 <= high))
    assert verdicts == {(True, True, True), (False, False, False)}
    assert Estimate(0, np.zeros(1000)).p == 1


def test_seeds_add_their_standard_error():
    levels = np.array([10.0, 11.0, 15.0])
    found = mean_of(*np.repeat(levels[:, None], 50, axis=1))
    assert found.value == 12
    assert found.resampled.std() == pytest.approx(stats.sem(levels), rel=0.08)


def test_pooled_bleu_agrees_with_sacrebleu():
    rng = np.random.default_rng(0)
    references = rng.integers(50, size=(300, 12))

    def system(errors):
        written = np.where(rng.random(references.shape) < errors, 99, references)
        return [
            [" ".join(map(str, x)) for x in pair] for pair in zip(written, references, strict=True)
        ]

    good, bad = system(0.2), system(0.3)
    ours, theirs = bleu_estimates([good])["bleu"], bleu_report(good)
    assert ours.value == pytest.approx(theirs.score)
    assert np.ptp(ours.interval) / 2 == pytest.approx(theirs.margin, rel=0.15)
    gain = ours.minus(bleu_estimates([bad])["bleu"])
    assert paired_bleu(good, bad) == pytest.approx((gain.value, gain.p))
    assert paired_bleu(good, good) == (0, 1)
