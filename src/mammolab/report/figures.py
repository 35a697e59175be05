"""The report's figures."""

import io
import math
from collections.abc import Callable

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from mammolab.report.findings import Findings
from mammolab.stats.auc import roc_curve

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "mammolab",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_PANELS_ACROSS = 3


def as_svg(draw: Callable[[Findings], Figure | None], findings: Findings) -> str | None:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = draw(findings)
        if figure is None:
            return None
        if findings.leaky:
            figure.text(0.5, 0.5, "LEAKY SPLIT", size=32, color="#D55E00", alpha=0.25, ha="center", va="center")
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()


def colour(findings: Findings, strategy: str) -> str:
    names = list(findings.study.strategies) if findings.study else findings.strategies
    return _COLOURS[names.index(strategy) % len(_COLOURS)]


def add_legend(findings: Findings, figure: Figure, panel: Axes) -> None:
    """Of the strategies in `panel`, above the figure, unless there are too many for the colours."""
    if len(findings.strategies) <= len(_COLOURS):
        figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=6)


def panels(count: int, *, across: int = _PANELS_ACROSS, height: float = 3.4) -> tuple[Figure, list[Axes]]:
    across = min(count, across)
    down = math.ceil(count / across)
    figure = Figure(figsize=(min(4.2 * across, 11), height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(count)]


def frame_roc(panel: Axes, title: str) -> None:
    panel.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.8, linestyle=":")
    panel.set(title=title, xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")


def draw_roc(panel: Axes, truth: ArrayLike, score: ArrayLike, *, color: str, linewidth: float) -> Line2D:
    _, false, true = roc_curve(np.asarray(truth), np.asarray(score))
    return panel.plot([0, *false / false[-1]], [0, *true / true[-1]], color=color, linewidth=linewidth)[0]


def roc_curves(findings: Findings) -> Figure | None:
    """One curve a run: scores of different models are never pooled."""
    sets = [one for one in findings.sets if one.is_binary and not one.why_not_estimable()]
    places = list(dict.fromkeys((one.task, one.level) for one in sets))
    if len(findings.tasks) > 2:
        places = [(task, level) for task, level in places if level == findings.shared_level]
    if not places:
        return None
    aucs = findings.overall("auc").set_index(["task", "level", "strategy"])["value"]
    figure, axes = panels(len(places), height=3.8)
    for (task, level), panel in zip(places, axes, strict=True):
        frame_roc(panel, f"{task}, per {level}")
        for one in (one for one in sets if (one.task, one.level) == (task, level)):
            runs = one.scored()
            for run in runs:
                shade, width = colour(findings, one.strategy), 1.6 if len(runs) == 1 else 0.7
                line = draw_roc(panel, run.truth, run.scores[:, 1], color=shade, linewidth=width)
            line.set_label(f"{one.strategy}: {aucs[task, level, one.strategy]:.3f}")
        if len(findings.strategies) <= len(_COLOURS):
            panel.legend(loc="lower right", fontsize=8)
    return figure


def learning_curves(findings: Findings) -> Figure | None:
    if findings.history.empty:
        return None
    history = findings.history[findings.history["stage"] == "target"]
    figure, axes = panels(2 * len(findings.tasks), across=2 if len(findings.tasks) < 3 else 4, height=2.7)
    for task, losses, aucs in zip(findings.tasks, axes[::2], axes[1::2], strict=True):
        for strategy, runs in history[history["task"] == task].groupby("strategy", sort=False):
            shade = colour(findings, str(strategy))
            for _, run in runs.groupby("run"):
                losses.plot(run["epoch"], run["train_loss"], color=shade, linewidth=0.8, linestyle="--")
                losses.plot(run["epoch"], run["validation_loss"], color=shade, linewidth=1)
                (line,) = aucs.plot(run["epoch"], run["validation_auc"], color=shade, linewidth=1)
                aucs.plot(*run.loc[run["kept"], ["epoch", "validation_auc"]].iloc[0], "o", color=shade, markersize=4)
            line.set_label(str(strategy))
        losses.set(title=task, xlabel="Epoch", ylabel="Loss")
        aucs.set(title=task, xlabel="Epoch", ylabel="Validation AUC")
        for panel in (losses, aucs):
            panel.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    add_legend(findings, figure, axes[1])
    return figure
