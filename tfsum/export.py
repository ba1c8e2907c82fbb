"""The command that exports a model for serving."""

from collections.abc import Sequence

from tfrecords_tools.base import command
from tfsum.api.exporting import export


def main(argv: Sequence[str]) -> None:
    export(argv)


if __name__ == "__main__":
    command.run(main)
