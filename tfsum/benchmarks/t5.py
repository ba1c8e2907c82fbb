"""Fine-tunes a Hugging Face T5 for some minutes, and summarizes test sets for `tfsum.report`."""

import dataclasses
import itertools
import random
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import say
from tfrecords_tools.base.files import text_output
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, listed_paths, required, setting
from tfrecords_tools.corpus.lines import read_aligned
from tfsum.settings.held_out import read_test_sets

_PREFIX = "summarize: "
_BATCH, _DECODED_BATCH, _SORTED_BATCHES, _WARMUP = 32, 32, 50, 30
_MOST_TOKENS = 48
_SPACED_TOKEN = 4.0  # About the bytes of a token, to fill a budget by.


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """The run."""

    train_source: Path = required("training texts, one a line")
    train_target: Path = required("their summaries")
    train_minutes: float = required("how long to fine-tune")
    test_sets: str = required("their flagfiles, with commas")
    output_dir: Path = required("a folder to name among report's --runs")
    model: str = setting("google-t5/t5-small", "a name on the hub, or a folder")
    peak_learning_rate: float = setting(1e-3, "it falls linearly to 0", above=0)


def _batches(pairs: list[tuple[str, ...]]) -> Iterator[list[tuple[str, ...]]]:
    """Of similar lengths, in random order, without end."""
    rng, window = random.Random(1), _BATCH * _SORTED_BATCHES
    while True:
        rng.shuffle(pairs)
        for start in range(0, len(pairs), window):
            part = sorted(pairs[start : start + window], key=lambda pair: len(pair[0]))
            batches = [part[at : at + _BATCH] for at in range(0, len(part), _BATCH)]
            yield from rng.sample(batches, len(batches))


def _encoded(tokenizer: Any, sources: Sequence[str], **more: Any) -> Any:
    texts = [_PREFIX + source for source in sources]
    return tokenizer(texts, padding=True, truncation=True, return_tensors="pt", **more)


def _train(model: Any, tokenizer: Any, options: _Options) -> None:
    import torch

    pairs = list(read_aligned([options.train_source, options.train_target]))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    model.train()
    began = time.monotonic()
    for step, batch in enumerate(_batches(pairs), 1):
        done = (time.monotonic() - began) / (60 * options.train_minutes)
        if done >= 1:
            break
        rate = options.peak_learning_rate * min(step / _WARMUP, 1) * (1 - done)
        optimizer.param_groups[0]["lr"] = rate
        sources, targets = map(list, zip(*batch, strict=True))
        inputs = _encoded(tokenizer, sources, text_target=targets)
        inputs["labels"][inputs["labels"] == tokenizer.pad_token_id] = -100
        model(**inputs).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
    epochs = (step - 1) * _BATCH / len(pairs)
    say(f"{model.num_parameters():,} weights, {step - 1:,} steps, {epochs:.2f} epochs")


def _summaries(model: Any, tokenizer: Any, sources: list[str], budget_bytes: int) -> list[str]:
    """At beam 4. Under a budget a summary must run on to about that size, and is cut there."""
    order = sorted(range(len(sources)), key=lambda row: len(sources[row]))
    found = []
    for start in range(0, len(order), _DECODED_BATCH):
        ids = model.generate(
            **_encoded(tokenizer, [sources[row] for row in order[start : start + _DECODED_BATCH]]),
            num_beams=4,
            no_repeat_ngram_size=3,
            min_new_tokens=round(budget_bytes / _SPACED_TOKEN),
            max_new_tokens=_MOST_TOKENS,
            suppress_tokens=[tokenizer.unk_token_id],
        )
        found.append(tokenizer.batch_decode(ids, skip_special_tokens=True))
    texts = (text for _, text in sorted(zip(order, itertools.chain(*found), strict=True)))
    return [text.encode()[: budget_bytes or None].decode(errors="ignore") for text in texts]


def main(argv: Sequence[str]) -> None:
    options = Flags(argv, "tfsum.benchmarks.t5", __doc__, [_Options]).settings(_Options)
    test_sets = read_test_sets(listed_paths(options.test_sets))

    import transformers

    transformers.set_seed(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(options.model, use_safetensors=True)
    _train(model, tokenizer, options)
    for test_set in test_sets:
        sources, began = [row[0] for row in test_set.rows], time.monotonic()
        found = _summaries(model, tokenizer, sources, test_set.flags.get("budget_bytes", 0))
        say(f"{test_set.name}: {len(found) / (time.monotonic() - began):.1f} sentences/s")
        with text_output(test_set.output(options.output_dir)) as file:
            print(*found, sep="\n", file=file)


if __name__ == "__main__":
    command.run(main)
