"""Low-rank adapters (LoRA; Hu et al., 2022), which fine-tune a model whose weights are frozen."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfsum.layers.projection import Projection

# How many times as large A starts as it does in `peft`. Each update of B then moves the model that
# much further, which a run of only a hundred steps needs.
_GAIN = 8


class Adapters(keras.layers.Layer):
    """Makes each projection compute x·W + x·A·B in place of x·W. A and B are the new weights.

    B starts at zero, so the model starts unchanged. The product is not scaled, as in `peft` with
    `lora_alpha` equal to the rank.

    Args:
        projections: The projections to adapt, by the names of their kernels.
        rank: The number of columns in A, and of rows in B.

    Attributes:
        factors: A and B for each kernel, by its name.
    """

    def __init__(self, projections: Mapping[str, Projection], rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._projections = list(projections.values())
        factors = {}
        for name, projection in projections.items():
            inputs = projection.inputs or 0
            outputs, limit = math.prod(projection.weight.shape) // inputs, _GAIN / inputs**0.5
            projection.adapter = factors[name] = (
                self._factor((inputs, rank), keras.initializers.RandomUniform(-limit, limit)),
                self._factor((rank, outputs), "zeros"),
            )
        self.factors = factors
        self.built = True

    def _factor(self, shape: tuple[int, int], initializer: Any) -> keras.Variable:
        return self.add_weight(shape, initializer, autocast=False)

    def merge(self) -> None:
        """Adds each A·B to its kernel, after which the projections no longer use the adapters."""
        for projection in self._projections:
            (down, up), kernel = projection.adapter, projection.weight
            if not projection.int8:  # A kernel is quantized with its adapter in it.
                kernel.assign_add(tf.reshape(tf.matmul(down.value, up.value), kernel.shape))
            projection.adapter, projection.merged = (), (down, up)
