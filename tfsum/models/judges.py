"""Finds the pretrained model that `--judge` names. This module imports no TensorFlow."""

import contextlib
from collections.abc import Iterator

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.hub import Snapshot
from tfsum.models.families import FAMILIES
from tfsum.settings.judging import USUAL_JUDGE


@contextlib.contextmanager
def naming_the_flag() -> Iterator[None]:
    """Makes the block's errors about a pretrained model name `--judge`."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("--pretrained=", "--judge=")) from error


def find_judge(name: str) -> Snapshot:
    """Finds a judge's configuration, and refuses one that can't be a Flan-T5's."""
    with naming_the_flag():
        snapshot = Snapshot.find(name)
    if not any(family.may_judge(snapshot.config) for family in FAMILIES.values()):
        raise InputError(
            f"--judge={name} is no Flan-T5, and so was never taught to answer the judge's "
            f"question: name one such as {USUAL_JUDGE}"
        )
    return snapshot
