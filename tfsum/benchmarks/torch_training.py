"""Training in PyTorch and `transformers`, as rivals.

They may run in another Python, so this imports nothing that needs TensorFlow's packages, and takes
tfsum's settings as plain namespaces.
"""

import ctypes
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfrecords_tools.base.processor import cores
from tfsum.benchmarks.timing import Rounds, Setup, Turn, training_turn

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_IGNORED = -100  # The label of padding in `transformers`.


def keep_freed_memory() -> None:
    """Makes malloc keep freed memory for reuse, as TensorFlow does under oneDNN.

    Otherwise each large array takes fresh pages from Linux.
    """
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_MAX, 0)
    mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def set_up_torch() -> None:
    """Gives PyTorch every core, and spares it page faults and denormal numbers."""
    import torch

    keep_freed_memory()
    torch.set_num_threads(cores())
    torch.set_flush_denormal(True)


def torch_device(setup: Setup) -> str:
    return "cuda" if setup.device == "gpu" else "cpu"


def _updates(
    loss_of: Callable[..., Any], weights: Iterable[Any], rate: float, rounds: Rounds, setup: Setup
) -> Turn:
    """Returns a turn of fused Adam on `loss_of(source, target, places of the real targets)`."""
    import torch

    device, dtype = torch_device(setup), getattr(torch, setup.dtype)
    adam = torch.optim.Adam(
        [weight for weight in weights if weight.requires_grad], rate, fused=True
    )
    scaler = torch.amp.GradScaler(device, enabled=dtype == torch.float16)
    if setup.compiles:  # This mode replays CUDA graphs.
        loss_of = torch.compile(loss_of, mode="reduce-overhead")

    def placed(batch: Mapping[str, np.ndarray]) -> list[Any]:
        arrays = batch["source"], batch["target"], np.flatnonzero(batch["target"])
        return [torch.tensor(ids, device=device).long() for ids in arrays]

    def update(batch: list[Any]) -> Any:
        if setup.compiles:
            torch.compiler.cudagraph_mark_step_begin()
        with torch.autocast(device, dtype, enabled=dtype != torch.float32):
            loss = loss_of(*batch)
        scaler.scale(loss).backward()
        scaler.step(adam)
        scaler.update()
        adam.zero_grad()
        return loss.detach().clone()

    return training_turn(update, rounds, placed)


def transformer_updates(
    settings: SimpleNamespace, smoothing: float, vocab_size: int, rounds: Rounds, setup: Setup
) -> Turn:
    """Returns a turn of updates to a `torch.nn.Transformer`.

    It has the same dropout as tfsum's model, and computes no logits for padding.
    """
    import warnings

    import torch
    from torch import nn

    set_up_torch()
    width, device = settings.hidden_size, torch_device(setup)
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
            device=device,
        )
    for name, module in stacks.named_modules():
        if isinstance(module, nn.MultiheadAttention):
            module.dropout = settings.attention_dropout
        elif isinstance(module, nn.Dropout) and name.endswith(".dropout"):
            module.p = settings.relu_dropout
    table = nn.Parameter(torch.randn(vocab_size, width, device=device) * width**-0.5)
    angles = torch.arange(1024)[:, None] * torch.logspace(0, -4, width // 2)
    positions = torch.cat([angles.sin(), angles.cos()], dim=1).to(device)

    def embed(ids: torch.Tensor) -> torch.Tensor:
        x = nn.functional.embedding(ids, table) * width**0.5 + positions[: ids.shape[1]]
        return nn.functional.dropout(x, settings.dropout)

    def loss_of(source: torch.Tensor, target: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
        hidden = stacks(
            embed(source),
            embed(nn.functional.pad(target, (1, -1))),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(target.shape[1], device),
            tgt_is_causal=True,
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
        )
        logits = nn.functional.linear(hidden.flatten(0, 1)[real], table)
        labels = target.flatten()[real]
        return nn.functional.cross_entropy(logits, labels, label_smoothing=smoothing)

    return _updates(loss_of, [table, *stacks.parameters()], 1e-4, rounds, setup)


def t5_updates(
    config: dict[str, Any],
    folder: str | None,
    rate: float,
    adapters: dict[str, Any],
    rounds: Rounds,
    setup: Setup,
) -> Turn:
    """Returns a turn of updates to a T5.

    Args:
        config: The content of a `config.json`.
        folder: The folder of the weights, or None for random weights.
        rate: The learning rate.
        adapters: The arguments of `peft`'s `LoraConfig`, or none to train all weights.
        rounds: The batches of each round.
        setup: How to compute.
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
    if adapters:
        import peft

        model = peft.get_peft_model(model, peft.LoraConfig(**adapters))
    model.to(torch_device(setup)).train()

    def loss_of(source: torch.Tensor, target: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        labels = target.masked_fill(target == 0, _IGNORED)
        return model(source, source != 0, labels=labels, use_cache=False).loss

    return _updates(loss_of, model.parameters(), rate, rounds, setup)
