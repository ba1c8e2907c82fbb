"""`transformers` and CTranslate2 as rivals in decoding. Their processes import no TensorFlow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tfrecords_tools.base.processor import cores
from tfsum.benchmarks.timing import ON_CPU, Setup, Turn, Work
from tfsum.benchmarks.torch_training import keep_freed_memory, set_up_torch, torch_device

Decoding: TypeAlias = Any  # Or its fields in a namespace, for a Python that lacks tf-models.


def _longest_output(search: Decoding, source_length: int) -> int:
    """Returns the most ids that tfsum's search would write, including EOS."""
    if search.max_length:
        return search.max_length + 1
    from tfsum.settings.decoding import EXTRA_LENGTH

    return source_length + EXTRA_LENGTH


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

    keep_freed_memory()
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


def transformers_decoding(
    folder: str | dict[str, Any],
    search: Decoding,
    rounds: Sequence[Sequence[np.ndarray]],
    setup: Setup = ON_CPU,
) -> Turn:
    """Returns a turn of `transformers`' beam search, which stops once a beam has ended.

    In place of a `folder`, the content of a `config.json` gives a model with random weights.
    """
    import torch
    import transformers

    set_up_torch()
    transformers.logging.disable_progress_bar()
    kind, device = transformers.AutoModelForSeq2SeqLM, torch_device(setup)
    if isinstance(folder, str):
        model = kind.from_pretrained(folder)
    else:
        model = kind.from_config(transformers.AutoConfig.for_model(**folder))
    model.to(device, getattr(torch, setup.dtype)).eval()
    eos = model.config.eos_token_id

    @torch.inference_mode()
    def decode(batch: np.ndarray) -> np.ndarray:
        source = torch.tensor(batch, device=device).long()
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
        return found[:, 1:].cpu().numpy()

    def turn(number: int) -> Work:
        rows = [row.tolist() for batch in rounds[number] for row in decode(batch)]
        return Work(len(rows), [row[: [*row, eos].index(eos) + 1] for row in rows])

    return turn
