"""Trains a summarizer, or resumes one. Given prepare's flags, it prepares the corpus first."""

import dataclasses
import itertools
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, setting
from tfrecords_tools.corpus.generated import write_demo_corpus
from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.preparation.pipeline import OtherDataError, prepare
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.records.manifest import Manifest
from tfsum.settings.configs import CONFIGS
from tfsum.settings.decoding import Decoding
from tfsum.settings.model import ModelSettings
from tfsum.settings.training import Training
from tfsum.store.model_dir import Description, check_same_model, trained_description

_DEMO_MINUTES = 2.5  # With preparation and validation, the whole command stays under 5.
_DEMO_CORPUS = "demo-corpus"
_SAMPLES = 5


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Folders(Settings):
    """Folders."""

    model_dir: Path | None = setting(None, "where the model is written, or resumed from")
    data_dir: Path | None = setting(None, "the prepared corpus (default: MODEL_DIR/data)")


def main(argv: Sequence[str]) -> None:
    classes = [_Folders, ModelSettings, Training, Decoding, Corpus, Preparation]
    flags = Flags(argv, "tfsum.train", __doc__, classes, CONFIGS)
    folders, model = flags.settings(_Folders), flags.settings(ModelSettings)
    training, decoding = flags.settings(Training), flags.settings(Decoding)
    preparation = flags.settings(Preparation)
    corpus = flags.settings(Corpus) if flags.given_of(Corpus) else None

    if (corpus or folders.data_dir) and not folders.model_dir:
        raise InputError("--model_dir is required: the folder to write the model to")
    model_dir = folders.model_dir or Path("runs", f"demo-{model.model}-{model.hidden_size}")
    data_dir = folders.data_dir or model_dir / "data"
    saved = trained_description(model_dir)
    if saved:
        check_same_model(model_dir, saved.model, model)
    is_new = not (saved or data_dir.exists())
    is_demo = not (corpus or folders.data_dir) and (is_new or (model_dir / _DEMO_CORPUS).exists())
    if is_demo:
        minutes = min(training.train_minutes or _DEMO_MINUTES, _DEMO_MINUTES)
        say(
            f"No corpus was named, so this trains on the generated demo corpus, for at most "
            f"{minutes:g} minutes."
        )
        corpus = write_demo_corpus(model_dir / _DEMO_CORPUS)
        training = dataclasses.replace(training, train_minutes=minutes)
    elif not (corpus or folders.data_dir or data_dir.exists()):
        raise InputError(f"to resume {model_dir}, name the --data_dir that it was trained on")

    from tfsum.training.devices import choose_strategy

    strategy = choose_strategy(training.device)
    if corpus:
        manifest = _prepare(corpus, preparation, data_dir, model_dir if saved else None)
    else:
        manifest = Manifest.read(data_dir)
        _check_prepared_as_asked(manifest, flags.given_of(Preparation), data_dir)
    if saved and saved.data_fingerprint != manifest.fingerprint:
        raise InputError(
            f"--data_dir={data_dir} doesn't match the checkpoint in {model_dir}, which was trained "
            "on another corpus or vocabulary: name that data_dir, or a new --model_dir"
        )
    description = Description(
        model=model,
        decoding=dataclasses.replace(saved.decoding, **flags.given_of(Decoding))
        if saved
        else decoding,
        sizes=manifest.sizes,
        data_fingerprint=manifest.fingerprint,
        training=dataclasses.asdict(training),
    )
    _train(description, training, strategy, data_dir, model_dir)
    _print_next_steps(model_dir, is_demo)


def _prepare(
    corpus: Corpus, preparation: Preparation, data_dir: Path, resumed: Path | None
) -> Manifest:
    """Never replaces the data of a model that is being `resumed`."""
    if not resumed:
        return prepare(corpus, preparation, data_dir)
    try:
        return prepare(corpus, dataclasses.replace(preparation, overwrite=False), data_dir)
    except OtherDataError as error:
        raise InputError(
            f"this corpus and these flags don't match {data_dir} and the checkpoint in {resumed}: "
            "resume with the first run's, or name new folders"
        ) from error


def _check_prepared_as_asked(manifest: Manifest, given: dict[str, object], data_dir: Path) -> None:
    """The seed is training's too, so it may differ."""
    for name, value in given.items():
        if name != "seed" and manifest.settings.get(name) != value:
            raise InputError(
                f"--{name}={value} takes effect when a corpus is prepared, and {data_dir} is "
                "prepared already: drop the flag, or name the corpus and a new --data_dir"
            )


def _train(
    description: Description, training: Training, strategy: Any, data_dir: Path, model_dir: Path
) -> None:
    import keras
    import tensorflow as tf

    from tfrecords_tools.features.featurizer import Featurizer
    from tfrecords_tools.records.reader import DataDir
    from tfsum.decoding.summarizer import Summarizer
    from tfsum.evaluation.rouge import Rouge
    from tfsum.models.headline import build_model
    from tfsum.training.loop import Trainer
    from tfsum.training.monitor import Decoded

    data, featurizer = DataDir(data_dir), Featurizer.read(data_dir)
    pairs = list(itertools.islice(data.pairs("valid"), training.valid_examples))
    sources, references = zip(*pairs, strict=True)
    rouge = Rouge("gigaword")
    # A batch lasts as long as its most long-winded summary, so few large ones are quicker.
    words = sum(len(source.split()) for source in sources)
    batch_size = min(256, 1 + 4 * training.batch_tokens * len(sources) // words)

    def decode() -> Decoded:
        summaries = greedy.summarize(sources, batch_size=batch_size, raw_output=True)
        scores = rouge.corpus_score(list(zip(summaries, references, strict=True)))
        samples = list(zip(sources, references, summaries, strict=True))[:_SAMPLES]
        return Decoded(rouge.reported(scores), samples)

    try:
        keras.utils.set_random_seed(training.seed)
        with strategy.scope():
            model = build_model(description.model, description.sizes, training.precision)
        greedy = Summarizer(
            model, featurizer, dataclasses.replace(description.decoding, beam_size=1)
        )
        trainer = Trainer(model, strategy, training, data, model_dir, decode)
        description.write(model_dir, data_dir)
        trainer.run()
    except tf.errors.ResourceExhaustedError as error:
        raise InputError(
            "out of memory: lower --batch_tokens and raise --accumulate_steps to match, or choose "
            f"a smaller model ({error.message.splitlines()[0][:200]})"
        ) from error


def _print_next_steps(model_dir: Path, is_demo: bool) -> None:
    folder = shlex.quote(str(model_dir))
    source = f"{folder}/{_DEMO_CORPUS}/test.src" if is_demo else "TEXTS"
    lines = [
        f"The model is in {model_dir}. Next:",
        f"  python -m tfsum.summarize --model_dir {folder} --input {source}",
        f"  tensorboard --logdir {folder}",
        f"  python -m tfsum.export --model_dir {folder} --export_dir {folder}/export/1",
    ]
    if is_demo:
        lines += [
            "A large model learns little in minutes. One that learns the demo corpus:",
            "  python -m tfsum.train --flagfile configs/tiny.flags",
            "On your own text, one example a line:",
            "  python -m tfsum.train --flagfile configs/small.flags --model_dir runs/mine \\",
            "    --train_source articles.txt --train_target headlines.txt",
        ]
    print("\n".join(lines))


if __name__ == "__main__":
    command.run(main)
