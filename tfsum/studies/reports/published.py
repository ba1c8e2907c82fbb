"""Published figures, each with its own test set and training data."""

from collections.abc import Collection

from tfsum.studies.reports.tables import Table, Value

_ROUGE = ("ROUGE-1", "ROUGE-2", "ROUGE-L")
_GIGAWORD = "all of Gigaword"
# Each entry has the protocol, the test set, the training data, the citation and the scores.
_FIGURES: tuple[tuple[str, str, str, str, dict[str, tuple[float, ...]]], ...] = (
    (
        "duc",
        "DUC 2003, scorer settings not given",
        "Gigaword, 3.6M pairs",
        "Gibadullin and Valeev",
        {
            "bpe": (23.43, 7.96, 21.54),
            "baseline": (21.98, 7.31, 20.29),
            "fre-f2h": (20.53, 6.06, 18.88),
            "fre-lm2h": (20.01, 5.87, 18.34),
            "fre+lvt": (9.62, 1.47, 9.16),
        },
    ),
    (
        "duc",
        "DUC 2004, recall at 75 bytes",
        _GIGAWORD,
        "quoted by Gibadullin and Valeev",
        {
            "ABS+": (28.18, 8.49, 23.81),
            "RAS-Elman": (28.97, 8.26, 24.06),
            "words-lvt5k-1s": (28.61, 9.42, 25.24),
        },
    ),
    (
        "gigaword",
        "Gigaword test, F1",
        _GIGAWORD,
        "Chopra et al. (2016), as listed by NLP-progress",
        {"ABS+": (29.76, 11.88, 26.96), "RAS-Elman": (33.78, 15.97, 31.15)},
    ),
    (
        "cnndm",
        "CNN/Daily Mail test, F1",
        "all of CNN/Daily Mail",
        "Li et al. (2022)",
        {"Transformer": (40.55, 17.81, 37.47), "UMST": (41.82, 18.91, 38.54)},
    ),
    (
        "bleu",
        "WMT14 English to German, tokenized BLEU",
        "WMT14",
        "Li et al. (2022)",
        {"Transformer base": (27.63,), "UMST base": (28.51,), "UMST base + RPR": (28.90,)},
    ),
)


def published_table(protocols: Collection[str]) -> Table:
    """Returns a table of the published figures that were scored under roughly these protocols."""
    columns = [*_ROUGE * bool({*protocols} - {"bleu"}), *["BLEU"] * ("bleu" in protocols)]
    rows: list[dict[str, Value]] = [
        {
            "Model": model,
            "Test set": test_set,
            "Training data": data,
            **dict.fromkeys(columns),
            **dict(zip(["BLEU"] if protocol == "bleu" else _ROUGE, scores, strict=True)),
            "Source": source,
        }
        for protocol, test_set, data, source, models in _FIGURES
        if protocol in protocols
        for model, scores in models.items()
    ]
    note = "Not measured here. They compare with the tables above only on the same test set."
    return Table("published", "Published figures", note, rows)
