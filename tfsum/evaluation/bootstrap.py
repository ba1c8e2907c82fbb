"""Bootstrap confidence intervals, and paired tests (Koehn, 2004)."""

import zlib
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000
_TAIL = RESAMPLES // 40  # 2.5% of the resamples lie at or beyond each end of an interval.


class Estimate(NamedTuple):
    """A score, and its value on each resample. All systems get the same resamples of the lines."""

    value: float
    resampled: np.ndarray

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        low, high = np.sort(self.resampled)[[_TAIL - 1, -_TAIL]]
        return float(low), float(high)

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    @property
    def p(self) -> float:
        """The two-sided p-value of a difference: twice the share of resamples beyond 0.

        It is below 0.05 exactly when `interval` leaves out 0.
        """
        beyond = min((self.resampled <= 0).sum(), (self.resampled >= 0).sum())
        return min(float(2 * beyond + 1) / (RESAMPLES + 1), 1.0)


def stated_p(p: float) -> str:
    """Formats a p-value as `= 0.042`, or as `< 0.001` for the lowest that resampling can show."""
    return f"< {1 / RESAMPLES:.3f}" if p < 1 / RESAMPLES else f"= {p:.3f}"


def is_gain(differences: np.ndarray) -> bool:
    """Returns whether paired differences have a mean above 0, by a one-sided test at 5%.

    The test flips their signs at random. Unlike resampling, that holds for however few there are.
    """
    signs = np.random.default_rng(0).choice([-1, 1], (RESAMPLES, len(differences)))
    return bool(np.mean((signs < 0) @ differences <= 0) < 0.05)


def estimate(
    statistics: np.ndarray, scores: Callable[[np.ndarray], Mapping[str, float]]
) -> dict[str, Estimate]:
    """Returns a system's mean scores over its runs, resampling both the lines and the runs.

    Args:
        statistics: [runs, lines, k]: k statistics for each line of each run's output.
        scores: Maps a run's mean statistics, [k], to its scores by name.
    """
    runs, lines, _ = statistics.shape
    of_lines = np.random.default_rng(0)
    # Runs are not paired between systems, so each system draws them with a seed of its own.
    of_runs = np.random.default_rng(zlib.crc32(statistics.tobytes()))
    whole = [scores(means) for means in statistics.mean(axis=1)]
    resampled = []
    for _ in range(RESAMPLES):
        weights = np.bincount(of_lines.integers(lines, size=lines), minlength=lines) / lines
        each = np.array([list(scores(means).values()) for means in weights @ statistics])
        luck = each[of_runs.integers(runs, size=runs)].mean(axis=0) - each.mean(axis=0)
        # Resampling few runs understates their variance, by (runs - 1) / runs.
        resampled.append(each.mean(axis=0) + luck * (runs / max(runs - 1, 1)) ** 0.5)
    return {
        name: Estimate(float(np.mean([run[name] for run in whole])), column)
        for name, column in zip(whole[0], np.transpose(resampled), strict=True)
    }
