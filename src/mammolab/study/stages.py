"""A strategy's way to the target: its starting weights, and its chain of pre-training jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import pandas as pd

from mammolab.cohort.exclusions import excluded
from mammolab.cohort.labels import NO_CLASS, classes_of, severity_of
from mammolab.cohort.splits import draw_validation
from mammolab.cohort.views import UNPAIRED
from mammolab.files.digest import derived_seed
from mammolab.model.description import read_description, weights_files
from mammolab.model.seen import Seen, find_seen
from mammolab.networks.downloads import find_weights, licence_of
from mammolab.networks.own_function import OwnNetwork
from mammolab.settings.errors import TableError
from mammolab.settings.recipe import is_users_own
from mammolab.settings.strategy import RANDOM, Stage, Strategy
from mammolab.settings.study import Study
from mammolab.study.inputs import inputs_of
from mammolab.study.material import Material
from mammolab.training.job import GivenWeights, Job


@dataclass(frozen=True)
class Origin:
    weights: GivenWeights | None
    function: OwnNetwork | None
    licence: str
    is_unchecked: bool = False
    """Whether it is an earlier mammolab model, not all of whose patients are known."""
    seen: Seen | None = None
    """Whom an earlier mammolab model has seen, if its run's folder is at hand."""

    @property
    def is_a_model(self) -> bool:
        return self.is_unchecked or self.seen is not None


@dataclass(frozen=True)
class StageFit:
    strategy: str
    run: int
    fold: int
    name: str
    stage: Stage
    job: Job
    rows: pd.DataFrame = field(repr=False)
    """Those that it trains and validates on, with their `split`."""
    held_out_patients: int
    exclusions: list[pd.DataFrame] = field(repr=False)

    @property
    def title(self) -> str:
        return f"{self.strategy}, stage {self.name}, run {self.run}" + f", fold {self.fold}" * bool(self.fold)


class Origins:
    """Finds starting weights, and hashes each file once."""

    def __init__(self, study: Study, folders: Sequence[Path]) -> None:
        self._study, self._folders = study, folders
        self._find, self._given = cache(self._find_origin), cache(GivenWeights)

    def of(self, own: Strategy) -> Origin:
        return self._find(own.network if isinstance(own.network, str) else "lesion-cnn", self._study.weights_of(own))

    def _find_origin(self, network: str, weights: str) -> Origin:
        function = OwnNetwork.find(network, self._folders) if is_users_own(network) else None
        if weights == RANDOM:
            return Origin(None, function, "none applies")
        path = find_weights(network, weights)
        if not path.is_dir():
            return Origin(self._given(path), function, licence_of(network, weights))
        description = read_description(path)
        seen = find_seen(path, description)
        is_unchecked = not (seen and description.seen_is_complete)
        return Origin(
            self._given(weights_files(path, description)[0]), function, description.licence, is_unchecked, seen
        )


def plan_stages(
    study: Study,
    strategy: str,
    own: Strategy,
    run: int,
    fold: int,
    origin: Origin,
    materials: dict[str, Material],
    held_out: set[str],
    store: Path,
) -> list[StageFit]:
    """Each trains on its cohort less the run's `held_out` patients. Nothing else depends on the run, so runs
    that hold none of a stage's patients out share its job."""
    fits = []
    start: Job | GivenWeights | None = origin.weights
    for number, stage in enumerate(own.pretrain, start=1):
        material = materials[stage.data]
        recipe = study.recipe(own, stage, has_boxes=material.cohort.has_boxes)
        severity = severity_of(material.rows, [stage])
        inputs = inputs_of(material, recipe.preprocessing, severity, {stage.column})
        rows = inputs.in_task(stage)
        # A stage on the target itself also lacks the test rows that were never opened.
        held = rows["linked_patient"].isin(held_out) | ~rows.index.isin(inputs.samples.index)
        left_out, rows = rows[held], rows[~held]
        patients = left_out["linked_patient"].nunique()
        split = draw_validation(
            rows["linked_patient"], severity[rows.index], rows.get("split"), stage.validation, study.seed
        )
        name = f"{number}-{stage.data}"
        parts = [rows[split == part] for part in ("train", "validation")]
        for part, label in zip(parts, ("training", "validation"), strict=True):
            for absent in set(range(len(stage.groups))) - set(classes_of(part, stage)):
                raise TableError(
                    f'{material.cohort.name}: stage {name} of "{strategy}" has no "{stage.class_names[absent]}" '
                    f"patient for {label}, once the {patients} whom run {run} holds out are left out."
                )
        training, validation = (inputs.examples(part, stage) for part in parts)
        seed = derived_seed(study.seed, own.seed, "stage", number)
        start = Job(training, validation, len(stage.groups), recipe, seed, store, start, origin.function)
        place = {"cohort": stage.data}
        exclusions = [
            excluded(inputs.unpaired, UNPAIRED, **place, strategy=strategy),
            excluded(
                inputs.rows[classes_of(inputs.rows, stage) == NO_CLASS],
                f"its {stage.column} is not in the stage",
                **place,
            ),
            excluded(left_out, "she is a validation or test patient of the target", **place, run=run),
        ]
        fits.append(StageFit(strategy, run, fold, name, stage, start, rows.assign(split=split), patients, exclusions))
    return fits
