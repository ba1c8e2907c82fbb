"""Published figures, each with its own test set and training data, and ours beside them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tfsum.settings.held_out import HeldOut
from tfsum.studies.reports.scores import Scored
from tfsum.studies.reports.tables import METRICS, Table, Value


class _Figures(NamedTuple):
    """One published table. A model that tfsum has goes by its name in a study."""

    protocols: tuple[str, ...]  # It is shown if a test set has one of these.
    test_set: str
    data: str
    source: str
    scores: dict[str, tuple[float, ...]]


_GIGAWORD, _UMST = "all of Gigaword", "Li et al. (2022)"
_DEEP = " encoder_layers=12"
_TABLES = (
    _Figures(
        ("duc", "gigaword"),
        "DUC 2003, scorer settings not given",
        "Gigaword, 3.6M pairs",
        "Gibadullin and Valeev",
        {
            "bpe": (23.43, 7.96, 21.54),
            "baseline": (21.98, 7.31, 20.29),
            "fre_f2h": (20.53, 6.06, 18.88),
            "fre_lm2h": (20.01, 5.87, 18.34),
            "fre_lvt_paper": (9.62, 1.47, 9.16),
        },
    ),
    _Figures(
        ("duc",),
        "DUC 2004, recall at 75 bytes",
        _GIGAWORD,
        "quoted by Gibadullin and Valeev",
        {
            "ABS+": (28.18, 8.49, 23.81),
            "RAS-Elman": (28.97, 8.26, 24.06),
            "words-lvt5k-1s": (28.61, 9.42, 25.24),
        },
    ),
    _Figures(
        ("gigaword",),
        "Gigaword test, F1",
        _GIGAWORD,
        "Chopra et al. (2016), as listed by NLP-progress",
        {"ABS+": (29.76, 11.88, 26.96), "RAS-Elman": (33.78, 15.97, 31.15)},
    ),
    _Figures(
        ("cnndm",),
        "CNN/Daily Mail test, F1",
        "all of CNN/Daily Mail",
        _UMST,
        {
            "bpe": (40.55, 17.81, 37.47),
            "umst+nointer_group": (41.62, 18.65, 38.28),
            "umst": (41.82, 18.91, 38.54),
        },
    ),
    _Figures(
        ("bleu",),
        "WMT14 English to German, tokenized BLEU",
        "WMT14",
        _UMST,
        {
            "bpe": (27.63,),
            "umst": (28.51,),
            "umst_rpr": (28.90,),
            "umst+noclass_embedding": (28.39,),
            "umst+nointra_group": (27.87,),
            "umst+nointer_group": (28.06,),
            "umst+graph_layer=pooling": (27.96,),
            "umst+graph_layer=gat": (28.11,),
            f"bpe{_DEEP}": (28.67,),
            f"umst{_DEEP}": (29.49,),
            f"umst+noclass_embedding{_DEEP}": (28.99,),
            f"umst+nointer_group{_DEEP}": (29.37,),
            f"umst+graph_layer=pooling{_DEEP}": (28.89,),
            "bpe+big": (29.31,),
            "umst+big": (29.75,),
            "umst_rpr+big": (30.15,),
        },
    ),
)
# These parts of a system's label only repeat what the paper did.
_AS_PUBLISHED = r"\+train_epochs=10\b| encoder_layers=6\b"


def published_table(results: Sequence[tuple[HeldOut, Sequence[Scored]]]) -> Table:
    """Returns the published figures for the test sets' protocols, beside our models' scores."""
    rows: list[dict[str, Value]] = []
    for table in _TABLES:
        ours = [pair for pair in results if pair[0].scoring.protocol in table.protocols]
        metrics = ["bleu"] if "bleu" in table.protocols else ["rouge1", "rouge2", "rougeL"]
        for model, scores in table.scores.items() if ours else ():
            row: dict[str, Value] = {"Model": model, "Test set": table.test_set}
            row |= {"Training data": table.data, "Source": table.source}
            row |= {METRICS[name]: x for name, x in zip(metrics, scores, strict=True)}
            for test_set, scored in ours:
                for system, found, *_ in scored:
                    if re.sub(_AS_PUBLISHED, "", system.label) == model:
                        row |= {
                            f"Our {METRICS[x]} on {test_set.name}": found[x].value for x in metrics
                        }
            rows.append(row)
    columns = dict.fromkeys(name for row in rows for name in row)
    note = "Ours compare with the published ones only at their size, on their data and test set."
    return Table("published", "Published figures", note, [columns | row for row in rows])
