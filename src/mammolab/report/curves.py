"""Curves of two-class scores. There is one a run: scores of different models are never pooled."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from mammolab.report.figures import colour, has_a_colour_each, panels
from mammolab.report.findings import Findings
from mammolab.stats.auc import roc_curve
from mammolab.stats.calibration import calibration_curve


def roc_curves(findings: Findings) -> Figure | None:
    return _curves(findings, "auc", frame_roc, draw_roc)


def precision_curves(findings: Findings) -> Figure | None:
    def frame(panel: Axes, title: str) -> None:
        panel.set(title=title, xlabel="Recall", ylabel="Precision", aspect="equal", ylim=(-0.05, 1.05))

    def draw(panel: Axes, truth: np.ndarray, score: np.ndarray, *, color: str, linewidth: float) -> Line2D:
        _, false, true = roc_curve(truth, score)
        return panel.step(true / true[-1], true / (true + false), color=color, linewidth=linewidth)[0]

    return _curves(findings, "average_precision", frame, draw)


def calibration_curves(findings: Findings) -> Figure | None:
    def frame(panel: Axes, title: str) -> None:
        panel.axline((0, 0), slope=1, color="#bbbbbb", linewidth=0.8, linestyle=":")
        panel.set(title=title, xlabel="Mean score", ylabel="Share that is positive", box_aspect=1)

    def draw(panel: Axes, truth: np.ndarray, score: np.ndarray, *, color: str, linewidth: float) -> Line2D:
        return panel.plot(*calibration_curve(truth, score), ".-", color=color, linewidth=linewidth)[0]

    return _curves(findings, "brier", frame, draw)


def frame_roc(panel: Axes, title: str) -> None:
    panel.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.8, linestyle=":")
    panel.set(title=title, xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")


def draw_roc(panel: Axes, truth: ArrayLike, score: ArrayLike, *, color: str, linewidth: float) -> Line2D:
    _, false, true = roc_curve(np.asarray(truth), np.asarray(score))
    return panel.plot(np.r_[0, false / false[-1]], np.r_[0, true / true[-1]], color=color, linewidth=linewidth)[0]


def _curves(
    findings: Findings, metric: str, frame: Callable[[Axes, str], None], draw: Callable[..., Line2D]
) -> Figure | None:
    """For the sets that have `metric`, which the legend gives."""
    values = findings.overall(metric).set_index(["task", "level", "strategy"])["value"].dropna()
    sets = [one for one in findings.sets if one.is_binary and (one.task, one.level, one.strategy) in values.index]
    places = list(dict.fromkeys((one.task, one.level) for one in sets))
    if len(findings.tasks) > 2:
        places = [(task, level) for task, level in places if level == findings.shared_level]
    if not places:
        return None
    figure, axes = panels(len(places), height=3.8)
    for (task, level), panel in zip(places, axes, strict=True):
        frame(panel, f"{task}, per {level}")
        for one in (one for one in sets if (one.task, one.level) == (task, level)):
            runs = one.scored()
            for run in runs:
                shade, width = colour(findings, one.strategy), 1.6 if len(runs) == 1 else 0.7
                line = draw(panel, run.truth, run.scores[:, 1], color=shade, linewidth=width)
            line.set_label(f"{one.strategy}: {values[task, level, one.strategy]:.3f}")
        if has_a_colour_each(findings):
            panel.legend(loc="upper left" if metric == "brier" else "lower right", fontsize=8)
    return figure
