"""The figures that set strategies side by side: the pre-training paper's Figures 2 to 4, and a forest plot."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mammolab.evaluation.metrics import ALL_RUNS
from mammolab.report.figures import add_legend, colour, panels
from mammolab.report.findings import Findings
from mammolab.report.lineage import lineage, network_name
from mammolab.report.recipe_words import frozen_layers


def design(findings: Findings) -> Figure | None:
    study = findings.study
    if study is None or not any(strategy.pretrain for strategy in study.strategies.values()):
        return None
    chains = {}
    for name, strategy in findings.settings.items():
        details = ["MLO, CC, MLO"] * (study.recipe(strategy).preprocessing.views != "single")
        details += [frozen_layers(strategy.freeze)] * bool(strategy.freeze)
        chains[name] = [*lineage(study, strategy), ": ".join(filter(None, ["target", "; ".join(details)]))]
    longest = max(map(len, chains.values()))
    figure, (axes,) = panels(1, height=0.62 * len(chains) + 0.2)
    figure.set_figwidth(min(2.3 * (longest + 1), 11))
    for row, (name, chain) in enumerate(chains.items()):
        axes.text(-1.45, row, f"{name}\n{network_name(findings.settings[name].network)}", va="center")
        columns = [*range(len(chain) - 1), longest - 1]
        axes.plot(columns, [row] * len(chain), color=colour(findings, name), linewidth=1)
        frame = {"boxstyle": "round", "facecolor": "white", "edgecolor": colour(findings, name)}
        for column, step in zip(columns, chain, strict=True):
            axes.text(column, row, textwrap.fill(step, 34), ha="center", va="center", bbox=frame, fontsize=8)
    axes.set(xlim=(-1.5, longest - 0.5), ylim=(len(chains) - 0.5, -0.5))
    axes.axis("off")
    return figure


def auc_by_task(findings: Findings) -> Figure | None:
    if len(findings.tasks) < 2 and len(findings.strategies) < 3:
        return None
    aucs = _aucs(findings, overall=True)
    figure, axes = _by_task(findings)
    for strategy, rows in aucs.groupby("strategy", sort=False):
        errors = [rows["value"] - rows["low"], rows["high"] - rows["value"]]
        axes.errorbar(
            _places(findings, rows), rows["value"], errors, fmt="o", color=colour(findings, strategy), label=strategy
        )
    add_legend(findings, figure, axes)
    return figure


def auc_by_run(findings: Findings) -> Figure | None:
    aucs = _aucs(findings, overall=False)
    if aucs["run"].nunique() < 2:
        return None
    figure, axes = _by_task(findings)
    for strategy, rows in aucs.groupby("strategy", sort=False):
        shade = colour(findings, strategy)
        axes.plot(_places(findings, rows), rows["value"], "o", color=shade, markersize=4, alpha=0.6, label=strategy)
        spread = rows.groupby(["task", "strategy"], sort=False)["value"].agg(["mean", "std"]).reset_index()
        axes.errorbar(
            _places(findings, spread), spread["mean"], spread["std"], fmt="_", color=shade, markersize=10, linewidth=1
        )
    add_legend(findings, figure, axes)
    return figure


def forest(findings: Findings) -> Figure | None:
    tests = findings.comparisons[findings.comparisons["level"] == findings.shared_level]
    tests = tests[tests["difference"].notna() & (tests["method"] != "bootstrap")]
    if tests[["task", "strategy"]].drop_duplicates().shape[0] < 2:
        return None
    others, tasks = list(tests["strategy"].unique()), list(tests["task"].unique())
    figure, axes = panels(len(tasks), height=0.32 * len(others) + 1)
    reach = 1.05 * tests[["low", "high"]].abs().to_numpy().max() or 0.1
    for task, panel in zip(tasks, axes, strict=True):
        panel.axvline(0, color="#888888", linewidth=0.8)
        for row in tests[tests["task"] == task].itertuples():
            place, shade = others.index(row.strategy), colour(findings, row.strategy)
            panel.plot([row.low, row.high], [place] * 2, color=shade, linewidth=1 if row.method == "runs" else 3.5)
            panel.plot(row.difference, place, "o", color=shade, markersize=7)
        panel.set(title=task, xlim=(-reach, reach), ylim=(len(others) - 0.5, -0.5))
        panel.set_yticks(range(len(others)), others)
    figure.supxlabel(f"AUC per {findings.shared_level}, less that of {tests['baseline'].iloc[0]}", fontsize=9)
    return figure


def _by_task(findings: Findings) -> tuple[Figure, Axes]:
    figure, (axes,) = panels(1, height=3.6)
    figure.set_figwidth(min(3.5 + 1.3 * len(findings.tasks), 11))
    axes.axhline(0.5, color="#bbbbbb", linewidth=0.8, linestyle=":")
    axes.set_xticks(range(len(findings.tasks)), [textwrap.fill(task, 18) for task in findings.tasks])
    axes.set(ylabel=f"AUC per {findings.shared_level}", xlim=(-0.5, len(findings.tasks) - 0.5))
    return figure, axes


def _places(findings: Findings, rows: pd.DataFrame) -> np.ndarray:
    within = (rows["strategy"].map(findings.strategies.index) + 0.5) / len(findings.strategies) - 0.5
    return (rows["task"].map(findings.tasks.index) + 0.75 * within).to_numpy(float)


def _aucs(findings: Findings, *, overall: bool) -> pd.DataFrame:
    metrics = findings.metrics
    wanted = (metrics["metric"] == "auc") & (metrics["level"] == findings.shared_level)
    return metrics[wanted & ((metrics["run"] == ALL_RUNS) == overall)]
