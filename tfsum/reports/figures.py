"""The report's figures."""

import io
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfsum.reports.scores import Scored
from tfsum.reports.systems import System
from tfsum.reports.tables import METRICS

_MARKERS = "osD^vP*X"
_PANELS_ACROSS = 4


class Picture(NamedTuple):
    """`name` is its file's."""

    name: str
    title: str
    png: bytes


def _panels(
    count: int, size: tuple[float, float], sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    across = min(count, _PANELS_ACROSS)
    down = math.ceil(count / across)
    figure = Figure((max(size[0] * across, 6.5), size[1] * down), layout="constrained")
    panels = list(figure.subplots(down, across, squeeze=False, sharey=sharey).flat)
    for panel in panels[count:]:
        panel.remove()
    for panel in panels[:count]:
        panel.grid(alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels[:count]


def _plain(text: str) -> str:
    """Matplotlib reads a formula between dollar signs, and hides labels that start with `_`."""
    return re.sub("^_", " _", text.replace("$", r"\$"))


def _style(number: int) -> dict[str, Any]:
    colors = matplotlib.color_sequences["tab10"]
    return {"color": colors[number % len(colors)], "marker": _MARKERS[number % len(_MARKERS)]}


def _picture(name: str, title: str, figure: Figure) -> Picture:
    named: dict[str, Any] = {}
    for panel in figure.axes:
        lines, labels = panel.get_legend_handles_labels()
        named.update(zip(labels, lines, strict=True))
    figure.legend(named.values(), named.keys(), loc="outside right center", frameon=False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return Picture(name, title, buffer.getvalue())


def validation_figure(systems: Sequence[System]) -> Picture | None:
    """One line for each run, in its system's colour."""
    runs = [(number, run) for number, system in enumerate(systems) for run in system.runs]
    tags = [t for t in ("rouge2", "rougeL", "bleu") if any(t in run.validation for _, run in runs)]
    if not tags:
        return None
    figure, panels = _panels(len(tags), (5.5, 4))
    for panel, tag in zip(panels, tags, strict=True):
        for number, run in (item for item in runs if tag in item[1].validation):
            label = _plain(systems[number].label)
            panel.plot(*run.curve("validation", tag), label=label, markersize=4, **_style(number))
        panel.set(xlabel="epoch", ylabel=f"validation {METRICS[tag]}")
    return _picture("validation", "Validation scores", figure)


def cross_entropy_figure(systems: Sequence[System]) -> Picture | None:
    systems = [system for system in systems if any(run.train for run in system.runs)]
    if not systems:
        return None
    figure, panels = _panels(len(systems), (2.8, 2.8), sharey=True)
    for panel, system in zip(panels, systems, strict=True):
        for run in system.runs:
            panel.plot(*run.curve("train", "cross_entropy"), color="C0", label="training")
            panel.plot(
                *run.curve("validation", "cross_entropy"), "o-", color="C3", label="validation"
            )
        panel.set_title(_plain(system.label), fontsize="medium", wrap=True)
        panel.set_xlabel("epoch")
    figure.supylabel("cross-entropy, nats per token", fontsize="medium")
    return _picture("cross-entropy", "Training against validation cross-entropy", figure)


def sweep_figure(test_set: str, scored: Sequence[Scored]) -> Picture | None:
    """Values stand at even distances: in order if they are numbers, or else as they were given."""
    swept = [item for item in scored if item.system.sweep]
    if not swept:
        return None
    flag = swept[0].system.sweep[0]
    swept = [item for item in swept if item.system.sweep[0] == flag]
    values = list(dict.fromkeys(item.system.sweep[1] for item in swept))
    if all(re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", value) for value in values):
        values.sort(key=float)
    names = list(dict.fromkeys(item.system.name for item in swept))
    figure, panels = _panels(len(swept[0].estimates), (4, 3.5))
    for panel, metric in zip(panels, swept[0].estimates, strict=True):
        for number, name in enumerate(names):
            places, scores, low, high = np.transpose(
                sorted(
                    (values.index(system.sweep[1]), found[metric].value, *found[metric].interval)
                    for system, found, *_ in swept
                    if system.name == name
                )
            )
            places += 0.04 * (number - (len(names) - 1) / 2)  # So that the bars don't overlap.
            panel.plot(places, scores, label=_plain(name), **_style(number))
            panel.vlines(places, low, high, colors=[_style(number)["color"]], alpha=0.6)
        panel.set_xticks(range(len(values)), map(_plain, values))
        panel.set(xlabel=flag, ylabel=METRICS[metric])
    return _picture(
        f"sweep-{test_set}", f"Scores on {test_set} by {flag}, with 95% intervals", figure
    )
