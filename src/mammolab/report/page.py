"""report.html: one page that needs no other file, and names no patient."""

from importlib.metadata import version
from pathlib import Path

from mammolab.files.atomic import write_text
from mammolab.files.outputs import write_table
from mammolab.report import clinical_tables, curves, figures, search_figures, search_tables, strategy_figures, tables
from mammolab.report.answer import answer, cautions
from mammolab.report.findings import Findings
from mammolab.report.flow_chart import flow_chart
from mammolab.report.html import render
from mammolab.report.learning_curves import learning_curves
from mammolab.report.methods import methods

_FIGURES = {
    "design": strategy_figures.design,
    "auc": strategy_figures.auc_by_task,
    "runs": strategy_figures.auc_by_run,
    "differences": strategy_figures.forest,
    "roc": curves.roc_curves,
    "precision": curves.precision_curves,
    "calibration": curves.calibration_curves,
    "flow": flow_chart,
    "learning": learning_curves,
    "candidates": search_figures.candidate_curves,
    "cost": search_figures.auc_against_cost,
    "choices": search_figures.choices,
}
_TABLES = {
    "auc": tables.auc_table,
    "p-values": tables.p_table,
    "labels": tables.label_table,
    "stages": tables.stage_table,
    "splits": tables.split_table,
    "exclusions": tables.exclusion_counts,
    "rates": tables.rate_table,
    "comparisons": tables.comparison_table,
    "points": clinical_tables.point_table,
    "calibration": clinical_tables.calibration_table,
    "subgroups": clinical_tables.subgroup_table,
    "reader": clinical_tables.reader_table,
    "rungs": search_tables.rung_table,
    "leaderboard": search_tables.leaderboard,
    "choices": search_tables.choice_table,
}


def write_report(findings: Findings, path: Path) -> str:
    """Also saves each figure as SVG and each table as CSV. Gives the page's opening as text."""
    drawn = {name: figures.as_svg(draw, findings) for name, draw in _FIGURES.items()}
    tabled = {name: make(findings) for name, make in _TABLES.items()}
    for name, svg in drawn.items():
        file = path.parent / "figures" / f"{name}.svg"
        write_text(file, svg) if svg else file.unlink(missing_ok=True)
    for name, table in tabled.items():
        file = path.parent / "tables" / f"{name}.csv"
        flat = table.replace(r"\n(.*)", r" (\1)", regex=True)
        flat = flat.assign(leaky=True) if findings.leaky else flat
        write_table(file, flat) if len(table) else file.unlink(missing_ok=True)
    answers = {task: answer(findings, task) for task in findings.tasks}
    page = render(
        "report.html",
        findings=findings,
        cautions=cautions(findings),
        answers=answers,
        methods=methods(findings),
        figures=drawn,
        tables=tabled,
        version=version("mammolab"),
    )
    write_text(path, page)
    lines = [f"{task}: " * (len(answers) > 1) + " ".join(said) for task, said in answers.items()]
    return "\n".join([*cautions(findings), *findings.notes, *lines])
