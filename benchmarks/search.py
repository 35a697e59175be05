"""The 260-candidate search beside the lesion paper's model 1, and a check that halving selects more than noise.

    python benchmarks/search.py search COHORT OUT [--closed]
    python benchmarks/search.py halving COHORT OUT

Both resume. The check uses only the cohort's training split, and holds 30% of its patients out as judges.
"""

import argparse
import tomllib
from pathlib import Path

import pandas as pd
import tomli_w
from scipy.stats import spearmanr

import mammolab
from mammolab.settings.study_file import read_study

CHECKED_CANDIDATES = 30
LARGEST_CHECKED_INPUT = 286  # that of the larger published winner; a few larger ones would take most of the time


def preset(name):
    return tomllib.loads(mammolab.init(name))


def write(study, cohort, out):
    out.mkdir(parents=True, exist_ok=True)
    (out / "study.toml").write_text(tomli_w.dumps(study | {"data": {"target": str(cohort.resolve())}}))
    return out / "study.toml"


def search(cohort, out, closed):
    study, paper = preset("paper-architecture-search"), preset("paper-lesion-cnn")
    model_1 = paper["strategies"]["model-1"]
    study["strategies"] = {
        "model-1": model_1 | {"training": paper["training"] | {"optimiser": "adamw"}},
        # Trained as the candidates are, to tell what the search adds from what their training does.
        "model-1-as-candidate": model_1 | {"network": model_1["network"] | {"centred": True}},
        **study["strategies"],
    }
    results = mammolab.run(write(study, cohort, out), out=out / "run", settings={"evaluation.test": not closed})
    print(results.answer)
    print(results.trials.groupby("rung")[["operations", "seconds"]].agg(["count", "sum"]))


def halving(cohort, out, _closed):
    rows = pd.read_csv(cohort, dtype=str).query("split == 'train'").drop(columns="split")
    out.mkdir(parents=True, exist_ok=True)
    rows.assign(path=[str(cohort.resolve().parent / path) for path in rows["path"]]).to_csv(
        out / "cohort.csv", index=False
    )
    study = preset("paper-architecture-search") | {"split": {"test": 0.3, "validation": 0.165}}
    study["search"]["trials"] = CHECKED_CANDIDATES
    study["search"]["network"]["size"][1] = LARGEST_CHECKED_INPUT
    forms = read_study(write(study, out / "cohort.csv", out), data={}, settings={}).forms("best-auc")
    # As ordinary strategies too, so that the judges score every one. They share the last rung's jobs.
    study["strategies"] |= {
        f"trial-{n}": one.model_dump(mode="json", exclude_unset=True) for n, one in enumerate(forms, 1)
    }
    file = write(study, out / "cohort.csv", out)
    every = mammolab.run(file, out=out / "run", settings={"search.promote": 1}).trials
    halved = mammolab.run(file, out=out / "run")
    aucs = halved.metrics.query("metric == 'auc' and level == 'lesion' and run == 'all'").set_index("strategy")["value"]
    table = every.pivot(index="trial", columns="epochs", values="validation_auc")
    end = table.columns[-1]
    table["judges"] = [aucs[f"trial-{trial}"] for trial in table.index]
    print(table.round(3).to_string())
    print(halved.splits.groupby("split")["patient"].agg(["count", "nunique"]))
    for epochs in table.columns[:-1]:
        ranks = [spearmanr(table[epochs], table[other]).statistic for other in (end, "judges")]
        print(f"{epochs} epochs: rank correlation {ranks[0]:.2f} with the end, {ranks[1]:.2f} with the judges")
    share = halved.trials["operations"].sum() / every.query("epochs == @end")["operations"].sum()
    print(f"Halving took {share:.1%} of the operations of training all in full. By the judges' AUC:")
    picks = {f"halving, {row.chosen_for}": row.trial for row in halved.trials.query("state == 'chosen'").itertuples()}
    picks |= {f"all in full, {row.chosen_for}": row.trial for row in every.query("state == 'chosen'").itertuples()}
    for name, trial in (picks | {"the judges' own favourite": table["judges"].idxmax()}).items():
        print(f"  {name}: trial {trial}, {table['judges'][trial]:.3f}")
    print(f"  the median candidate: {table['judges'].median():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["search", "halving"])
    parser.add_argument("cohort", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--closed", action="store_true", help="leave the test rows closed")
    given = parser.parse_args()
    globals()[given.part](given.cohort, given.out, given.closed)
