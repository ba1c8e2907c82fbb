"""Summarizes raw text: one line out for each line in, in order."""

import contextlib
import dataclasses
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from tqdm import tqdm

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, warn
from tfrecords_tools.base.files import text_output
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, setting
from tfrecords_tools.corpus.lines import check_encoding, read_lines
from tfsum.settings.decoding import Decoding, SavedWeights
from tfsum.store.model_dir import Description


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """Input and output."""

    input: Path | None = setting(None, "texts, one a line (default: standard input)")
    output: Path | None = setting(None, "the file to write, in UTF-8 (default: standard output)")
    encoding: str = setting("utf-8", "the input's text encoding")
    batch_size: int = setting(32, "texts decoded at once; it changes only the speed", at_least=1)
    raw_output: bool = setting(False, "spell as the corpus does, to score against its references")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_encoding(self.encoding)
        if self.input and not self.input.exists():
            raise InputError(f"{self.input}: no such file")
        if self.input and self.output and self.input.resolve() == self.output.resolve():
            raise InputError(f"--output would overwrite the input, {self.input}")


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.summarize", __doc__, [SavedWeights, _Options, Decoding])
    flags.given = {name: value for name, value in flags.given.items() if str(value) != "-"}
    saved, options = flags.settings(SavedWeights), flags.settings(_Options)
    overrides = flags.given_of(Decoding)
    dataclasses.replace(Description.read(saved.model_dir).decoding, **overrides)  # Fails early.

    with (
        text_output(options.output) if options.output else contextlib.nullcontext(sys.stdout) as out
    ):
        from tfsum.decoding.summarizer import Summarizer

        summarizer = Summarizer.load(saved, overrides)
        lines = read_lines(options.input, options.encoding)
        is_typed = not options.input and sys.stdin.isatty()  # Then each line is answered at once.
        groups: Iterable[Iterable[str]] = ([line] for line in lines) if is_typed else [lines]
        results = (r for texts in groups for r in summarizer.results(texts, options.batch_size))
        cut = total = 0
        hidden = True if out.isatty() else None
        for result in tqdm(results, "summarizing", unit="line", disable=hidden, leave=False):
            print(result.raw if options.raw_output else result.summary, file=out)
            cut, total = cut + result.cut, total + 1
    if cut:
        warn(
            f"{cut:,} of {total:,} lines were cut at this model's limit of "
            f"{summarizer.featurizer.max_source_length:,} words"
        )


if __name__ == "__main__":
    command.run(main)
