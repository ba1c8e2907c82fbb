"""Puts a report together, opens it with a verdict on the best model, and writes its folder."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from tfrecords_tools.base.errors import say
from tfrecords_tools.base.files import staged
from tfsum.evaluation.bootstrap import stated_p
from tfsum.settings.held_out import HeldOut
from tfsum.settings.judging import Judging
from tfsum.studies.reports import PAGE, figures, tables
from tfsum.studies.reports.figures import Picture
from tfsum.studies.reports.page import page
from tfsum.studies.reports.published import published_table
from tfsum.studies.reports.scores import Scored, score_systems
from tfsum.studies.reports.support import Support
from tfsum.studies.reports.systems import read_systems
from tfsum.studies.reports.tables import Table

_OURS = (
    PAGE,
    *(f"{name}.csv" for name in ("training", "curves", "published")),
    *(f"{name}-*.csv" for name in ("scores", "differences", "examples")),
    *(f"{name}.png" for name in ("validation", "cross-entropy", "sweep-*")),
)
_LEVEL = 0.05  # The verdict calls a difference more than chance if its p-value is below this.


def write_report(
    runs: Sequence[Path], test_sets: Sequence[HeldOut], output_dir: Path, judging: Judging
) -> None:
    """Writes the report on runs that have already summarized the test sets.

    Files in `output_dir` that are not part of a report are kept.
    """
    systems, support = read_systems(runs), Support(judging, runs)
    with_references = [test_set for test_set in test_sets if test_set.has_references]
    parts: list[Table | Picture | None] = []
    verdicts, results = [], []
    for test_set in with_references:
        scored = score_systems(systems, test_set)
        results.append((test_set, scored))
        verdicts.append(_verdict(test_set.name, scored))
        parts.append(tables.score_table(test_set, scored, support))
        parts.append(tables.difference_table(test_set, scored))
        parts.append(figures.sweep_figure(test_set.name, scored))
    parts.append(tables.training_table(systems))
    parts += [figures.validation_figure(systems), figures.cross_entropy_figure(systems)]
    shown = [test_set for test_set in test_sets if not test_set.has_references] or test_sets[:1]
    parts += [tables.example_table(systems, test_set) for test_set in shown]
    parts.append(published_table(results))
    filled = [part for part in parts if part and (isinstance(part, Picture) or part.rows)]
    with staged(output_dir) as folder:
        if output_dir.exists():
            shutil.copytree(output_dir, folder, True, shutil.ignore_patterns(*_OURS))
        folder.mkdir(exist_ok=True)
        (folder / PAGE).write_text(page(verdicts, filled), encoding="utf-8")
        for part in [*filled, tables.curves_table(systems)]:
            if isinstance(part, Picture):
                (folder / f"{part.name}.png").write_bytes(part.png)
            elif part.rows:
                part.write_csv(folder)
    say(f"Wrote {output_dir / PAGE}")


def _verdict(test_set: str, scored: Sequence[Scored]) -> str:
    """Returns a few sentences on which model is best by ROUGE-L or BLEU, and by how much.

    The last entry of `scored` must be the baseline that copies the source.
    """
    *models, baseline = scored
    metric = "bleu" if "bleu" in baseline.estimates else "rougeL"
    best, *others = sorted(models, key=lambda each: -each.estimates[metric].value)
    rival = others[0] if others else baseline
    ours, copied = best.estimates[metric], baseline.estimates[metric].value
    gain = ours.minus(rival.estimates[metric])
    low, high = gain.interval
    text = (
        f"On {test_set}, {_with_seeds(best)} {'is best, with' if others else 'has'} a "
        f"{tables.METRICS[metric]} of {ours.value:.2f}. That is {abs(gain.value):.2f} "
        f"{'above' if gain.value >= 0 else 'below'} {_with_seeds(rival)}, which is "
        f"{'more than' if gain.p < _LEVEL else 'within'} chance "
        f"(95%: {low:+.2f} to {high:+.2f}, p {stated_p(gain.p)})."
    )
    if 1 in (len(best.system.runs), len(rival.system.runs)):
        text += " A single seed doesn't show the luck of training."
    if ours.value <= copied:
        text += f" No model beats the baseline ({baseline.system.label}), which has {copied:.2f}."
    return text


def _with_seeds(scored: Scored) -> str:
    label, seeds = scored.system.label, len(scored.system.runs)
    return f"{label} ({seeds} seed{'s' * (seeds > 1)})" if seeds else f"the baseline ({label})"
