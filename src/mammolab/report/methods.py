"""The methods, written from what ran."""

import platform
from collections import defaultdict
from importlib.metadata import version

from mammolab.report.findings import Findings
from mammolab.report.lineage import lineage, network_name
from mammolab.report.recipe_words import input_steps, inputs_in_words, listed, training_in_words
from mammolab.settings.study import Study


def methods(findings: Findings) -> list[str]:
    """Paragraphs."""
    study = findings.study
    of_a_study = [_splits(findings, study), _networks(findings, study), _choices(findings, study)] if study else []
    return [*of_a_study, _statistics(findings), _software(findings)]


def _splits(findings: Findings, study: Study) -> str:
    split, rows = study.split, findings.used_rows
    if "test" in findings.given_splits:
        test = "The cohort's own test split was held out"
    else:
        test = f"A test set of {split.test_share:.0%} was drawn" + ", with none tested twice," * (split.runs > 1)
    if split.folds > 1:
        rest = f"the rest were dealt into {split.folds} folds, each of which validated one member of the model"
    elif "validation" in findings.given_splits:
        rest = "the cohort's own validation split was used"
    else:
        rest = f"{split.validation:.0%} of the rest were drawn for validation"
    runs = f" in each of {split.runs} runs" * (split.runs > 1)
    unit = "image, which leaks" if split.is_leaky else "patient, stratified by her most severe label"
    return (
        f"After exclusions there were {len(rows):,} rows of {rows['linked_patient'].nunique():,} patients; ids that "
        f"shared an image counted as one patient. Splits were by {unit}. {test}{runs}, "
        f"and {rest}.{' The test rows were not scored.' * findings.on_validation}"
    )


def _networks(findings: Findings, study: Study) -> str:
    sentences = []
    for name, own in findings.settings.items():
        start, *stages = lineage(study, own)
        pretrained = f", then pre-trained on {listed(stages)}" if stages else ""
        seeded = f", with a seed of its own, {own.seed}" * bool(own.seed)
        sentences.append(f"{name} was {network_name(own.network)}, started from {start}{pretrained}{seeded}.")
        for stage in own.pretrain:
            if (words := training_in_words(study.recipe(own, stage))) != training_in_words(study.recipe(own)):
                sentences.append(f"For its stage on {stage.data}: {words}")
    for search, trials in {place[0]: trials for place, trials in findings.searches}.items():
        epochs = listed([str(count) for count in sorted(trials["epochs"].unique())])
        sentences.append(
            f"{search} came from a random search of {trials['trial'].nunique()} candidates, trained for {epochs} "
            "epochs and ranked on validation rows, anew for each task and run; the first winner is described here."
        )
    return " ".join([*sentences, *_inputs(findings), *_training(findings)])


def _inputs(findings: Findings) -> list[str]:
    """The baseline's in full, and the others' where they differ."""
    (_, first), *others = findings.recipes.items()
    usual, sentences = input_steps(first), [inputs_in_words(first)]
    for name, steps in ((name, input_steps(recipe)) for name, recipe in others):
        added, gone = [one for one in steps if one not in usual], [one for one in usual if one not in steps]
        changes = [listed(added) if added else "", f"not {listed(gone)}" if gone else ""]
        if any(changes):
            sentences.append(f"For {name} they were {', but '.join(filter(None, changes))}.")
    return sentences


def _training(findings: Findings) -> list[str]:
    names = defaultdict(list)
    for name, recipe in findings.recipes.items():
        names[training_in_words(recipe)].append(name)
    return [text if len(names) == 1 else f"For {listed(who)}: {text}" for text, who in names.items()]


def _choices(findings: Findings, study: Study) -> str:
    rules = listed(list(dict.fromkeys(map(study.threshold_rule, findings.settings))))
    thresholds = f" and thresholds were chosen there ({rules}), for rows and breasts apart"
    return (
        "The epoch with the best validation AUC was kept. Scores were calibrated by Platt's method on the validation "
        f"rows{thresholds * any(one.is_binary for one in findings.sets)}."
    )


def _statistics(findings: Findings) -> str:
    tests, said = findings.comparisons.dropna(subset="p"), []
    if any(not one.is_binary for one in findings.sets):
        said.append("With more than two classes, the AUC is Hand and Till's mean over pairs.")
    if any(one.rows["run"].nunique() > 1 for one in findings.sets):
        said.append("Estimates are means over the runs.")
    said.append("AUCs have DeLong's 95% intervals, clustered by patient after Obuchowski.")
    if len(tests):
        runs = ", and as strategies by a t test over the runs with Nadeau and Bengio's correction"
        said.append(
            f"Models were compared with {tests['baseline'].iloc[0]} by the paired form of that test and by "
            f"{findings.assessment.settings.replicates:,} bootstrap replicates of the patients"
            f"{runs * ('runs' in set(tests['method']))}; p-values were adjusted by Holm's method."
        )
    if any(one.level == "breast" for one in findings.sets):
        said.append("A breast took its most severe label, and was ranked by the mean of its scores.")
    return " ".join(said)


def _software(findings: Findings) -> str:
    libraries = ["mammolab", "numpy", "scipy"]
    if any(isinstance(recipe.network, str) for recipe in findings.recipes.values()):
        libraries.append("timm")
    text = f"The software was {listed([f'{name} {version(name)}' for name in libraries])}"
    text += f" on Python {platform.python_version()}, with seed {findings.seed}."
    if findings.study:
        machines = findings.jobs[["torch", "device", "precision", "threads"]].dropna().drop_duplicates()
        used = [f"PyTorch {a} on {b} in {c}, with {d} thread{'s' * (d != '1')} a job" for a, b, c, d in machines.values]
        text += f" Training used {listed(used)}."
    return text
