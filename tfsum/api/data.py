"""Finds the texts and tables that a call's keywords hold in memory."""

import itertools
from collections.abc import Mapping
from typing import Any

from tfrecords_tools.base.errors import InputError
from tfrecords_tools.base.keywords import is_collection
from tfrecords_tools.corpus.sources import SPLITS
from tfrecords_tools.tables.memory import MemoryTable, MemoryTexts


def take_corpus(keywords: dict[str, Any]) -> dict[str, MemoryTable]:
    """Takes each split that is a table or two lists out of `keywords`, and returns it as a table.

    The rows of two lists have the columns that the keywords name, so that all splits read alike.
    """
    columns = [keywords.get(f"{side}_column") or side for side in ("source", "target")]
    tables = {}
    for split in SPLITS:
        sides, table = (f"{split}_source", f"{split}_target"), f"{split}_file"
        are_lists = [is_collection(keywords.get(side)) for side in sides]
        if any(are_lists):
            if keywords.get(table) is not None or not all(are_lists):
                raise InputError(f"give both {' and '.join(sides)} as lists, and no {table}")
            sources, targets = (MemoryTexts(side, keywords.pop(side)).texts for side in sides)
            if len(sources) != len(targets):
                raise InputError(
                    f"{sides[0]} has {len(sources):,} texts, but {sides[1]} has {len(targets):,}"
                )
            pairs = zip(sources, targets, strict=True)
            rows = (dict(zip(map(str, columns), pair, strict=True)) for pair in pairs)
            tables[table] = MemoryTable(" and ".join(sides), rows)
        elif is_collection(keywords.get(table)):
            tables[table] = MemoryTable(table, keywords.pop(table))
    return tables


def take_scored(keywords: dict[str, Any]) -> dict[str, Any]:
    """Takes each of `evaluate`'s inputs that is in memory out of `keywords`, and returns them."""
    names = ("hypotheses", "references", "baseline", "sources")
    given = {n: _as_list(keywords.pop(n)) for n in names if is_collection(keywords.get(n))}
    references = given.pop("references", None)
    found: dict[str, Any] = {name: _in_memory(name, value) for name, value in given.items()}
    if sets := _reference_sets(references, given.get("hypotheses")):
        found["references"] = [_in_memory(f"references[{n}]", x) for n, x in enumerate(sets)]
    elif references is not None:
        found["references"] = [_in_memory("references", references)]
    return found


def _in_memory(name: str, value: Any) -> MemoryTable | MemoryTexts:
    return (MemoryTable if _is_table(value) else MemoryTexts)(name, value)


def _reference_sets(references: Any, hypotheses: Any) -> list[Any]:
    """Returns the sets of references that a dictionary or a list of lists holds, or else none.

    The inner lists are sets, unless their lengths show that each belongs to one summary.
    """
    if isinstance(references, Mapping):
        if not all(map(is_collection, references.values())):
            raise InputError("each value of a dictionary of references must be a list of texts")
        return list(map(_as_list, references.values()))
    is_nested = isinstance(references, list) and all(map(is_collection, references))
    if not is_nested or _is_table(references):
        return []
    lists = list(map(_as_list, references))
    if any(map(_is_table, lists)):
        return lists
    count, lengths = len(lists), set(map(len, lists))
    is_one_each = is_collection(hypotheses) and len(hypotheses) == count
    if lengths == {count} and count > 1 and (is_one_each or not is_collection(hypotheses)):
        raise InputError(
            f"references has {count} lists of {count} texts, which can be read in two ways. If "
            "each list is a set with one reference for every summary, pass "
            "dict(enumerate(references)). If each list has the references of one summary, pass "
            "dict(enumerate(zip(*references)))"
        )
    if not is_one_each:
        return lists
    own = (MemoryTexts(f"references[{n}]", texts).texts for n, texts in enumerate(lists))
    return list(itertools.zip_longest(*own, fillvalue=""))


def _as_list(value: Any) -> Any:
    """Reads an iterator or a column into a list. A path, a dictionary or a data frame stays."""
    is_whole = not is_collection(value) or isinstance(value, Mapping) or hasattr(value, "columns")
    return value if is_whole else list(value)


def _is_table(value: Any) -> bool:
    has_rows = isinstance(value, list | tuple) and any(isinstance(row, Mapping) for row in value)
    return has_rows or hasattr(value, "columns")
