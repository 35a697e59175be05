"""What the report's figures share."""

import io
import math
from collections.abc import Callable

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mammolab.report.findings import Findings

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


def has_a_colour_each(findings: Findings) -> bool:
    return len(findings.strategies) <= len(_COLOURS)


def add_legend(findings: Findings, figure: Figure, panel: Axes) -> None:
    """Of the strategies in `panel`, above the figure, unless there are too many for the colours."""
    if has_a_colour_each(findings):
        inches_an_entry = 0.7 + 0.07 * max(map(len, findings.strategies))
        across = max(1, int(figure.get_figwidth() / inches_an_entry))
        figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=across)


def panels(count: int, *, across: int = _PANELS_ACROSS, height: float = 3.4) -> tuple[Figure, list[Axes]]:
    across = min(count, across)
    down = math.ceil(count / across)
    figure = Figure(figsize=(min(4.2 * across, 11), height * down), layout="constrained")
    return figure, [figure.add_subplot(down, across, number + 1) for number in range(count)]
