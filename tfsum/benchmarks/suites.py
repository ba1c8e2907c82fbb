"""The benchmark's settings, and the suites that they choose. Each starts TensorFlow when run."""

import dataclasses
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.settings import Settings, listed, setting
from tfsum.benchmarks.timing import Comparison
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
    "prepare",
    "summarize",
    "serve",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Benchmark(Settings):
    """The benchmark."""

    suite: str = setting("all", "Runs this suite of measurements.", choices=("all", *_SUITES))
    sizes: str = setting(
        "small,base",
        "Times models of these sizes, which are names of flagfiles in configs/, separated by "
        "commas. PyTorch, vocabulary growth and decoding are timed only at the first size.",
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
        None, "A file of texts, one on each line, for the model in --model_dir or the int8 suite."
    )
    json: bool = setting(False, "Prints the results as one JSON object.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.model_dir is None) != (self.input is None) and self.suite != "int8":
            raise InputError("--model_dir and --input go together")


def comparisons(options: Benchmark) -> Iterator[tuple[str, Comparison]]:
    """Runs the chosen suites, and yields each comparison with its name as soon as it is made."""
    sizes = list(map(Size.named, listed(options.sizes)))
    if not sizes:
        raise InputError("--sizes names no flagfile")
    for suite in _SUITES if options.suite == "all" else [options.suite]:
        yield from _run(suite, sizes, options)


def _run(suite: str, sizes: list[Size], options: Benchmark) -> Iterator[tuple[str, Comparison]]:
    from tfrecords_tools.annotation.teachers import load_teacher
    from tfsum.benchmarks import (
        commands,
        decoding,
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
        if _is_installed("torch") and _is_installed("transformers"):
            yield from finetuning.finetune_suite(rounds)
    elif suite == "lora":
        if all(map(_is_installed, ("torch", "transformers", "peft"))):
            yield from finetuning.lora_suite(rounds)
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
                yield from training.train_suite(size, rounds, not index and _is_installed("torch"))
            elif suite == "lvt":
                yield from training.lvt_suite(size, rounds, with_growth=not index)
            else:
                yield from training.umst_suite(size, rounds)


def _is_installed(peer: str) -> bool:
    found = importlib.util.find_spec(peer) is not None
    if not found:
        warn(f"{peer} is not installed, so it is left out: pip install -e '.[bench]'")
    return found
