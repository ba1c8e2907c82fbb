"""Writes a SavedModel that takes raw strings and returns summaries."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.files import check_replaceable
from tfrecords_tools.base.flags import Flags
from tfrecords_tools.base.settings import Settings, required
from tfsum.serving import DESCRIPTION, is_version, versions
from tfsum.settings.decoding import Decoding
from tfsum.settings.device import Device
from tfsum.settings.pretrained import ModelChoice
from tfsum.store.model_dir import decoding_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """Output."""

    export_dir: Path = required(
        "Writes the export to the next numbered version folder inside this one. If this folder's "
        "name is a number, it is the version folder itself."
    )


def export(argv: Sequence[str]) -> Path:
    """Exports the model that the flags name, and returns the folder of the new version."""
    flags = Flags(argv, "tfsum.export", __doc__, [ModelChoice, _Options, Decoding, Device])
    choice, export_dir = flags.settings(ModelChoice), flags.settings(_Options).export_dir
    decoding = decoding_of(choice.model_dir, flags.given_of(Decoding))
    if not is_version(export_dir):
        if export_dir.is_file() or (export_dir / DESCRIPTION).exists():
            raise InputError(f"{export_dir} is a file or an export: name a folder of versions")
        export_dir /= str(max((int(path.name) for path in versions(export_dir)), default=0) + 1)
    check_replaceable(export_dir, DESCRIPTION)

    from tfsum.hardware import use_device
    from tfsum.inference.summarizer import Summarizer
    from tfsum.serving import saved_model

    use_device(flags.settings(Device).device)
    saved_model.export(Summarizer.chosen(choice, decoding), export_dir)
    say(f"Exported {export_dir}: signature serving_default, text in, summary and score out")
    return export_dir
