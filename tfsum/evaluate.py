"""Scores summaries with ROUGE, or translations with BLEU, against references."""

import json
from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfsum.api.scoring import CLASSES, Printing, score


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.evaluate", __doc__, CLASSES)
    scores = score(flags)
    print(json.dumps(scores.facts) if flags.settings(Printing).json else scores.text)


if __name__ == "__main__":
    command.run(main)
