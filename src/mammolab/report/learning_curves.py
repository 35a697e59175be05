"""Loss and validation AUC by epoch."""

from matplotlib.figure import Figure

from mammolab.report.figures import add_legend, colour, panels
from mammolab.report.findings import Findings


def learning_curves(findings: Findings) -> Figure | None:
    if findings.history.empty:
        return None
    history = findings.history[findings.history["stage"] == "target"]
    figure, axes = panels(2 * len(findings.tasks), across=2 if len(findings.tasks) < 3 else 4, height=2.7)
    for task, losses, aucs in zip(findings.tasks, axes[::2], axes[1::2], strict=True):
        for strategy, runs in history[history["task"] == task].groupby("strategy", sort=False):
            shade = colour(findings, str(strategy))
            for _, run in runs.groupby(list(runs.filter(["run", "fold"]))):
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
