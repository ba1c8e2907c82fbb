"""The report's tables, for the page and for CSV files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from tfrecords_tools.tables.cells import Cell
from tfrecords_tools.tables.separated import joined_cells
from tfsum.evaluation.bootstrap import Estimate
from tfsum.settings.held_out import HeldOut
from tfsum.studies.reports.scores import Scored, summaries
from tfsum.studies.reports.support import Support
from tfsum.studies.reports.systems import Run, System

METRICS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeL": "ROUGE-L", "bleu": "BLEU"}
_MEASURES = {
    "gigaword": "ROUGE F1",
    "duc": "ROUGE recall at 75 bytes",
    "cnndm": "ROUGE F1, with summary-level ROUGE-L",
    "bleu": "sacreBLEU",
}
_SHOWN_EXAMPLES, _MOST_EXAMPLES = 3, 20

Value: TypeAlias = Cell | Estimate


class Table(NamedTuple):
    """A table of the report. `name` is its file name, and every row has the same columns."""

    name: str
    title: str
    note: str
    rows: list[dict[str, Value]]

    def write_csv(self, folder: Path) -> None:
        """Writes `NAME.csv`. An estimate takes three columns: its value and its interval's ends."""
        flat = []
        for row in self.rows:
            cells: dict[str, Cell] = {}
            for name, value in row.items():
                if isinstance(value, Estimate):
                    names = name, f"{name} low", f"{name} high"
                    cells.update(zip(names, (value.value, *value.interval), strict=True))
                else:
                    cells[name] = value
            flat.append([round(x, 4) if isinstance(x, float) else x for x in cells.values()])
        with (folder / f"{self.name}.csv").open("w", encoding="utf-8", newline="") as file:
            file.write(joined_cells(list(cells), ",") + "\r\n")
            file.writelines(joined_cells(line, ",") + "\r\n" for line in flat)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _last(run: Run, kind: str, tag: str) -> float | None:
    values = run.curve(kind, tag)[1]
    return float(values[-1]) if len(values) else None


def _minutes_per_epoch(system: System) -> float | None:
    """Returns the mean minutes per epoch of a system's runs, counting only training steps."""
    return _mean(
        [
            run.curve("train", "seconds")[1].sum() / 60 / epochs
            for run in system.runs
            if (epochs := _last(run, "train", "epoch"))
        ]
    )


def training_table(systems: Sequence[System]) -> Table:
    tags = [tag for tag in METRICS if any(tag in r.validation for s in systems for r in s.runs)]
    last = {
        "Epochs": ("train", "epoch"),
        "Training cross-entropy": ("train", "cross_entropy"),
        "Validation cross-entropy": ("validation", "cross_entropy"),
        **{f"Validation {METRICS[tag]}": ("validation", tag) for tag in tags},
    }
    rows: list[dict[str, Value]] = [
        {
            "Model": system.label,
            "Seeds": len(system.runs),
            "Weights": system.runs[0].weights,
            "Minutes per epoch": _minutes_per_epoch(system),
            **{
                name: _mean([_last(run, *key) for run in system.runs]) for name, key in last.items()
            },
        }
        for system in systems
    ]
    note = (
        "At the end of training, as means over seeds. Minutes count training steps alone. "
        "Cross-entropy is in nats per token, so words and subwords don't compare."
    )
    return Table("training", "Training", note, rows)


def curves_table(systems: Sequence[System]) -> Table:
    rows: list[dict[str, Value]] = [
        {
            "Model": system.label,
            "Run": run.folder.name,
            "Data": kind,
            "Measure": tag,
            "Epoch": x,
            "Value": y,
        }
        for system in systems
        for run in system.runs
        for kind in ("train", "validation")
        for tag in ("cross_entropy", *METRICS)
        for x, y in np.transpose(run.curve(kind, tag)).tolist()
    ]
    return Table("curves", "Curves", "", rows)


def score_table(test_set: HeldOut, scored: Sequence[Scored], support: Support) -> Table:
    supported = support.percentages([each.system for each in scored if each.system.runs], test_set)
    rows: list[dict[str, Value]] = [
        {
            "Model": system.label,
            **{METRICS[metric]: estimate for metric, estimate in estimates.items()},
            **{f"Full-length F1 {metric[-1]}": f1.value for metric, f1 in full_length.items()},
            **({"Supported": supported.get(system.label)} if supported else {}),
            "Mean words": mean_words,
            "Minutes per epoch": _minutes_per_epoch(system),
        }
        for system, estimates, full_length, mean_words in scored
    ]
    note = (
        f"{_MEASURES[test_set.scoring.protocol]} on {len(test_set.rows):,} texts, with 95% "
        "bootstrap intervals over the texts, and over the seeds where there are several."
    )
    note += f" {support.note}" if supported else ""
    return Table(f"scores-{test_set.name}", f"Scores on {test_set.name}", note, rows)


def difference_table(test_set: HeldOut, scored: Sequence[Scored]) -> Table:
    first, *others = scored
    rows = []
    for other in others:
        row: dict[str, Value] = {"Model": other.system.label}
        for metric, estimate in other.estimates.items():
            gain = estimate.minus(first.estimates[metric])
            row.update({METRICS[metric]: gain, f"p of {METRICS[metric]}": gain.p})
        rows.append(row)
    title = f"Differences from {first.system.label} on {test_set.name}"
    note = "A paired bootstrap, two-sided, and not corrected for the number of comparisons."
    return Table(f"differences-{test_set.name}", title, note, rows)


def example_table(systems: Sequence[System], test_set: HeldOut) -> Table:
    outputs = {system.label: summaries(system.runs[0], test_set) for system in systems}
    filled = [number for number, row in enumerate(test_set.rows) if row[0].strip()]
    rows: list[dict[str, Value]] = []
    for number in filled[: _SHOWN_EXAMPLES if test_set.has_references else _MOST_EXAMPLES]:
        texts = [*zip(("source", "reference"), test_set.rows[number], strict=False)]
        texts += [(label, lines[number]) for label, lines in outputs.items()]
        rows += [{"Line": number + 1, "From": name, "Text": text} for name, text in texts]
    title, note = f"Examples from {test_set.name}", "Its first texts, with each model's first seed."
    return Table(f"examples-{test_set.name}", title, note, rows)
