"""Writes a SavedModel that takes raw strings and returns summaries."""

from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfsum.api.exporting import CLASSES, export


def main(argv: Sequence[str]) -> None:
    export(Flags(argv, "tfsum.export", __doc__, CLASSES))


if __name__ == "__main__":
    command.run(main)
