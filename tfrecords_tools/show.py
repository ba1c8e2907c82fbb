"""Shows a data_dir: its statistics, and examples with their features."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, required, setting
from tfrecords_tools.corpus.sources import SPLITS
from tfrecords_tools.corpus.treebank import read_treebank
from tfrecords_tools.records.manifest import Manifest
from tfrecords_tools.text.marks import without_marks


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """What to show."""

    data_dir: Path = required("Names the data_dir to show, a folder that prepare wrote.")
    split: str | None = setting(
        None, "Takes the examples or pairs from this split only.", choices=SPLITS
    )
    examples: int = setting(3, "Decodes and prints this many examples.", at_least=0)
    pairs: bool = setting(
        False,
        "Prints every pair instead of the statistics and examples, as split, source and target "
        "separated by tabs.",
    )
    treebank: Path | None = setting(
        None, "Scores the annotator on this CoNLL-U file instead of showing the data."
    )


def main(argv: Sequence[str]) -> None:
    options = Flags(argv, "tfrecords_tools.show", __doc__, [_Options]).settings(_Options)
    manifest = Manifest.read(options.data_dir)
    if options.split and options.split not in manifest.splits:
        raise InputError(f"{options.data_dir} has no {options.split} split")
    if options.treebank:
        _score_annotator(options.data_dir, options.treebank)
        return

    from tfrecords_tools.records.display import describe_examples
    from tfrecords_tools.records.reader import DataDir

    command.quiet_tensorflow()
    data = DataDir(options.data_dir)
    if options.pairs:
        for split in [options.split] if options.split else manifest.splits:
            for source, target in data.pairs(split):
                print(split, without_marks(source), target, sep="\t")
        return
    print(manifest.describe())
    for example in describe_examples(data, options.split or "train", options.examples):
        print(f"\n{example}")


def _score_annotator(data_dir: Path, treebank: Path) -> None:
    sentences = read_treebank(treebank)

    from tfrecords_tools.annotation.teaching import agreement
    from tfrecords_tools.features.featurizer import Featurizer
    from tfrecords_tools.preparation.learning import respell_treebank

    command.quiet_tensorflow()
    featurizer = Featurizer.read(data_dir)
    shares = agreement(featurizer.annotator, respell_treebank(sentences, featurizer.splitter))
    print(f"{sum(len(sentence.words) for sentence in sentences):,} words, punctuation included")
    for name, share in shares.items():
        print(f"{name}: {share:.2%} right")


if __name__ == "__main__":
    command.run(main)
