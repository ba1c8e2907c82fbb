"""The command that scores summaries or translations."""

from collections.abc import Sequence

from tfrecords_tools.base import command
from tfsum.api.scoring import evaluate


def main(argv: Sequence[str]) -> None:
    print(evaluate(argv).text)


if __name__ == "__main__":
    command.run(main)
