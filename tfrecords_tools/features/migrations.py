"""Upgrades the content of an older `featurizer.json`, in memory.

A featurizer has a version of its own, since a resumed model keeps the one that it began with.
"""

from typing import Any


def _from_1(featurizer: dict[str, Any]) -> None:
    """Spells out how text is split. Folders of formats 1 and 2 read no HTML and guess spacing.

    Up to format 3, a source's lines run together, and only its top is read.
    """
    conventions = featurizer["conventions"]
    reads_html = conventions.setdefault("reads_html", False)
    conventions["keeps_spacing"] = reads_html and not conventions["tokenized"]
    conventions["keeps_lines"] = featurizer["reads_whole"] = False


STEPS = {1: _from_1}
