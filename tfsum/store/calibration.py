"""The confidence estimate of a model, which is fitted on validation data."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.files import reading, write_json

CALIBRATION = "calibration.json"
_FEWEST_PAIRS = 20


class Calibration(NamedTuple):
    """Predicts a summary's confidence, which is the ROUGE-L to expect of it, from 0 to 1.

    Confidence is a linear function of two features, and neither slope is negative.

    Attributes:
        probability_slope: The slope for the geometric mean of the summary's token probabilities.
        opening_slope: The slope for the share of the source's first words that the summary has.
        least_words: A source with fewer words than this is unlike the validation sources.
    """

    intercept: float
    probability_slope: float
    opening_slope: float
    least_words: int

    @classmethod
    def fit(
        cls,
        probabilities: Sequence[float],
        openings: Sequence[float],
        scores: Sequence[float],
        source_words: Sequence[int],
    ) -> "Calibration | None":
        """Fits by non-negative least squares, or returns None if there are too few pairs."""
        from scipy.optimize import nnls  # It is slow to import, and only training needs it.

        if len(scores) < _FEWEST_PAIRS:
            return None
        signs = np.transpose([probabilities, openings])
        slopes, _ = nnls(signs - signs.mean(axis=0), np.subtract(scores, np.mean(scores)))
        intercept = np.mean(scores) - signs.mean(axis=0) @ slopes
        least_words = int(np.percentile(source_words, 5) / 2)
        return cls(float(intercept), float(slopes[0]), float(slopes[1]), least_words)

    def confidence(self, probability: tf.Tensor, opening: tf.Tensor) -> tf.Tensor:
        rise = self.probability_slope * probability + self.opening_slope * opening
        return tf.clip_by_value(self.intercept + rise, 0, 1)

    def write(self, model_dir: Path) -> None:
        write_json(model_dir / CALIBRATION, self._asdict())

    @classmethod
    def read(cls, model_dir: Path) -> "Calibration | None":
        if not (path := model_dir / CALIBRATION).exists():
            return None
        with reading(path):
            return cls(**json.loads(path.read_bytes()))
