"""Checks a table of anyone's summaries against their sources, and says which are in doubt."""

from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfsum.api.checking import CLASSES, check_file


def main(argv: Sequence[str]) -> None:
    check_file(Flags(argv, "tfsum.check", __doc__, CLASSES))


if __name__ == "__main__":
    command.run(main)
