"""Scores summaries with ROUGE, or translations with BLEU, against references."""

import json
from collections.abc import Sequence

from tfrecords_tools.base import command
from tfrecords_tools.base.flags import Flags
from tfsum.api.scoring import CLASSES, Printing, score
from tfsum.evaluation.inputs import Inputs
from tfsum.settings.protocols import Scoring


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.evaluate", __doc__, CLASSES)
    scores = score(flags.settings(Inputs), flags.settings(Scoring))
    print(json.dumps(scores.facts) if flags.settings(Printing).json else scores.text)


if __name__ == "__main__":
    command.run(main)
