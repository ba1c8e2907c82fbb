"""Pretrained vectors for a vocabulary, and how they initialize an embedding table."""

from typing import NamedTuple

import numpy as np


class Vectors(NamedTuple):
    """Pretrained vectors for a vocabulary of V tokens.

    Attributes:
        values: float32 [V, width]: each token's vector.
        parts: [V]: how many pretrained vectors were averaged for each token. 0 means that the token
            has no vector.
    """

    values: np.ndarray
    parts: np.ndarray

    def coverage(self, counts: np.ndarray) -> str:
        """Describes how many tokens have a vector, and what share of the text they make up.

        `counts` has how often each token occurs in the training text.
        """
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
        """Returns a copy of `table` with these vectors in it, at a standard deviation of `scale`.

        The vectors are centred and rotated onto their principal axes, and as many axes are kept as
        the table has columns. The rows of missing tokens, and any columns left over, stay as they
        are.
        """
        found = self.parts > 0
        centred = self.values[found] - self.values[found].mean(axis=0)
        _, axes = np.linalg.eigh(centred.T.astype(np.float64) @ centred)
        turned = centred @ axes[:, ::-1][:, : table.shape[1]]
        turned /= np.maximum(np.sqrt(np.mean(turned**2, axis=1, keepdims=True)), 1e-12)
        result = table.copy()
        result[found, : turned.shape[1]] = turned * scale
        return result
