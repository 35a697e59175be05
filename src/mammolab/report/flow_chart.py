"""From the rows that were given to those that were used."""

import textwrap

import pandas as pd
from matplotlib.figure import Figure

from mammolab.cohort.splits import SPLIT_NAMES
from mammolab.report.figures import panels
from mammolab.report.findings import Findings
from mammolab.settings.study import TARGET

_FRAME = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": "#556070"}


def flow_chart(findings: Findings) -> Figure:
    reasons, kept, parts = _of_a_study(findings) if findings.study else _of_an_evaluation(findings)
    lines = [line for why, count in reasons.items() for line in textwrap.wrap(f"{count:,}: {why}", 52)]
    gap = 1.4 + 0.3 * len(lines)
    figure, (axes,) = panels(1, height=0.5 * (gap + 1.2 + 1.4 * bool(parts)))
    figure.set_figwidth(8.5)

    def box(text: str, x: float, y: float, *, source: tuple[float, float] | None = None, align: str = "center") -> None:
        if source:
            axes.plot([source[0], source[0], x, x], [source[1], (source[1] + y) / 2, (source[1] + y) / 2, y], "#8a94a3")
        axes.text(x, y, text, ha=align, va="center", bbox=_FRAME)

    box(f"{kept[0] + reasons.sum():,} rows given", 0, 0)
    box("\n".join(["Left out", *lines]) if lines else "None left out", 0.5, gap / 2, source=(0, gap / 2), align="left")
    box("{:,} rows of {:,} patients".format(*kept), 0, gap, source=(0, 0))
    for number, (name, counts) in enumerate(parts.items()):
        place = 1.1 * (number - (len(parts) - 1) / 2)
        box("{}\n{:,} rows, {:,} patients".format(name, *counts), place, gap + 1.5, source=(0, gap))
    axes.set(xlim=(-1.7, 2.6), ylim=(gap + 0.5 + 1.6 * bool(parts), -0.5))
    axes.axis("off")
    return figure


def _of_a_study(findings: Findings) -> tuple[pd.Series, tuple[int, int], dict[str, tuple[int, int]]]:
    gone, splits = findings.exclusions, findings.used_rows
    gone = gone[(gone["cohort"] == TARGET) & ~gone["id"].isin(splits["id"])].drop_duplicates("id")
    names = {"train": "Training and validation, in folds" if "fold" in splits else "Training"}
    parts = {name: splits[splits["split"] == name] for name in SPLIT_NAMES}
    counted = {names.get(name, name.capitalize()): _count(rows) for name, rows in parts.items() if len(rows)}
    return gone["reason"].value_counts(), _count(splits), counted


def _count(rows: pd.DataFrame) -> tuple[int, int]:
    return len(rows), rows["linked_patient"].nunique()


def _of_an_evaluation(findings: Findings) -> tuple[pd.Series, tuple[int, int], dict[str, tuple[int, int]]]:
    first, gone = findings.sets[0], findings.exclusions
    gone = gone[(gone["strategy"] == first.strategy) & (gone["task"] == first.task)]
    return gone["reason"].value_counts(), _count(findings.used_rows), {}
