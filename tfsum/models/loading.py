"""Builds a model whose weights come from files, in the form in which it is to run."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from tfsum.models import int8_cache
from tfsum.models.catalogue import build_model
from tfsum.models.quantizing import arrays_of, in_16_bits, quantize, take_arrays
from tfsum.models.transformer import Transformer
from tfsum.models.weights import named_weights
from tfsum.settings.model import ModelSettings


@dataclasses.dataclass(frozen=True)
class Loader:
    """Loads models for use.

    Attributes:
        int8: Whether to quantize them. That is done once, and kept in the user's cache.
        compiles: Whether they decode in XLA.
        precision: Their Keras policy.
        merges: Whether to fold any adapters into their kernels.
    """

    int8: bool = False
    compiles: bool = False
    precision: str = "float32"
    merges: bool = True

    def __call__(
        self,
        settings: ModelSettings,
        sizes: Mapping[str, int],
        fill: Callable[[Transformer], None],
        identity: Callable[[], Any],
    ) -> Transformer:
        """Returns a model that `fill` has given all its weights, which `identity` tells apart."""
        model = build_model(settings, sizes, self.precision, loaded=lambda x: x.weights)
        weights = named_weights(model)
        key = self.int8 and [identity(), {name: [*x.shape] for name, x in weights.items()}]
        arrays = int8_cache.read(key) if self.int8 else {}
        if is_cached := bool(arrays):
            take_arrays(model, weights, arrays)
        else:
            fill(model)
        if self.merges:
            model.merge_adapters()
        if self.int8 and not is_cached:
            quantize(model)
            int8_cache.write(key, arrays_of(model, weights))
        if self.precision != "float32":
            in_16_bits(model)
        model.decodes_compiled = self.compiles
        return model


PLAIN = Loader()
