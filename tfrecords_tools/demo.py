"""Writes the demo corpus: generated news sentences about invented towns and firms."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import say
from tfrecords_tools.base.files import check_replaceable
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, required
from tfrecords_tools.corpus.generated import SIZES, write_demo_corpus


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """Output."""

    output_dir: Path = required("Writes the corpus into this folder, which must be new or empty.")


def main(argv: Sequence[str]) -> None:
    folder = Flags(argv, "tfrecords_tools.demo", __doc__, [_Options]).settings(_Options).output_dir
    check_replaceable(folder)
    write_demo_corpus(folder)
    say(
        f"Wrote {sum(SIZES.values()):,} pairs to {folder}. This corpus is generated from "
        "templates: it shows that tfsum works, not how well it summarizes real text."
    )


if __name__ == "__main__":
    command.run(main)
