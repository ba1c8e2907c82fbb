"""Chooses the words that tell a pretrained model its task, by the targets' cross-entropy."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfrecords_tools.base.errors import say
from tfrecords_tools.features.pieces import PieceVocabulary
from tfsum.models.families import FAMILIES
from tfsum.models.interface import Batch
from tfsum.models.pretrained import prompted
from tfsum.training.consensus import Consensus
from tfsum.training.loss import summed_cross_entropy

# Every prompt is tried on the same pairs, so a few show which is best.
_MOST_PAIRS, _PAIRS_AT_ONCE = 64, 8


def choose_prompt(
    model: Any,
    pieces: PieceVocabulary,
    valid: tf.data.Dataset,
    seconds: float,
    consensus: Consensus,
) -> None:
    """Gives the model the prompt of its family under which `valid`'s targets are likeliest.

    It tries fewer pairs if they would take over `seconds`. All workers take the chief's choice.
    """
    prompts = FAMILIES[model.settings.model].prompts
    candidates = [prompted(model.settings, prompt, pieces) for prompt in prompts]
    sums, pairs, began = np.zeros((len(prompts), 2)), 0, time.monotonic()
    for batch in _in_parts(valid):
        for row, candidate in enumerate(candidates):
            model.settings = candidate
            sums[row] += summed_cross_entropy(model, batch)
        pairs += len(batch["source"])
        spent = time.monotonic() - began
        if pairs >= _MOST_PAIRS or spent * (1 + len(batch["source"]) / pairs) > seconds:
            break
    losses = consensus.of_all(*sums[:, 0] / sums[:, 1])[0]
    best = int(np.argmin(losses))
    model.settings = candidates[best]
    say(f"The cross-entropy of {pairs} validation targets under each prompt:")
    for row, prompt in enumerate(prompts):
        say(f"  {losses[row]:.3f}  {prompt}{' (chosen)' * (row == best)}")


def _in_parts(batches: Iterable[Batch]) -> Iterator[Batch]:
    for batch in batches:
        for at in range(0, len(batch["source"]), _PAIRS_AT_ONCE):
            yield {name: values[at : at + _PAIRS_AT_ONCE] for name, values in batch.items()}
