"""The sentence that opens a report: which model is best, and how sure that is."""

from collections.abc import Sequence

from tfsum.evaluation.bootstrap import stated_p
from tfsum.studies.reports.scores import Scored
from tfsum.studies.reports.tables import METRICS

_LEVEL = 0.05


def verdict(test_set: str, scored: Sequence[Scored]) -> str:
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
        f"{METRICS[metric]} of {ours.value:.2f}. That is {abs(gain.value):.2f} "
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
