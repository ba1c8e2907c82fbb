"""Turns a corpus into a data_dir: vocabularies, an annotator and shuffled TFRecords."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.plugins import Plugins
from tfrecords_tools.base.settings import Settings, required
from tfrecords_tools.corpus.sources import Corpus
from tfrecords_tools.preparation.pipeline import prepare
from tfrecords_tools.preparation.settings import Preparation


@dataclasses.dataclass(frozen=True, kw_only=True)
class Output(Settings):
    """Output."""

    data_dir: Path = required("Writes the prepared corpus to this folder.")


CLASSES = [Output, Corpus, Preparation, Plugins]


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfrecords_tools.prepare", __doc__, CLASSES)
    prepare(flags.settings(Corpus), flags.settings(Preparation), flags.settings(Output).data_dir)


if __name__ == "__main__":
    command.run(main)
