"""The benchmark's settings, and the suites that they choose. Each starts TensorFlow when run."""

import dataclasses
import importlib.util
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.settings import Settings, listed, setting
from tfsum.benchmarks.timing import Comparison, Setup
from tfsum.settings.configs import Size

_SUITES = (
    "train",
    "lvt",
    "finetune",
    "lora",
    "decode",
    "decode_t5",
    "decode_bart",
    "int8",
    "umst",
    "batches",
    "prepare",
    "summarize",
    "ready",
    "serve",
)
_COMPILED_SUITES = ("train", "lvt", "umst", "finetune", "lora", "decode_t5", "decode_bart")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Benchmark(Settings):
    """The benchmark."""

    suite: str = setting("all", "Runs this suite of measurements.", choices=("all", *_SUITES))
    device: str = setting(
        "cpu",
        f"Times this device. A GPU has the suites {', '.join(_COMPILED_SUITES)}, in 16 bits.",
        choices=("cpu", "gpu"),
    )
    jit_compile: bool = setting(False, "Times a GPU's suites, compiled, on the CPU and in float32.")
    peer_python: Path | None = setting(
        None,
        "Runs PyTorch's training, and its decoding on a GPU, in this Python (3.11 or later).",
    )
    sizes: str | None = setting(
        None,
        "Times models of these sizes, which are names of flagfiles in configs/, separated by "
        "commas. PyTorch, vocabulary growth and decoding are timed only at the first size. The "
        "default is small,base, or base for compiled updates.",
    )
    rounds: int | None = setting(
        None,
        "Times each side of a comparison this many times, after a warm-up. The default is 5, or 2 "
        "for the prepare suite.",
        at_least=1,
    )
    model_dir: Path | None = setting(
        None,
        "Times this trained model instead of a synthetic one. The decode suite needs a bpe model, "
        "and decode_t5 needs a T5.",
    )
    input: Path | None = setting(
        None, "A file of texts, one on each line, for --model_dir or the suites int8 and ready."
    )
    data_dir: Path | None = setting(None, "The prepared corpus that the batches suite reads.")
    json: bool = setting(False, "Prints the results as one JSON object.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.model_dir is None) != (self.input is None) and self.suite not in ("int8", "ready"):
            raise InputError("--model_dir and --input go together")
        if self.suite == "batches" and not self.data_dir:
            raise InputError("the batches suite needs a --data_dir")
        if self.compiles and self.suite not in ("all", *_COMPILED_SUITES):
            raise InputError(
                f"--suite={self.suite} times the CPU, uncompiled. A GPU's suites are "
                f"{', '.join(_COMPILED_SUITES)}"
            )

    @property
    def compiles(self) -> bool:
        return self.jit_compile or self.device == "gpu"


def comparisons(options: Benchmark) -> Iterator[tuple[str, Comparison]]:
    """Runs the chosen suites, and yields each comparison with its name as soon as it is made."""
    usual = "base" if options.compiles else "small,base"
    names = usual if options.sizes is None else options.sizes
    sizes = list(map(Size.named, listed(names)))
    if not sizes:
        raise InputError("--sizes names no flagfile")
    setup = _set_up(options)
    every, run = (_COMPILED_SUITES, _run_compiled) if options.compiles else (_SUITES, _run)
    for suite in every if options.suite == "all" else [options.suite]:
        yield from run(suite, sizes, options, setup)


def _set_up(options: Benchmark) -> Setup:
    """Chooses a card's precision, and leaves the card itself to the rivals' processes."""
    setup = Setup(options.device, "float32", options.compiles, options.peer_python)
    if options.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return setup
    from tfsum.hardware import choose_precision, use_device

    use_device("gpu", needs_working_card=True)
    dtype = choose_precision("auto").removeprefix("mixed_")
    use_device("cpu")
    return setup._replace(dtype=dtype)


def _run_compiled(
    suite: str, sizes: list[Size], options: Benchmark, setup: Setup
) -> Iterator[tuple[str, Comparison]]:
    from tfsum.benchmarks import compiled

    rounds = options.rounds or 5
    if suite in compiled.DECODED:
        if _has_peers(setup, "torch", "transformers"):
            yield from compiled.decode_suite(suite, rounds, setup)
        return
    if suite in ("finetune", "lora"):
        if _has_peers(setup, "torch", "transformers", *["peft"] * (suite == "lora")):
            yield from compiled.t5_suite(suite == "lora", rounds, setup)
        return
    for size in sizes:
        if suite == "train":
            yield from compiled.train_suite(size, rounds, setup, _has_peers(setup, "torch"))
        elif suite == "lvt":
            yield from compiled.lvt_suite(size, rounds, setup)
        else:
            yield from compiled.umst_suite(size, rounds, setup)


def _run(
    suite: str, sizes: list[Size], options: Benchmark, setup: Setup
) -> Iterator[tuple[str, Comparison]]:
    from tfrecords_tools.annotation.teachers import load_teacher
    from tfsum.benchmarks import (
        commands,
        decoding,
        feeding,
        finetuning,
        preparing,
        pretrained,
        serving,
        training,
    )

    rounds = options.rounds or (2 if suite == "prepare" else 5)
    if suite == "prepare":
        try:
            load_teacher("nltk", spacy_model="")
        except InputError:
            problem = "the prepare suite needs NLTK's tagger data, under NLTK_DATA or by download"
            if options.suite == suite:
                raise InputError(problem) from None
            warn(f"{problem}, so it is left out")
        else:
            yield from preparing.prepare_suite(rounds)
    elif suite == "finetune":
        if _has_peers(setup, "torch", "transformers"):
            yield from finetuning.finetune_suite(rounds, setup)
    elif suite == "lora":
        if _has_peers(setup, "torch", "transformers", "peft"):
            yield from finetuning.lora_suite(rounds, setup)
    elif suite == "batches":
        if options.data_dir:
            yield from feeding.batches_suite(options.data_dir, sizes[0], rounds)
    elif suite == "decode_t5":
        # Under --suite=all, --model_dir is the bpe model for `decode`, so it isn't used here.
        model_dir = options.model_dir if options.suite == suite else None
        if all(map(_is_installed, ("torch", "transformers", "ctranslate2"))):
            yield from pretrained.decode_t5_suite(model_dir, options.input, rounds)
    elif suite == "decode_bart":
        if _is_installed("torch") and _is_installed("transformers"):
            yield "decode_bart_vs_transformers", pretrained.bart_against_transformers(rounds)
    elif suite == "int8":
        if _is_installed("ctranslate2"):
            yield from pretrained.int8_suite(options.input, rounds)
    elif suite == "summarize":
        yield from commands.summarize_suite(options.model_dir, options.input, rounds)
    elif suite == "ready":
        yield from commands.ready_suite(options.input, rounds)
    elif suite == "serve":
        yield "wait_vs_quiet", serving.against_quiet(options.model_dir, options.input, rounds)
    elif suite == "decode":
        with_ct2 = _is_installed("ctranslate2")
        if options.model_dir and options.input:
            subject = decoding.trained_subject(options.model_dir, options.input)
        else:
            subject = decoding.synthetic_subject(sizes[0])
        yield "decode_vs_official", decoding.against_official(subject, rounds)
        if with_ct2:
            yield "decode_vs_ctranslate2", decoding.against_ct2(subject, rounds)
    else:
        for index, size in enumerate(sizes):
            if suite == "train":
                with_torch = not index and _has_peers(setup, "torch")
                yield from training.train_suite(size, rounds, setup, with_torch)
            elif suite == "lvt":
                yield from training.lvt_suite(size, rounds, with_growth=not index)
            else:
                yield from training.umst_suite(size, rounds)


def _has_peers(setup: Setup, *peers: str) -> bool:
    return all(_is_installed(peer, setup.peer_python) for peer in peers)


def _is_installed(peer: str, python: Path | None = None) -> bool:
    if python:
        program = f"import importlib.util as u; exit(u.find_spec('{peer}') is None)"
        found = subprocess.run([python, "-c", program]).returncode == 0
    else:
        found = importlib.util.find_spec(peer) is not None
    if not found:
        warn(f"{peer} is not installed, so it is left out: pip install -e '.[bench]'")
    return found
