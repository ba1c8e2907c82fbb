"""Converts a model_dir to and from tf-models' Transformer, and to CTranslate2 and Hugging Face."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base import command
from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.files import check_replaceable
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, setting
from tfsum.settings.decoding import LEAST_SHORTLIST, SavedWeights
from tfsum.settings.device import Device
from tfsum.store.model_dir import Description


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """The conversion."""

    to_official: Path | None = setting(
        None,
        "Writes the model's weights to this new folder, as a checkpoint for tf-models' "
        "Transformer.",
    )
    to_ctranslate2: Path | None = setting(
        None, "Writes the model to this new folder, in CTranslate2's format."
    )
    quantization: str | None = setting(
        None, "Stores the weights of a --to_ctranslate2 model in this type.", choices=("int8",)
    )
    shortlist: int | None = setting(
        None,
        "Puts this many frequent tokens in the vocabulary map (vmap) of a --to_ctranslate2 model. "
        "The default is the size of the model's own shortlist.",
        at_least=LEAST_SHORTLIST,
    )
    to_huggingface: Path | None = setting(
        None,
        "Writes a fine-tuned T5 or BART to this new folder, for Hugging Face's transformers.",
    )
    from_official: Path | None = setting(
        None, "Makes --model_dir from this tf-models checkpoint, or from the folder that holds it."
    )
    data_dir: Path | None = setting(
        None, "The prepared corpus whose subwords a --from_official model uses."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len([*self.outputs, *filter(None, [self.from_official])]) != 1:
            raise InputError(
                "give one of --to_official, --to_ctranslate2, --to_huggingface and --from_official"
            )
        if (self.quantization or self.shortlist) and not self.to_ctranslate2:
            raise InputError("--quantization and --shortlist go with --to_ctranslate2")
        if (self.from_official is None) != (self.data_dir is None):
            raise InputError("--from_official and --data_dir go together")

    @property
    def outputs(self) -> list[Path]:
        return list(filter(None, [self.to_official, self.to_ctranslate2, self.to_huggingface]))


def main(argv: Sequence[str]) -> None:
    flags = Flags(argv, "tfsum.convert", __doc__, [SavedWeights, _Options, Device])
    saved, options = flags.settings(SavedWeights), flags.settings(_Options)
    (output,) = options.outputs or [saved.model_dir]
    check_replaceable(output)
    if options.outputs and (name := Description.read(saved.model_dir).model.registered):
        raise InputError(f"no other tool has your model {name}: tfsum.export writes it whole")

    from tfsum.converters import ct2, hugging_face, official
    from tfsum.hardware import use_device
    from tfsum.store.checkpoints import load_model

    use_device(flags.settings(Device).device)
    if options.from_official and options.data_dir:
        official.import_checkpoint(options.from_official, options.data_dir, output)
    elif options.to_ctranslate2:
        ct2.convert(saved, output, options.quantization, options.shortlist)
    elif options.to_huggingface:
        hugging_face.convert(saved, output)
    else:
        official.export_checkpoint(load_model(saved)[1], output)
    say(f"Wrote {output}")


if __name__ == "__main__":
    command.run(main)
