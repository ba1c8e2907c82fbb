"""What a model has learned on validation data about when to trust itself."""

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
    """Confidence is the ROUGE-L, from 0 to 1, to expect of a summary.

    Attributes:
        intercept: It and `slope` give a line, from the geometric mean of a summary's token
            probabilities to its confidence.
        least_words: A source with fewer words is unlike the validation sources.
    """

    intercept: float
    slope: float
    least_words: int

    @classmethod
    def fit(
        cls, probabilities: Sequence[float], scores: Sequence[float], source_words: Sequence[int]
    ) -> "Calibration | None":
        """Fits the line by least squares, but never a falling one. A few pairs give none."""
        if len(scores) < _FEWEST_PAIRS:
            return None
        (variance, covariance), _ = np.cov(probabilities, scores)
        slope = max(covariance, 0) / max(variance, 1e-9)
        intercept = np.mean(scores) - slope * np.mean(probabilities)
        return cls(float(intercept), float(slope), int(np.percentile(source_words, 5) / 2))

    def confidence(self, probability: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value(self.intercept + self.slope * probability, 0, 1)

    def write(self, model_dir: Path) -> None:
        write_json(model_dir / CALIBRATION, self._asdict())

    @classmethod
    def read(cls, model_dir: Path) -> "Calibration | None":
        if not (path := model_dir / CALIBRATION).exists():
            return None
        with reading(path):
            return cls(**json.loads(path.read_bytes()))
