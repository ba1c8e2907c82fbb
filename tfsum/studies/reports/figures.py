"""The report's figures."""

import io
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfsum.studies.reports.scores import Scored
from tfsum.studies.reports.systems import System
from tfsum.studies.reports.tables import METRICS

_MARKERS = "osD^vP*X"
_PANELS_ACROSS = 4
_NARROW_INCHES, _NARROW_PANEL_INCHES, _LEGEND_ROW_INCHES = 3.6, 2.6, 0.22  # At 100 pixels an inch.


class Picture(NamedTuple):
    """A figure of the report, as two PNG images.

    `name` is its file name without the suffix. `narrow_png` has the same panels as `png`, one above
    the other, for a phone.
    """

    name: str
    title: str
    png: bytes
    narrow_png: bytes


def _plain(text: str) -> str:
    """Escapes a label, as Matplotlib reads `$...$` as a formula and hides labels that start `_`."""
    return re.sub("^_", " _", text.replace("$", r"\$"))


def _style(number: int) -> dict[str, Any]:
    colors = matplotlib.color_sequences["tab10"]
    return {"color": colors[number % len(colors)], "marker": _MARKERS[number % len(_MARKERS)]}


def _picture(
    name: str,
    title: str,
    draws: Sequence[Callable[[Axes], None]],
    size: tuple[float, float],
    sharey: bool = False,
) -> Picture:
    """Returns a figure with one panel for each function in `draws`.

    `size` is a panel's width and height in inches, in the wide version of the figure.
    """

    def png(across: int, inches: tuple[float, float], is_narrow: bool) -> bytes:
        figure = Figure(inches, layout="constrained")
        grid = figure.subplots(math.ceil(len(draws) / across), across, squeeze=False, sharey=sharey)
        named: dict[str, Any] = {}
        for panel, draw in zip(grid.flat, draws, strict=False):
            panel.grid(alpha=0.3)
            panel.spines[["top", "right"]].set_visible(False)
            draw(panel)
            lines, labels = panel.get_legend_handles_labels()
            named.update(zip(labels, lines, strict=True))
        for panel in grid.flat[len(draws) :]:
            panel.remove()
        if is_narrow:
            figure.set_figheight(inches[1] + _LEGEND_ROW_INCHES * len(named))
        place: Any = "outside upper left" if is_narrow else "outside right center"
        figure.legend(named.values(), named.keys(), loc=place, frameon=False)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=100)
        return buffer.getvalue()

    across = min(len(draws), _PANELS_ACROSS)
    wide = max(size[0] * across, 6.5), size[1] * math.ceil(len(draws) / across)
    narrow = _NARROW_INCHES, _NARROW_PANEL_INCHES * len(draws)
    return Picture(name, title, png(across, wide, False), png(1, narrow, True))


def validation_figure(systems: Sequence[System]) -> Picture | None:
    """Plots validation scores by epoch, with one line for each run in its system's colour."""
    runs = [(number, run) for number, system in enumerate(systems) for run in system.runs]
    tags = [t for t in ("rouge2", "rougeL", "bleu") if any(t in run.validation for _, run in runs)]
    if not tags:
        return None

    def draw(tag: str, panel: Axes) -> None:
        for number, run in (item for item in runs if tag in item[1].validation):
            label = _plain(systems[number].label)
            panel.plot(*run.curve("validation", tag), label=label, markersize=4, **_style(number))
        panel.set(xlabel="epoch", ylabel=f"validation {METRICS[tag]}")

    return _picture("validation", "Validation scores", [partial(draw, t) for t in tags], (5.5, 4))


def cross_entropy_figure(systems: Sequence[System]) -> Picture | None:
    systems = [system for system in systems if any(run.train for run in system.runs)]
    if not systems:
        return None

    def draw(system: System, panel: Axes) -> None:
        for run in system.runs:
            panel.plot(*run.curve("train", "cross_entropy"), ".-", color="C0", label="training")
            panel.plot(
                *run.curve("validation", "cross_entropy"), "o-", color="C3", label="validation"
            )
        panel.set_title(_plain(system.label), fontsize="medium", wrap=True)
        panel.set_xlabel("epoch")
        if (place := panel.get_subplotspec()) and place.is_first_col():
            panel.set_ylabel("cross-entropy, nats per token")

    title, draws = "Training against validation cross-entropy", [partial(draw, s) for s in systems]
    return _picture("cross-entropy", title, draws, (2.8, 2.8), sharey=True)


def sweep_figure(test_set: str, scored: Sequence[Scored]) -> Picture | None:
    """Plots the scores against the first swept flag, or returns None without a sweep.

    The values are evenly spaced. Numbers are sorted, and other values stay in the order given.
    """
    swept = [item for item in scored if item.system.sweep]
    if not swept:
        return None
    flag = next(iter(swept[0].system.sweep))
    swept = [item for item in swept if flag in item.system.sweep]
    values = list(dict.fromkeys(item.system.sweep[flag] for item in swept))
    if all(re.fullmatch(r"-?\d*\.?\d+(e-?\d+)?", value) for value in values):
        values.sort(key=float)

    def line_of(system: System) -> str:
        return system._replace(sweep={k: x for k, x in system.sweep.items() if k != flag}).label

    names = list(dict.fromkeys(line_of(item.system) for item in swept))

    def draw(metric: str, panel: Axes) -> None:
        for number, name in enumerate(names):
            places, scores, low, high = np.transpose(
                sorted(
                    (values.index(system.sweep[flag]), found[metric].value, *found[metric].interval)
                    for system, found, *_ in swept
                    if line_of(system) == name
                )
            )
            places += 0.04 * (number - (len(names) - 1) / 2)  # So that the bars don't overlap.
            panel.plot(places, scores, label=_plain(name), **_style(number))
            panel.vlines(places, low, high, colors=[_style(number)["color"]], alpha=0.6)
        panel.set_xticks(range(len(values)), map(_plain, values))
        panel.set(xlabel=flag, ylabel=METRICS[metric])

    title = f"Scores on {test_set} by {flag}, with 95% intervals"
    draws = [partial(draw, metric) for metric in swept[0].estimates]
    return _picture(f"sweep-{test_set}", title, draws, (4, 3.5))
