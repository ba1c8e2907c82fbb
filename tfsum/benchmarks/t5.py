"""`transformers`' T5 as a rival. Its process imports no TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfsum.benchmarks.peers import longest_output, set_up_torch
from tfsum.benchmarks.timing import Turn, Work
from tfsum.benchmarks.updates import Rounds, training_turn
from tfsum.settings.decoding import Decoding

_IGNORED = -100  # The label of padding.
_EOS = 1


def updates(config: dict[str, Any], folder: str | None, rate: float, rounds: Rounds) -> Turn:
    """Returns a turn of complete T5 updates with fused AdamW.

    Args:
        config: The content of a `config.json`.
        folder: The folder of the weights, or None for random weights.
        rate: The learning rate.
        rounds: The batches of each round.
    """
    import torch
    import transformers

    set_up_torch()
    transformers.logging.disable_progress_bar()
    kind, shape = transformers.T5ForConditionalGeneration, transformers.T5Config(**config)
    model = kind.from_pretrained(folder, config=shape) if folder else kind(shape)
    if not config["tie_word_embeddings"] and model.lm_head.weight is model.shared.weight:
        # transformers 5 ties the tables of every new T5.
        model.lm_head.weight = torch.nn.Parameter(model.shared.weight.detach() / shape.d_model**0.5)
    model.train()
    adam = torch.optim.AdamW(model.parameters(), rate, weight_decay=0, fused=True)

    def update(batch: Mapping[str, np.ndarray]) -> float:
        source, target = (torch.tensor(batch[side]).long() for side in ("source", "target"))
        labels = target.masked_fill(target == 0, _IGNORED)
        loss = model(source, source != 0, labels=labels, use_cache=False).loss
        loss.backward()
        adam.step()
        adam.zero_grad()
        return loss.item()

    return training_turn(update, rounds)


def decoding(folder: str, search: Decoding, rounds: Sequence[Sequence[np.ndarray]]) -> Turn:
    """Returns a turn of `transformers`' float32 beam search, which stops once a beam has ended."""
    import torch
    import transformers

    set_up_torch()
    transformers.logging.disable_progress_bar()
    model = transformers.T5ForConditionalGeneration.from_pretrained(folder).eval()

    @torch.inference_mode()
    def decode(batch: np.ndarray) -> np.ndarray:
        source = torch.tensor(batch).long()
        found = model.generate(
            source,
            attention_mask=source != 0,
            num_beams=search.beam_size,
            length_penalty=search.length_penalty,
            early_stopping=True,
            min_new_tokens=search.min_length,
            max_new_tokens=longest_output(search, batch.shape[1]),
        )
        return found[:, 1:].numpy()

    def turn(number: int) -> Work:
        rows = [row.tolist() for batch in rounds[number] for row in decode(batch)]
        return Work(len(rows), [row[: [*row, _EOS].index(_EOS) + 1] for row in rows])

    return turn
