"""Writes a SavedModel that takes raw strings and returns summaries."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import say
from tfrecords_tools.base.files import check_replaceable
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, required
from tfsum.serving import DESCRIPTION
from tfsum.settings.decoding import Decoding, SavedWeights
from tfsum.store.model_dir import decoding_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """Output."""

    export_dir: Path = required("a new folder, or an earlier export to replace")


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.export", __doc__, [SavedWeights, _Options, Decoding])
    saved, export_dir = flags.settings(SavedWeights), flags.settings(_Options).export_dir
    decoding = decoding_of(saved.model_dir, flags.given_of(Decoding))
    check_replaceable(export_dir, DESCRIPTION)

    from tfsum.decoding.summarizer import Summarizer
    from tfsum.serving.saved_model import export

    export(Summarizer.load(saved, decoding), export_dir)
    say(f"Exported {export_dir}: signature serving_default, text in, summary and score out")


if __name__ == "__main__":
    command.run(main)
