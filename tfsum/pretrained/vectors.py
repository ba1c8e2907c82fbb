"""Vectors for a vocabulary, and how they become the first rows of a table."""

from typing import NamedTuple

import numpy as np


class Vectors(NamedTuple):
    """Of V tokens.

    Attributes:
        values: float32 [V, width].
        parts: [V]: of how many pretrained vectors each is the mean. 0 is a token without one.
    """

    values: np.ndarray
    parts: np.ndarray

    def coverage(self, counts: np.ndarray) -> str:
        """`counts` is how often each token occurs in training text."""
        kinds = {
            "found whole": self.parts == 1,
            "in pieces": self.parts > 1,
            "missing": self.parts == 0,
        }
        return ", ".join(
            f"{mask.sum():,} {kind} ({counts[mask].sum() / counts.sum():.1%} of the text)"
            for kind, mask in kinds.items()
            if kind != "in pieces" or mask.any()
        )

    def fitted(self, table: np.ndarray, scale: float) -> np.ndarray:
        """`table` with these vectors in it, at a standard deviation of `scale`.

        They are centred, and turned to their principal axes, of which as many are kept as fit. The
        rows of missing tokens, and any columns left over, stay as they are.
        """
        found = self.parts > 0
        centred = self.values[found] - self.values[found].mean(axis=0)
        _, axes = np.linalg.eigh(centred.T.astype(np.float64) @ centred)
        turned = centred @ axes[:, ::-1][:, : table.shape[1]]
        turned /= np.maximum(np.sqrt(np.mean(turned**2, axis=1, keepdims=True)), 1e-12)
        result = table.copy()
        result[found, : turned.shape[1]] = turned * scale
        return result
