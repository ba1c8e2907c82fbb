"""PyTorch, `transformers` and CTranslate2 as rivals. Their processes import no TensorFlow."""

import ctypes
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfrecords_tools.base.processor import cores
from tfsum.benchmarks.timing import Rounds, Turn, Work, training_turn
from tfsum.settings.decoding import EXTRA_LENGTH, Decoding
from tfsum.settings.model import ModelSettings, plain_layers
from tfsum.settings.training import Training

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_IGNORED = -100  # The label of padding in `transformers`.


def _keep_freed_memory() -> None:
    """Makes malloc keep freed memory for reuse, as TensorFlow does under oneDNN.

    Otherwise each large array takes fresh pages from Linux.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def _set_up_torch() -> None:
    """Gives PyTorch every core, and spares it page faults and denormal numbers."""
    import torch

    _keep_freed_memory()
    torch.set_num_threads(cores())
    torch.set_flush_denormal(True)


def torch_updates(
    settings: ModelSettings, training: Training, vocab_size: int, rounds: Rounds
) -> Turn:
    """Returns a turn of updates to a `torch.nn.Transformer`.

    It has the same dropout as tfsum's model, uses fused Adam, and computes no logits for padding.
    """
    import warnings

    import torch
    from torch import nn

    _set_up_torch()
    width = settings.hidden_size
    with warnings.catch_warnings(action="ignore"):  # It warns that pre-norm can't nest tensors.
        stacks = nn.Transformer(
            width,
            settings.num_heads,
            settings.encoder_layers,
            settings.decoder_layers,
            settings.filter_size,
            settings.dropout,
            batch_first=True,
            norm_first=True,
        )
    for name, module in stacks.named_modules():
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = settings.attention_dropout
        elif isinstance(module, nn.Dropout) and name.endswith(".dropout"):
            module.p = settings.relu_dropout
    table = nn.Parameter(torch.randn(vocab_size, width) * width**-0.5)
    angles = torch.arange(1024)[:, None] * torch.logspace(0, -4, width // 2)
    positions = torch.cat([angles.sin(), angles.cos()], dim=1)
    betas = training.adam_beta1, training.adam_beta2
    adam = torch.optim.Adam([table, *stacks.parameters()], 1e-4, betas, fused=True)

    def embed(ids: torch.Tensor) -> torch.Tensor:
        x = nn.functional.embedding(ids, table) * width**0.5 + positions[: ids.shape[1]]
        return nn.functional.dropout(x, settings.dropout)

    def update(batch: Mapping[str, np.ndarray]) -> float:
        source, target = (torch.tensor(batch[side]).long() for side in ("source", "target"))
        hidden = stacks(
            embed(source),
            embed(nn.functional.pad(target, (1, -1))),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1]),
            tgt_is_causal=True,
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
        )
        logits = nn.functional.linear(hidden[target != 0], table)
        loss = nn.functional.cross_entropy(
            logits, target[target != 0], label_smoothing=training.label_smoothing
        )
        adam.zero_grad()
        loss.backward()
        adam.step()
        return loss.item()

    return training_turn(update, rounds)


def _longest_output(search: Decoding, source_length: int) -> int:
    """Returns the most ids that tfsum's search would write, including EOS."""
    return search.max_length + 1 if search.max_length else source_length + EXTRA_LENGTH


def ct2_decoding(
    folder: Path,
    search: Decoding,
    use_vmap: bool,
    rounds: Sequence[Sequence[np.ndarray]],
    precision: str = "float32",
) -> Turn:
    """Returns a turn of CTranslate2's beam search, which decodes one batch on each core.

    The model's tokens must be spelled as their ids, as `write_for_ct2` writes them.
    """
    import ctranslate2

    _keep_freed_memory()
    translator = ctranslate2.Translator(
        str(folder), compute_type=precision, inter_threads=cores(), intra_threads=1
    )
    # CTranslate2 adds EOS by itself, so each source's own is dropped.
    sources = [
        [[list(map(str, np.trim_zeros(row, "b")[:-1])) for row in batch] for batch in batches]
        for batches in rounds
    ]

    def turn(number: int) -> Work:
        started = [
            translator.translate_batch(
                batch,
                asynchronous=True,
                beam_size=search.beam_size,
                length_penalty=search.length_penalty,
                min_decoding_length=search.min_length,
                max_decoding_length=_longest_output(search, max(map(len, batch))),
                return_end_token=True,
                use_vmap=use_vmap,
            )
            for batch in sources[number]
        ]
        found = [each.result().hypotheses[0] for batch in started for each in batch]
        return Work(len(found), found)

    return turn


def t5_updates(
    config: dict[str, Any], folder: str | None, rate: float, rank: int, rounds: Rounds
) -> Turn:
    """Returns a turn of complete T5 updates with fused AdamW.

    Args:
        config: The content of a `config.json`.
        folder: The folder of the weights, or None for random weights.
        rate: The learning rate.
        rank: The rank of `peft`'s adapters, or 0 to train all weights.
        rounds: The batches of each round.
    """
    import torch
    import transformers

    _set_up_torch()
    transformers.logging.disable_progress_bar()
    kind, shape = transformers.T5ForConditionalGeneration, transformers.T5Config(**config)
    model = kind.from_pretrained(folder, config=shape) if folder else kind(shape)
    if not config["tie_word_embeddings"] and model.lm_head.weight is model.shared.weight:
        # transformers 5 ties the tables of every new T5.
        model.lm_head.weight = torch.nn.Parameter(model.shared.weight.detach() / shape.d_model**0.5)
    if rank:
        import peft

        upper = "|".join(map(str, range(plain_layers(shape.num_layers), shape.num_layers)))
        same = rf"(encoder\.block\.({upper})|decoder)\..*\.([qkvo]|w[io]\w*)"
        adapters = peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=same)
        model = peft.get_peft_model(model, adapters)
    model.train()
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    adam = torch.optim.AdamW(trained, rate, weight_decay=0, fused=True)

    def update(batch: Mapping[str, np.ndarray]) -> float:
        source, target = (torch.tensor(batch[side]).long() for side in ("source", "target"))
        labels = target.masked_fill(target == 0, _IGNORED)
        loss = model(source, source != 0, labels=labels, use_cache=False).loss
        loss.backward()
        adam.step()
        adam.zero_grad()
        return loss.item()

    return training_turn(update, rounds)


def transformers_decoding(
    folder: str, search: Decoding, rounds: Sequence[Sequence[np.ndarray]]
) -> Turn:
    """Returns a turn of `transformers`' float32 beam search, which stops once a beam has ended."""
    import torch
    import transformers

    _set_up_torch()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
    eos = model.config.eos_token_id

    @torch.inference_mode()
    def decode(batch: np.ndarray) -> np.ndarray:
        source = torch.tensor(batch).long()
        found = model.generate(
            source,
            attention_mask=source != 0,
            num_beams=search.beam_size,
            length_penalty=search.length_penalty,
            early_stopping=True,
            no_repeat_ngram_size=search.block_ngrams,
            min_new_tokens=search.min_length,
            max_new_tokens=_longest_output(search, batch.shape[1]),
        )
        return found[:, 1:].numpy()

    def turn(number: int) -> Work:
        rows = [row.tolist() for batch in rounds[number] for row in decode(batch)]
        return Work(len(rows), [row[: [*row, eos].index(eos) + 1] for row in rows])

    return turn
