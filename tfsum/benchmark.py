"""Times tfsum against the code that it replaces, on the CPU. Run nothing else meanwhile."""

import dataclasses
import importlib.util
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, setting
from tfsum.benchmarks.timing import Comparison, hardware
from tfsum.settings.configs import Size

_SUITES = (
    "train",
    "lvt",
    "finetune",
    "decode",
    "decode_t5",
    "umst",
    "prepare",
    "summarize",
    "serve",
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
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
    pairs: int = setting(
        400_000, "Gives the prepare suite a corpus of this many pairs.", at_least=100
    )
    model_dir: Path | None = setting(
        None,
        "Times this trained model instead of a synthetic one. The decode suite needs a bpe model, "
        "and decode_t5 needs a T5.",
    )
    input: Path | None = setting(
        None, "A file of texts, one on each line, for the model in --model_dir to summarize."
    )
    json: bool = setting(False, "Prints the results as one JSON object.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.model_dir is None) != (self.input is None):
            raise InputError("--model_dir and --input go together")


def main(argv: Sequence[str]) -> None:
    options = Flags(argv, "tfsum.benchmark", __doc__, [_Options]).settings(_Options)
    sizes = [Size.named(name.strip()) for name in options.sizes.split(",")]
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    report = {}
    for suite in _SUITES if options.suite == "all" else [options.suite]:
        for name, comparison in _run(suite, sizes, options):
            report[name] = comparison
            if not options.json:
                print(_described(name, comparison), flush=True)
    print(json.dumps(_as_object(report)) if options.json else hardware())


def _run(suite: str, sizes: list[Size], options: _Options) -> Iterator[tuple[str, Comparison]]:
    from tfrecords_tools.annotation.teachers import load_teacher
    from tfsum.benchmarks import (
        commands,
        decoding,
        decoding_t5,
        finetuning,
        multiscale,
        preparing,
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
            yield from preparing.prepare_suite(options.pairs, rounds)
    elif suite == "finetune":
        if _is_installed("torch") and _is_installed("transformers"):
            yield from finetuning.finetune_suite(rounds)
    elif suite == "decode_t5":
        # Under --suite=all, --model_dir is the bpe model for `decode`, so it isn't used here.
        model_dir = options.model_dir if options.suite == suite else None
        if all(map(_is_installed, ("torch", "transformers", "ctranslate2"))):
            yield from decoding_t5.decode_t5_suite(model_dir, options.input, rounds)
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
                yield from multiscale.umst_suite(size, rounds)


def _is_installed(peer: str) -> bool:
    found = importlib.util.find_spec(peer) is not None
    if not found:
        warn(f"{peer} is not installed, so it is left out: pip install -e '.[bench]'")
    return found


def _rate(value: float) -> str:
    return f"{value:,.1f}" if value >= 1 else f"{value:.3f}"


def _described(name: str, comparison: Comparison) -> str:
    lines = [f"{name}: {comparison.ratio:.2f}"]
    for side, speed in comparison.sides.items():
        lines.append(
            f"  {side}: {_rate(speed.median)} {comparison.unit}/s ({_rate(speed.slowest)} to "
            f"{_rate(speed.fastest)}), peak {speed.peak_gib:.1f} GiB"
        )
    lines += [f"  {fact}: {round(value, 3):,}" for fact, value in comparison.facts.items()]
    return "\n".join(lines)


def _as_object(report: dict[str, Comparison]) -> dict[str, object]:
    details = {
        name: {
            "unit": f"{comparison.unit}/s",
            "sides": {side: speed._asdict() for side, speed in comparison.sides.items()},
            **comparison.facts,
        }
        for name, comparison in report.items()
    }
    ratios = {name: comparison.ratio for name, comparison in report.items()}
    return {"ratios": ratios, "details": details, "hardware": hardware()}


if __name__ == "__main__":
    command.run(main)
