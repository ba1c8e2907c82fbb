"""Summarizes raw text: one line out for each line in, or a table with a summary column added."""

from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfsum.api.summarizing import CLASSES, summarize_file


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.summarize", __doc__, CLASSES)
    # A dash stands for standard input or output, which are the defaults.
    flags.given = {name: value for name, value in flags.given.items() if str(value) != "-"}
    summarize_file(flags)


if __name__ == "__main__":
    command.run(main)
