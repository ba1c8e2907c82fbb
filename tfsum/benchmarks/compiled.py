"""The suites as a GPU runs them: compiled, in 16 bits, and on batches of one shape.

Every side has its batches on the device before it is timed, and waits for it only at a turn's end.
No comparison has more than five processes, so that they fit on one card.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tfrecords_tools.base.command import quiet_tensorflow
from tfrecords_tools.base.hub import CONFIG
from tfsum.benchmarks import decoding, finetuning, peers, tf_models, training, workload
from tfsum.benchmarks.timing import (
    Comparison,
    InPython,
    Rival,
    Rounds,
    Setup,
    Speed,
    Turn,
    Work,
    in_rounds,
    time_in_turns,
)
from tfsum.models.bart.settings import BartSettings
from tfsum.models.catalogue import build_model
from tfsum.models.families import FAMILIES
from tfsum.models.quantizing import in_16_bits
from tfsum.models.t5.settings import T5Settings
from tfsum.settings.configs import Size
from tfsum.settings.decoding import Decoding
from tfsum.settings.pretrained import PretrainedSettings

BATCH_TOKENS, T5_PAIRS, TURN_BATCHES = (2048, 16_384), (12, 128), 40
FLAN_T5_BASE = T5Settings(
    pretrained=finetuning.FLAN_T5_BASE,
    table_rows=32_128,
    hidden_size=768,
    filter_size=2048,
    num_heads=12,
    key_size=64,
    encoder_layers=12,
    decoder_layers=12,
    gated=True,
    tied=False,
)
BART_LARGE = BartSettings(
    pretrained="facebook/bart-large-cnn",
    table_rows=50_264,
    hidden_size=1024,
    filter_size=4096,
    num_heads=16,
    encoder_layers=12,
    decoder_layers=12,
    positions=1024,
    scaled=False,
    forces_first=True,
)
# A suite's model, the tokens of a source and of a summary, and the sizes of its batches.
DECODED = {
    "decode_t5": (FLAN_T5_BASE, 96, 18, (1, 32, 256)),
    "decode_bart": (BART_LARGE, 500, 60, (1, 32)),
}
_DECODED_BATCHES = 4
# The lengths in one of tf-models' buckets of Gigaword, and those of news briefs, with EOS.
_SOURCES, _TARGETS = range(28, 33), range(5, 17)
_BRIEFS, _HEADLINES = range(96, 97), range(12, 25)


def _rounds(
    vocab_size: int, pairs: int, rounds: int, lengths: Sequence[range] = (_SOURCES, _TARGETS)
) -> Rounds:
    sources, targets = lengths
    batches = workload.one_bucket(vocab_size, pairs, sources, targets, TURN_BATCHES * (rounds + 1))
    return in_rounds(batches, TURN_BATCHES)


def _against_fastest(speeds: dict[str, Speed], others: Sequence[str], **facts: float) -> Comparison:
    names = ["tfsum", *sorted(others, key=lambda name: -speeds[name].median)]
    return Comparison.of({name: speeds[name] for name in names}, "tokens", **facts)


def train_suite(
    size: Size, rounds: int, setup: Setup, with_torch: bool
) -> Iterator[tuple[str, Comparison]]:
    for tokens in BATCH_TOKENS:
        batches = _rounds(workload.SUBWORDS, tokens // max(_SOURCES), rounds)
        given = size.model, size.training, workload.SUBWORDS, batches
        official = {
            "tf-models with XLA": partial(tf_models.updates, *given, setup),
            "tf-models": partial(tf_models.updates, *given, setup._replace(compiles=False)),
        }
        rivals = {"tfsum": partial(training.updates, *given, setup), **official}
        torch = {"torch.compile": training.torch_rival(*given, setup)} if with_torch else {}
        matmul = {"matmul": partial(training.matmul, setup)}
        speeds, _ = time_in_turns({**rivals, **torch, **matmul}, rounds)
        facts = training.share_of_peak(size.model, batches, speeds)
        name = f"{size.name}_{tokens}"
        yield f"train_vs_official_{name}", _against_fastest(speeds, list(official), **facts)
        if with_torch:
            yield f"train_vs_torch_{name}", _against_fastest(speeds, list(torch))


def _two_models(
    name: str, models: Sequence[str], vocab_size: int, size: Size, rounds: int, setup: Setup
) -> Iterator[tuple[str, Comparison]]:
    for tokens in BATCH_TOKENS:
        given = size.training, vocab_size, _rounds(vocab_size, tokens // max(_SOURCES), rounds)
        settings = {model: dataclasses.replace(size.model, model=model) for model in models}
        rivals = {m: partial(training.updates, each, *given, setup) for m, each in settings.items()}
        speeds, _ = time_in_turns(rivals, rounds)
        yield f"{name}_{size.name}_{tokens}", Comparison.of(speeds, "tokens")


def lvt_suite(size: Size, rounds: int, setup: Setup) -> Iterator[tuple[str, Comparison]]:
    return _two_models("lvt_vs_full", ("fre_lvt", "fre_lm2h"), training.WORDS, size, rounds, setup)


def umst_suite(size: Size, rounds: int, setup: Setup) -> Iterator[tuple[str, Comparison]]:
    """Yields the time of a UMST update divided by that of a plain model's."""
    return _two_models("umst_vs_plain", ("bpe", "umst"), workload.SUBWORDS, size, rounds, setup)


