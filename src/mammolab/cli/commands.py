"""Each command is a thin call of a public function."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import mammolab

app = typer.Typer(
    help=mammolab.__doc__,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_EXAMPLES = {"--column": "label=Result", "--map": "IDC=malignant", "--data": "target=cohort.csv", "--set": "seed=1"}
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write.")]
OutFile = Annotated[Path, Option("--out", metavar="FILE", help="The CSV file to write.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Write to --out although something else is there.")]
ModelFolder = Annotated[Path, Argument(help="A folder such as RUN/models/<strategy>/<task>.")]
NetworkOption = Annotated[str | None, Option(metavar="MODULE:FUNCTION", help="For a model of your own network.")]
Changes = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key, as in training.epochs=5.")
]


@app.command()
def demo(out: OutFolder = Path("mammolab-demo"), overwrite: Overwrite = False) -> None:
    """Run a whole study on generated phantoms, offline."""
    with _resumable():
        _show(mammolab.demo(out, overwrite=overwrite))


@app.command()
def cohort(
    source: Annotated[Path, Argument(help="A folder of images, or a public data set as downloaded.")],
    out: OutFile,
    labels: Annotated[Path | None, Option(metavar="TABLE", help="The outcomes, as CSV or a spreadsheet.")] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="A column of --labels: patient, exam, date, side, view, image or label."),
    ] = None,
    mapping: Annotated[
        list[str] | None,
        Option("--map", metavar="VALUE=LABEL", help="Turn an outcome into a label. Repeat it for each."),
    ] = None,
    spread_labels: Annotated[
        bool, Option("--spread-labels", help="Give a patient's label to all her exams, however old.")
    ] = False,
    rows: Annotated[
        Literal["image", "lesion", "crop"], Option(help="One row an image, a lesion's box or a ready-cut crop.")
    ] = "image",
    abnormality: Annotated[Literal["mass", "calcification", "both"], Option(help="For CBIS-DDSM.")] = "both",
    kind: Annotated[str | None, Option(help="The reader, if the wrong one is recognised, such as hospital.")] = None,
    source_name: Annotated[
        str | None, Option("--source", metavar="NAME", help="Who numbered the patients, such as the hospital.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """List a folder's images with their outcomes, as a cohort."""
    listing = mammolab.build_cohort(
        source,
        out=out,
        labels=labels,
        kind=kind,
        rows=rows,
        abnormality=abnormality,
        columns=_pairs(column, "--column"),
        mapping=_pairs(mapping, "--map"),
        spread_labels=spread_labels,
        source_name=source_name,
        overwrite=overwrite,
    )
    typer.echo(listing.summary)


@app.command()
def prepare(
    cohort: Annotated[Path, Argument(help="A cohort.")],
    out: OutFolder,
    size: Annotated[str | None, Option(metavar="N", help="The side in pixels, or ROWSxCOLUMNS. [default: 224]")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A key of [preprocessing], as in clahe=2.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write what the network will see: PNGs, masks and a review page."""
    sides = size.lower().replace("×", "x").split("x") if size else []
    settings = _settings(changes) | ({"size": sides if len(sides) > 1 else sides[0]} if sides else {})
    with _resumable():
        typer.echo(mammolab.prepare(cohort, out=out, settings=settings, overwrite=overwrite).summary)


@app.command()
def init(preset: Annotated[str, Argument(help="A preset, such as lesion or whole-image.")]) -> None:
    """Print a commented study file to edit."""
    typer.echo(mammolab.init(preset), nl=False)


@app.command()
def run(
    study: Annotated[str, Argument(help="A study file, or a preset.")],
    out: OutFolder,
    data: Annotated[
        list[str] | None, Option(metavar="NAME=COHORT", help="A cohort; the main one is named target.")
    ] = None,
    changes: Changes = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check everything and list the jobs.")] = False,
    cluster: Annotated[str | None, Option(metavar="HOST:PORT", help="Run on this Ray cluster.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train, test and report a study, going on from whatever --out holds."""
    cohorts, settings = _pairs(data, "--data"), _settings(changes) | ({"compute.cluster": cluster} if cluster else {})
    with _resumable():
        results = mammolab.run(study, out=out, data=cohorts, settings=settings, dry_run=dry_run, overwrite=overwrite)
    typer.echo(results.answer) if dry_run else _show(results)


@app.command()
def evaluate(
    predictions: Annotated[list[Path], Argument(help="Tables with truth and score. The first is the baseline.")],
    out: OutFolder,
    threshold: Annotated[
        str | None,
        Option(help="A number, or a rule for --validation: f1, f2, sensitivity=0.9 or specificity=0.9."),
    ] = None,
    validation: Annotated[
        list[Path] | None, Option(help="Other patients' scores, on which to choose thresholds; one a table.")
    ] = None,
    subgroup: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="[default: density, age, vendor and site, where present]")
    ] = None,
    reader: Annotated[str | None, Option(metavar="COLUMN", help="A person's assessment, such as birads.")] = None,
    reader_order: Annotated[str, Option(metavar="A,B,...", help="Its values, from least to most suspicious.")] = "",
    reader_positive: Annotated[str, Option(metavar="A,B,...", help="Its values that call a case positive.")] = "",
    reader_ignore: Annotated[str, Option(metavar="A,B,...", help="Its values to leave out.")] = "",
    seed: Annotated[int, Option(min=0, help="For the bootstrap.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Statistics and a report for anyone's scores."""
    stated = {"order": reader_order, "positive": reader_positive, "ignore": reader_ignore}
    of_reader = {key: text.split(",") for key, text in stated.items() if text} | ({"column": reader} if reader else {})
    _show(
        mammolab.evaluate(
            predictions,
            out=out,
            threshold=threshold,
            validation=validation or (),
            subgroups=subgroup,
            reader=of_reader or None,
            seed=seed,
            overwrite=overwrite,
        )
    )


@app.command()
def predict(
    model: ModelFolder,
    source: Annotated[Path, Argument(metavar="INPUT", help="A cohort, an image or a folder of images.")],
    out: OutFile,
    explain: Annotated[Path | None, Option(metavar="DIR", help="Also write a heat map of each input there.")] = None,
    network: NetworkOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Score images with a saved model."""
    with _resumable():
        rows = mammolab.predict(model, source, out=out, explain=explain, network=network, overwrite=overwrite)
    typer.echo(f"Wrote {len(rows):,} rows to {out}")


@app.command()
def export(
    model: ModelFolder,
    out: Annotated[Path, Option(metavar="FILE", help="The ONNX file to write.")],
    network: NetworkOption = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as ONNX, with its preprocessing described beside it."""
    typer.echo("Wrote {} and {}".format(*mammolab.export(model, out=out, network=network, overwrite=overwrite)))


def _show(results: "mammolab.Results") -> None:
    typer.echo(f"{results.answer}\nReport: {results.report}")


def _pairs(options: list[str] | None, name: str) -> dict[str, str]:
    pairs = {}
    for option in options or ():
        key, equals, value = option.partition("=")
        if not (key and equals):
            raise typer.BadParameter(
                f'"{option}" should have the form NAME=VALUE, as in {_EXAMPLES[name]}.', param_hint=name
            )
        pairs[key.strip()] = value.strip()
    return pairs


def _settings(changes: list[str] | None) -> dict[str, object]:
    from mammolab.settings.study_file import parse_value

    return {key: parse_value(value) for key, value in _pairs(changes, "--set").items()}


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command to go on from here.", err=True)
        raise
