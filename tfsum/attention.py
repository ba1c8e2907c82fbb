"""Draws a UMST encoder's attention for a sentence: over subwords, over words, and fused."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.plugins import Plugins
from tfrecords_tools.base.settings import Settings, required, setting
from tfsum.settings.decoding import SavedWeights
from tfsum.settings.device import Device
from tfsum.settings.judging import NO_JUDGE, Judging
from tfsum.store.model_dir import Description


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """The picture."""

    text: str = required("The sentence to draw the attention for.")
    output: Path = required("Writes the picture to this .png, .svg or .pdf file.")
    layer: int | None = setting(
        None, "Draws this encoder layer, counted from 1. The default is the last layer.", at_least=1
    )
    head: int | None = setting(
        None,
        "Draws this attention head, counted from 1. The default is the mean of all heads.",
        at_least=1,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output.suffix.lower() not in (".png", ".svg", ".pdf") or self.output.is_dir():
            raise InputError(f"--output={self.output}: name a .png, .svg or .pdf file")


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.attention", __doc__, [SavedWeights, _Options, Device, Plugins])
    saved, options = flags.settings(SavedWeights), flags.settings(_Options)
    description = Description.read(saved.model_dir)
    model = description.model
    if not model.is_multiscale:
        raise InputError(f"only umst and umst_rpr attend to words, and this is {model.model}")
    for name, count in (("layer", model.encoder_layers), ("head", model.num_heads)):
        if (getattr(options, name) or 1) > count:
            raise InputError(f"--{name}={getattr(options, name)}: this encoder has {count}")

    from tfsum.hardware import use_device
    from tfsum.inference.summarizer import Summarizer
    from tfsum.studies.pictures import draw, read_sentence

    use_device(flags.settings(Device).device)
    layer = options.layer or model.encoder_layers
    summarizer = Summarizer.load(saved, description.search(), Judging(judge=NO_JUDGE))
    heads = f"head {options.head}" if options.head else "mean of all heads"
    reading = read_sentence(summarizer, options.text, layer, options.head)
    draw(reading, f"{model.model}, encoder layer {layer}, {heads}", options.output)
    say(f"Wrote {options.output}")


if __name__ == "__main__":
    command.run(main)