def t5_suite(with_adapters: bool, rounds: int, setup: Setup) -> Iterator[tuple[str, Comparison]]:
    """Yields comparisons with the peer as it comes, and compiled, on random weights."""
    settings = finetuning.with_adapters(FLAN_T5_BASE) if with_adapters else FLAN_T5_BASE
    name, peer = ("finetune_lora", "peft") if with_adapters else ("finetune", "transformers")
    if setup.dtype == "float16":  # T5 overflows in it.
        setup = setup._replace(dtype="float32")
    for pairs in T5_PAIRS:
        batches = _rounds(settings.table_rows, pairs, rounds, (_BRIEFS, _HEADLINES))
        theirs = partial(finetuning.t5_rival, settings, None, batches)
        others = {peer: theirs(setup._replace(compiles=False)), f"{peer}_compiled": theirs(setup)}
        ours = partial(finetuning.updates, settings, None, batches, setup)
        speeds, _ = time_in_turns({"tfsum": ours, **others}, rounds)
        for each in others:
            yield f"{name}_vs_{each}_{pairs}", _against_fastest(speeds, [each])


def _compiled_search(
    settings: PretrainedSettings, search: Decoding, batches: Any, setup: Setup
) -> Turn:
    quiet_tensorflow()
    model = build_model(settings, {}, setup.precision)
    in_16_bits(model)
    model.decodes_compiled = True
    turn = decoding.search_turn(model, search, None, batches.reshape(-1, 1, *batches.shape[2:]))

    def one_at_a_time(number: int) -> Work:
        first = number * _DECODED_BATCHES
        return Work(sum(turn(first + at).amount for at in range(_DECODED_BATCHES)))

    return one_at_a_time


def decode_suite(suite: str, rounds: int, setup: Setup) -> Iterator[tuple[str, Comparison]]:
    """Yields comparisons with `transformers` at beam 4, on random weights and equal lengths."""
    settings, source, summary, sizes = DECODED[suite]
    if setup.dtype == "float16":
        setup = setup._replace(dtype="float32")
    search = Decoding(shortlist=0, min_length=summary, max_length=summary)
    config = FAMILIES[settings.model].config_files(settings, ())[CONFIG]
    for size in sizes:
        shape = rounds + 1, _DECODED_BATCHES, size, source
        batches: Any = np.random.default_rng(0).integers(4, settings.table_rows, shape, np.int32)
        given = config, SimpleNamespace(**vars(search)), batches, setup
        rivals: dict[str, Rival] = {
            "tfsum": partial(_compiled_search, settings, search, batches, setup),
            "transformers": InPython(
                setup.peer_python, partial(peers.transformers_decoding, *given)
            ),
        }
        speeds, _ = time_in_turns(rivals, rounds)
        yield f"{suite}_vs_transformers_{size}", Comparison.of(speeds, "texts")
