"""The report's figures on a search. Where there are several runs, they show the first."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mammolab.report.curves import draw_roc, frame_roc
from mammolab.report.figures import colour, panels
from mammolab.report.findings import Findings
from mammolab.report.search_choices import effects

_MOST_CURVES, _MOST_CHOICES = 40, 6
_GREYS = ("#c8c8c8", "#8a8a8a", "#333333")


def candidate_curves(findings: Findings) -> Figure | None:
    """The lesion paper's Figure 5a."""
    searches = [(place, trials) for place, trials in _first_runs(findings) if trials["validation_f2"].notna().any()]
    if not searches:
        return None
    scores = findings.trial_scores.groupby(["search", "task", "run", "trial"])
    figure, axes = panels(len(searches), height=4.2)
    for (place, trials), panel in zip(searches, axes, strict=True):
        last = trials.drop_duplicates("trial", keep="last")
        for rung, rows in last.groupby("rung"):
            others = rows[rows["state"] != "chosen"]
            for row in others.head(_MOST_CURVES).itertuples():
                own = scores.get_group((*place, row.run, row.trial))
                line = draw_roc(panel, own["truth"], own["score"], color=_grey(rung, trials), linewidth=0.5)
            if len(others):
                aucs = others["validation_auc"]
                line.set_label(f"{len(others)} after {row.epochs} epochs: {aucs.min():.2f}–{aucs.max():.2f}")
        for row in last[last["state"] == "chosen"].itertuples():
            own = scores.get_group((*place, row.run, row.trial))
            line = draw_roc(panel, own["truth"], own["score"], color=_winner(findings, row.chosen_for), linewidth=1.8)
            line.set_label(f"{row.chosen_for}: {row.validation_auc:.3f}")
        frame_roc(panel, _title(findings, place))
        panel.legend(loc="lower right", fontsize=7, frameon=True)
    return figure


def auc_against_cost(findings: Findings) -> Figure | None:
    if not (searches := list(_first_runs(findings))):
        return None
    figure, axes = panels(len(searches), across=2, height=3.8)
    figure.set_figwidth(max(figure.get_figwidth(), 6.5))
    for (place, trials), panel in zip(searches, axes, strict=True):
        for rung, rows in trials.groupby("rung"):
            _dots(panel, rows, color=_grey(rung, trials), markersize=3.5, label=f"{rows['epochs'].iloc[0]} epochs")
        for name, rows in trials[trials["state"] == "chosen"].groupby("chosen_for"):
            _dots(panel, rows, color=_winner(findings, str(name)), markersize=7, label=name)
        panel.set(title=_title(findings, place), xscale="log", xlabel="Operations", ylabel="Validation AUC")
        panel.xaxis.set_major_formatter("{x:.0e}")
        panel.xaxis.set_minor_formatter("")
        panel.legend(loc="lower right", fontsize=8)
    return figure


def choices(findings: Findings) -> Figure | None:
    shown = [(place, one) for place, trials in findings.searches for one in effects(trials)[:_MOST_CHOICES]]
    if not shown:
        return None
    figure, axes = panels(len(shown), height=2.3)
    for (place, effect), panel in zip(shown, axes, strict=True):
        panel.boxplot(list(effect.aucs.values()), tick_labels=list(effect.aucs), flierprops={"markersize": 2})
        panel.set(xlabel=effect.choice, ylabel="Validation AUC")
        if len(findings.searches) > 1:
            panel.set_title(_title(findings, place))
    return figure


def _first_runs(findings: Findings) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
    for place, trials in findings.searches:
        if len(finished := trials[trials["validation_auc"].notna()]):
            yield place, finished[finished["run"] == finished["run"].min()]


def _dots(panel: Axes, rows: pd.DataFrame, **style: object) -> None:
    panel.plot(rows["operations"], rows["validation_auc"], "o", **style)  # type: ignore[arg-type]


def _grey(rung: object, trials: pd.DataFrame) -> str:
    return _GREYS[max(0, len(_GREYS) - 1 - (trials["rung"].max() - rung))]


def _winner(findings: Findings, chosen_for: str) -> str:
    return colour(findings, chosen_for.split()[0])


def _title(findings: Findings, place: tuple[str, str]) -> str:
    return ", ".join(place) if findings.trials["search"].nunique() > 1 else place[1]
