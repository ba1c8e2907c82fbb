"""Splits off the validation and test sets, and keeps each story in one split only.

The stories with the lowest hashes are held out, so neither the corpus's order nor the seed matters.
"""

import numpy as np

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.preparation.learning import Survey
from tfrecords_tools.preparation.settings import Preparation
from tfrecords_tools.preparation.spool import EMPTY, Spool
from tfrecords_tools.records.stories import Stories

_MAX_VALID = 2000
_PURPOSES = {"valid": "validation", "test": "test"}


def hold_out(spool: Spool, survey: Survey, settings: Preparation, parent: Stories) -> Stories:
    """Drops the pairs that can't be used, settles the splits, and returns their stories.

    `parent` holds the stories of the model or the data that this data builds on. They keep their
    splits, and are among those returned.
    """
    hashes = np.stack([spool.stories(), survey.readings], axis=1)

    def among(split: str, known: np.ndarray) -> np.ndarray:
        return np.asarray(np.isin(hashes[spool.rows[split]], known).any(axis=1))

    def keep_apart(split: str, held_out: str) -> None:
        if split in spool.rows and held_out in spool.rows:
            leaked = among(split, hashes[spool.rows[held_out]])
            spool.drop(split, leaked, f"source is in the {held_out} set")

    def split_off(split: str, size: int | None) -> None:
        rows, stories = spool.rows["train"], hashes[spool.rows["train"], 0]
        taken = [known for name, known in parent.hashes.items() if name != split]
        taken += [hashes[spool.rows[name], 0] for name in _PURPOSES if name in spool.rows]
        is_free = ~among("train", np.concatenate(taken))
        is_new = ~among("train", parent.hashes[split])
        order = np.lexsort([spool.pair_hashes()[rows], stories, is_new])
        order = order[is_free[order]]
        order = order[np.sort(np.unique(stories[order], return_index=True)[1])]  # One pair a story.
        new = int(is_new[order].sum())
        size = size or min(_MAX_VALID, max(1, len(order) - new + new // 20))
        if size > len(order) or size >= len(rows):
            unused = f" that {source} leaves free" if (source := settings.featurizer_from) else ""
            raise InputError(
                f"{len(order):,} distinct stories{unused} are too few to split off {size:,} for "
                f"{_PURPOSES[split]}: add pairs, lower --{split}_size or name a "
                f"{_PURPOSES[split]} set"
            )
        spool.move(rows[order[:size]], split)

    for split, rows in spool.rows.items():
        spool.drop(split, survey.is_empty[rows], EMPTY)
        if split != "train":
            seen = among(split, parent.hashes["train"])
            spool.drop(split, seen, "source is in the parent's train set")
    limited = list(spool.rows)
    # No limit on lengths affects a test set that is split off, so a sweep's runs all share it.
    if settings.test_size:
        split_off("test", settings.test_size)
    for split, held_out in (("train", "test"), ("valid", "test"), ("train", "valid")):
        keep_apart(split, held_out)
    for split in limited:
        reason = f"target over --max_target_length={settings.max_target_length}"
        spool.drop(split, survey.is_too_long[spool.rows[split]], reason)
    if "valid" not in spool.rows:
        split_off("valid", settings.valid_size)
        keep_apart("train", "valid")
    for split in _PURPOSES:
        kept_out = among("train", parent.hashes[split])
        spool.drop("train", kept_out, f"source is in the parent's {split} set")
    return parent.joined(Stories.of({split: hashes[rows] for split, rows in spool.rows.items()}))
