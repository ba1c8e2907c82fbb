"""Writes a SavedModel that takes raw strings and returns summaries."""

import dataclasses
from pathlib import Path

from tfrecords_tools.base.errors import InputError, say
from tfrecords_tools.base.files import check_replaceable
from tfrecords_tools.base.plugins import Plugins
from tfrecords_tools.base.settings import Given, Settings, required
from tfsum.api.summarizing import open_model
from tfsum.serving import DESCRIPTION, is_version, versions
from tfsum.settings.decoding import Decoding
from tfsum.settings.device import Computing
from tfsum.settings.judging import Judging
from tfsum.settings.pretrained import ModelChoice
from tfsum.store.model_dir import decoding_of


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Options(Settings):
    """Output."""

    export_dir: Path = required(
        "Writes the export to the next numbered version folder inside this one. If this folder's "
        "name is a number, it is the version folder itself."
    )


CLASSES = [ModelChoice, _Options, Decoding, Judging, Computing, Plugins]


def export(given: Given) -> Path:
    """Exports the chosen model, and returns the folder of the new version."""
    choice, export_dir = given.settings(ModelChoice), given.settings(_Options).export_dir
    decoding = decoding_of(choice, given.given_of(Decoding))
    if not is_version(export_dir):
        if export_dir.is_file() or (export_dir / DESCRIPTION).exists():
            raise InputError(f"{export_dir} is a file or an export: name a folder of versions")
        export_dir /= str(max((int(path.name) for path in versions(export_dir)), default=0) + 1)
    check_replaceable(export_dir, DESCRIPTION)

    from tfsum.serving import saved_model

    # An export may be served on another machine, so this one's card doesn't decide.
    given.set("jit_compile", bool(given.settings(Computing).jit_compile))
    saved_model.export(open_model(given, decoding), export_dir)
    say(f"Exported {export_dir}: signature serving_default, text in, summary and score out")
    return export_dir
